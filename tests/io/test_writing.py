import json
import tracemalloc
from collections import Counter
from dataclasses import replace

import dask.array as da
import nibabel as nib
import numpy as np
import pytest
import tifffile
import zarr

from napari_demix import Image, InputError, read_image
from napari_demix.io import write_image
from napari_demix.io.image import arranged

SUFFIXES = [".ome.tif", ".ome.zarr", ".nii", ".nii.gz"]
TYPES = ["bool", "u1", "i1", ">u2", "i2", "u4", "i4", "i8", "u8", "f2", "f4", "f8"]
NAMES = ('"a" <b>&amp;', "=SUM(1) `x`", "../é {0}", "α'")


def random_image(rng, dtype):
    """Any order of any axes, with the extremes of the type among its values."""
    axes = "".join(rng.permutation(["Y", "X", *(a for a in "TCZ" if rng.random() < 0.7)]))
    shape, dtype = rng.integers(2, 5, len(axes)), np.dtype(dtype)
    data = rng.uniform(0, 100, shape).astype(dtype)
    if dtype.kind == "f":
        data.flat[:3] = np.nan, np.finfo(dtype).min, np.inf
    elif dtype.kind in "iu":
        data.flat[:2] = max(np.iinfo(dtype).min, -(2**53)), min(np.iinfo(dtype).max, 2**53)
    sizes = dict(zip(axes, shape, strict=True))
    return Image(
        data,
        axes,
        [1 if axis == "C" else rng.integers(1, 99) / 8 for axis in axes],
        [{"C": None, "T": "s"}.get(axis, "µm") for axis in axes],
        channel_names=NAMES[: sizes["C"]] if "C" in axes else None,
        wavelengths=np.sort(rng.uniform(400, 700, sizes["C"])) if "C" in axes else None,
        times=np.arange(sizes["T"]) ** 1.5 if "T" in axes else None,
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("seed", range(len(TYPES)))
def test_write_then_read_returns_the_same_image(tmp_path, suffix, seed):
    rng = np.random.default_rng(seed)
    image = random_image(rng, TYPES[seed])
    given = image
    if rng.random() < 0.5:
        given = replace(
            image, data=da.from_array(image.data, rng.integers(1, 4, len(image.axes)).tolist())
        )
    back = read_image(write_image(tmp_path / f"é a{suffix}", given))
    expected = arranged(image, back.axes)
    assert set(back.axes) - {"Z"} == set(image.axes) - {"Z"}
    np.testing.assert_array_equal(back.data, expected.data)
    steps = [
        step * (1e3 if unit == "mm" else 1)
        for step, unit in zip(back.scale, back.units, strict=True)
    ]
    for axis, step in zip(image.axes, image.scale, strict=True):
        assert steps[back.axes.index(axis)] == pytest.approx(step)
    assert back.channel_names == image.channel_names
    for field in ("wavelengths", "times"):
        assert getattr(back, field) == pytest.approx(getattr(image, field))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_sources_stream_in_little_memory_and_no_chunk_is_computed_twice(tmp_path, suffix):
    calls, shares = Counter(), []

    def unmixed(block_id):
        calls[block_id] += 1
        return np.arange(3, dtype="f4").reshape(3, 1, 1, 1) + np.full(
            (1, 1, 256, 256), block_id[1], "f4"
        )

    chunks = ((3,), (1,) * 20, (256,) * 2, (256,) * 2)
    sources = da.map_blocks(unmixed, chunks=chunks, meta=np.empty((0,) * 4, "f4"))
    image = Image(np.stack([sources[k] for k in range(3)]), "CZYX")
    write_image(tmp_path / f"warm{suffix}", Image(da.ones((2, 2)), "YX"))
    tracemalloc.start()
    path = write_image(
        tmp_path / f"a{suffix}", image, progress=lambda _, share: shares.append(share)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sources.nbytes / 2
    assert (len(calls), set(calls.values())) == (80, {1})
    assert (shares[0], shares[-1], shares) == (0, 1, sorted(shares))
    back = arranged(read_image(path), "CZYX")
    np.testing.assert_array_equal(back.data[:, :, -1, 0], np.add.outer(range(3), range(20)))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cancelled_write_leaves_nothing(tmp_path, suffix):
    def cancel(stage, share):
        if share > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_image(
            tmp_path / f"a{suffix}",
            Image(da.ones((9, 8, 8), chunks=(1, 8, 8)), "ZYX"),
            progress=cancel,
        )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_existing_file_or_an_input_is_never_written_to(tmp_path, suffix):
    path = write_image(tmp_path / f"a{suffix}", Image(np.ones((4, 5)), "YX"))
    (tmp_path / f"link{suffix}").symlink_to(path)
    with pytest.raises(InputError, match="exists already"):
        write_image(path, Image(np.zeros((4, 5)), "YX"))
    for target in (path, tmp_path / f"link{suffix}"):
        with pytest.raises(InputError, match="is an input"):
            write_image(target, read_image(path), overwrite=True)
    assert np.all(read_image(path).data == 1)


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
def test_nifti_keeps_both_transforms_and_the_timing_but_not_the_scaling(tmp_path, rng, kind):
    affine = np.array([[0, -2, 0.1, 10], [3, 0, 0, -20], [0, 0.2, 4, 5], [0, 0, 0, 1.0]])
    source = kind(rng.normal(50, 9, (4, 5, 6, 7)), affine, dtype=np.int16)
    source.set_sform(affine, "mni")
    source.set_qform(np.diag([3, 2, 4, 1]), "scanner")
    source.header.set_xyzt_units("mm", "msec")
    source.header.set_dim_info(slice=2)
    for key, value in {"toffset": 7, "slice_duration": 9, "descrip": b"scan", "cal_max": 9}.items():
        source.header[key] = value
    source.header["pixdim"][4] = 1500
    source.to_filename(tmp_path / "in.nii")
    image = read_image(tmp_path / "in.nii")
    saved = nib.load(write_image(tmp_path / "a.nii.gz", replace(image, data=1e6 * image.data)))
    np.testing.assert_array_equal(saved.get_fdata(), 1e6 * image.data)
    changed = {
        key for key in saved.header if saved.header[key].tobytes() != image.header[key].tobytes()
    }
    assert changed == {"datatype", "bitpix", "cal_max"}

    sources = Image(np.ones((2, 4, 5, 6), "f4"), "CXYZ", affine=image.affine, header=image.header)
    saved = nib.load(write_image(tmp_path / "b.nii", sources))
    assert (saved.shape, saved.header.get_xyzt_units()) == ((4, 5, 6, 2), ("mm", "unknown"))
    np.testing.assert_array_equal(saved.get_qform(), source.get_qform())
    np.testing.assert_array_equal(saved.affine, image.affine)


def test_sizes_and_values_that_a_format_lacks_are_widened_or_refused(tmp_path):
    wide = Image(np.arange(80_000, dtype="i4").reshape(2, -1), "YX")
    assert nib.load(write_image(tmp_path / "a.nii", wide)).dataobj[-1, -1, 0] == 79_999
    with pytest.raises(InputError, match="integers that OME-TIFF cannot hold"):
        write_image(tmp_path / "a.tif", Image(np.full((2, 2), 2**53 + 1), "YX"))
    with pytest.raises(InputError, match=r"needs 8,000,000\.0 GB of disk"):
        write_image(tmp_path / "a.tif", Image(np.broadcast_to(0.0, (10**5,) * 3), "ZYX"))
    with pytest.raises(InputError, match=r"end it in \.ome\.tif"):
        write_image(tmp_path / "a.png", wide)
    six = Image(
        np.arange(2 * 3 * 4 * 5 * 6 * 7, dtype="u2").reshape(2, 3, 4, 5, 6, 7),
        "MTCZYX",
        channel_names=NAMES,
    )
    with pytest.raises(InputError, match="Save it as OME-TIFF"):
        write_image(tmp_path / "a.zarr", six)
    back = read_image(write_image(tmp_path / "a.tif", six))
    assert (back.axes, back.channel_names) == ("TCZQYX", NAMES)
    np.testing.assert_array_equal(back.data, np.moveaxis(six.data, 0, 3))


@pytest.mark.parametrize("suffix", SUFFIXES[:2])
def test_a_scale_without_a_unit_is_kept(tmp_path, suffix):
    image = Image(np.ones((2, 3, 4)), "QQQ", (4, 0.5, -0.5))
    back = read_image(write_image(tmp_path / f"a{suffix}", image))
    assert (back.axes, back.scale, back.units) == ("ZYX", (4, 0.5, 0.5), (None,) * 3)


def test_ome_files_are_what_other_libraries_expect(tmp_path, rng):
    from ome_types import from_xml

    data = rng.integers(999, size=(2, 40, 2100), dtype="u2")
    image = Image(data, "CYX", (1, 0.5, 0.25), (None, "µm", "µm"), channel_names=("<a>", "b\x00"))
    with tifffile.TiffFile(write_image(tmp_path / "a.ome.tif", image)) as file:
        pixels = from_xml(file.ome_metadata).images[0].pixels
    assert (pixels.physical_size_x, [one.name for one in pixels.channels]) == (0.25, ["<a>", "b "])
    path = write_image(tmp_path / "a.ome.zarr", image)
    attributes = json.loads((path / ".zattrs").read_text())
    (pyramid,) = attributes["multiscales"]
    assert pyramid["axes"][-1] == {"name": "x", "type": "space", "unit": "micrometer"}
    assert pyramid["datasets"][2]["coordinateTransformations"][0]["scale"] == [1, 2, 1]
    assert attributes["omero"]["channels"][1]["window"]["end"] == data[1].max()
    np.testing.assert_array_equal(zarr.open(path, mode="r")["2"][:], data[:, ::4, ::4])
