from pathlib import Path

import cloudpickle
import nibabel as nib
import numpy as np
import pytest
import tifffile

from napari_demix import InputError, read_image
from napari_demix.io.output import write_files


@pytest.fixture
def stack(rng):
    return rng.integers(4096, size=(3, 5, 2, 12, 14), dtype=np.uint16)


def test_imagej_hyperstack(tmp_path, stack):
    metadata = {"axes": "TZCYX", "unit": "nm", "spacing": 500, "finterval": 2, "tunit": "min"}
    metadata["Labels"] = ["DAPI", "GFP"] * 15
    tifffile.imwrite(
        tmp_path / "a.tif", stack, imagej=True, resolution=(1 / 250, 1 / 125), metadata=metadata
    )
    image = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.data, stack)
    assert (image.axes, image.channel_names) == ("TZCYX", ("DAPI", "GFP"))
    assert image.scale == pytest.approx((120, 0.5, 1, 0.125, 0.25))
    assert image.units == ("s", "µm", None, "µm", "µm")
    assert image.times.tolist() == [0, 120, 240]


def test_ome_units_names_wavelengths_and_times(tmp_path, stack):
    metadata = {
        "axes": "TZCYX",
        "PhysicalSizeX": 250,
        "PhysicalSizeXUnit": "nm",
        "PhysicalSizeY": 0.25,
        "Channel": {"Name": ["α <b>", "β"], "EmissionWavelength": [460, 520]},
        "Plane": {"DeltaT": np.repeat([5.0, 6.0, 9.0], 10).tolist()},
    }
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata=metadata)
    image = read_image(tmp_path / "a.ome.tif")
    assert image.scale[-2:] == pytest.approx((0.25, 0.25))
    assert image.units == ("s", None, None, "µm", "µm")
    assert (image.name, image.channel_names) == ("a", ("α <b>", "β"))
    assert image.wavelengths == pytest.approx([460, 520])
    assert image.times.tolist() == [0, 1, 4]


def test_no_scene_is_dropped_silently(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for value, name in enumerate(["left", "right"]):
            metadata = {"Name": name, "PhysicalSizeX": value + 1}
            file.write(np.full((8, 8), value, np.uint8), metadata=metadata)
    with pytest.warns(UserWarning, match="'right'"):
        assert read_image(tmp_path / "a.ome.tif").scenes == ("left", "right")
    second = read_image(tmp_path / "a.ome.tif", "right")
    assert (second.data.min(), second.scale[-1]) == (1, 2)
    with pytest.raises(InputError, match="no scene 2"):
        read_image(tmp_path / "a.ome.tif", 2)


@pytest.mark.parametrize("name", ["a.nii", "é b.nii.gz"])
def test_nifti_keeps_voxels_affine_and_timing(tmp_path, rng, name):
    affine = np.array([[0, -2, 0, 10], [3, 0, 0, -20], [0, 0, 4, 5], [0, 0, 0, 1.0]])
    volume = nib.Nifti1Image(rng.normal(50, 9, (4, 5, 6, 7)), affine, dtype=np.int16)
    volume.header.set_xyzt_units("mm", "msec")
    volume.header.set_zooms((3, 2, 4, 1500))
    volume.to_filename(tmp_path / name)
    image = read_image(tmp_path / name)
    np.testing.assert_allclose(image.data, nib.load(tmp_path / name).get_fdata(), rtol=1e-6)
    np.testing.assert_array_equal(image.affine, affine)
    assert (image.axes, image.scale, image.times[1]) == ("XYZT", (3, 2, 4, 1.5), 1.5)


@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"compression": "zlib", "rowsperstrip": 7, "predictor": True},
        {"compression": "lzw", "tile": (16, 32)},
        {"compression": "zlib", "photometric": "rgb", "tile": (16, 16)},
        {
            "compression": "zlib",
            "photometric": "rgb",
            "planarconfig": "separate",
            "rowsperstrip": 9,
        },
        {"compression": "jpeg", "photometric": "rgb", "tile": (16, 16)},
    ],
)
def test_a_large_tiff_is_lazy_in_any_layout(tmp_path, rng, all_large, options):
    shape = (2, 3, 41, 35) if "planarconfig" in options else (2, 41, 35, 3)
    values = rng.integers(256, size=shape, dtype="u1" if "photometric" in options else "u2")
    tifffile.imwrite(tmp_path / "a.tif", values, **{"photometric": "minisblack"} | options)
    data, expected = read_image(tmp_path / "a.tif").data, tifffile.imread(tmp_path / "a.tif")
    assert data.npartitions > 2
    np.testing.assert_array_equal(cloudpickle.loads(cloudpickle.dumps(data)), expected)
    for _ in range(10):
        region = tuple(slice(*sorted(rng.integers(size + 1, size=2))) for size in shape)
        np.testing.assert_array_equal(data[region], expected[region])


def test_a_tiff_pyramid_has_levels(tmp_path, values):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(values, subifds=1, tile=(16, 16), metadata={"axes": "CYX"})
        file.write(values[:, ::2, ::2], subfiletype=1, tile=(16, 16))
    image = read_image(tmp_path / "a.ome.tif")
    assert (len(image.scenes), [one.shape[-1] for one in image.levels]) == (1, [36, 18])


@pytest.mark.parametrize("name", ["a.hdr", "a.img", "a.img.gz", "a.nii", "a.mgz"])
def test_volumes_with_a_slope_a_second_file_or_other_units(tmp_path, rng, all_large, name):
    kind = {"a.nii": nib.Nifti1Image, "a.mgz": nib.MGHImage}.get(name, nib.Spm2AnalyzeImage)
    volume = kind(rng.uniform(0, 9, (4, 5, 6, 7)).astype("f4"), np.diag([-2, 3, 4, 1]))
    if name == "a.mgz":
        volume.header["tr"] = 1500
    else:
        volume.set_data_dtype(np.int16)
    volume.to_filename(tmp_path / name)
    image, expected = read_image(tmp_path / name), nib.load(tmp_path / name, mmap=False)
    np.testing.assert_allclose(image.data, expected.get_fdata(), rtol=1e-6)
    np.testing.assert_allclose(image.affine, expected.affine)
    assert (image.name, image.scale) == ("a", (2, 3, 4, 1.5 if name == "a.mgz" else 1))


@pytest.mark.parametrize(
    ("name", "axes", "seconds"),
    [
        ("example4d+orig.HEAD", "XYZT", 3),
        ("phantom_EPI_asc_CLEAR_2_1.PAR", "XYZT", 2),
        ("minc1_4d.mnc", "TXYZ", 1),
        ("minc2_4d.mnc", "TXYZ", 1),
    ],
)
@pytest.mark.filterwarnings(
    "ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning"
)
def test_the_samples_that_come_with_nibabel(name, axes, seconds):
    path = Path(nib.__file__).parent / "tests/data" / name
    image = read_image(path)
    np.testing.assert_allclose(image.data, nib.load(path).get_fdata())
    assert (image.axes, image.scale[axes.index("T")]) == (axes, seconds)


def test_unlabelled_axes_are_not_guessed(tmp_path, values):
    tifffile.imwrite(tmp_path / "a.tif", values)
    assert read_image(tmp_path / "a.tif").axes == "QYX"


def test_missing_and_foreign_files(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_image(tmp_path / "a.tif")
    (tmp_path / "a.png").touch()
    with pytest.raises(InputError, match="expected one of"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("name", ["cells5/mixture.lsm", "ecoli/AF488.tif", "bleed/GFAP.tiff"])
def test_real_tiff_files_are_the_same_when_lazy(data, all_large, name):
    lazy = read_image(data / name).data[..., 100:120, :]
    np.testing.assert_array_equal(lazy.compute(), tifffile.imread(data / name)[..., 100:120, :])


def test_real_files(data):
    spectral = read_image(data / "cells5/mixture.lsm")
    assert (spectral.axes, spectral.data.shape, len(spectral.scenes)) == ("CYX", (28, 256, 256), 1)
    assert spectral.wavelengths[[0, -1]].round().tolist() == [423, 693]
    assert spectral.scale[-1] == pytest.approx(0.1318, abs=1e-4)
    ome = read_image(data / "vendor/cells3d2ch_legacy.tiff")
    assert (ome.axes, ome.channel_names) == ("CZYX", ("membrane", "nuclei"))
    assert read_image(data / "ecoli/AF488.tif").axes == "QYX"
    assert read_image(data / "clean/BBBC022_A02_s9.tif").units == (None,) * 3
    assert read_image(data / "dce/tumour.nii.gz").times[1] == 16.43


def test_a_failed_write_leaves_nothing_and_nothing_is_replaced(tmp_path):
    def fail(path):
        path.write_text("half")
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        write_files(tmp_path, {"a": lambda path: path.write_text("new"), "b": fail})
    assert not list(tmp_path.iterdir())
    (tmp_path / "a").write_text("old")
    with pytest.raises(InputError, match="exists already"):
        write_files(tmp_path, {"a": lambda path: path.write_text("new")})
    assert (tmp_path / "a").read_text() == "old"
