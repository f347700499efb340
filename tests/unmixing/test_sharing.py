"""Channels that are left out, fits that several images share, and what must not matter."""

from dataclasses import replace

import dask.array
import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from napari_demix import Dynamic, InputError, read_image, unmix
from napari_demix.io.nifti import to_nifti
from napari_demix.simulate.dce import dce_series
from napari_demix.simulate.microscopy import lambda_stack
from napari_demix.simulate.mixture import detect
from napari_demix.unmixing.metrics import match_spectra


@pytest.fixture
def with_brightfield(stains, rng):
    data = np.insert(stains.image.data, 1, rng.integers(3000, 4096, (192, 192)), axis=0)
    return replace(stains.image, data=data, channel_names=("nuclei", "DIC", "microtubules"))


@pytest.mark.parametrize("exclude", ["DIC", 1, [-2]])
def test_a_channel_that_is_left_out_plays_no_part(stains, with_brightfield, exclude, tmp_path):
    fit, plain = unmix(with_brightfield, exclude=exclude), unmix(stains.image)
    assert (fit.names, fit.notes, fit.mixing[1].tolist()) == (plain.names, (), [0, 0])
    for name in ("sources", "residual", "saturated"):
        np.testing.assert_allclose(getattr(fit, name), getattr(plain, name), atol=0.01)
    np.testing.assert_allclose(fit.apply(stains.image), plain.sources, atol=0.01)
    np.testing.assert_allclose(plain.apply(with_brightfield), plain.sources, atol=0.01)
    written = read_image(fit.export(tmp_path)[0])
    assert written.channel_names == ("nuclei", "microtubules", "DIC")
    np.testing.assert_array_equal(written.data[2], with_brightfield.data[1])


def test_known_spectra_need_no_row_for_it(stains, with_brightfield):
    table = pd.DataFrame({"channel": ["microtubules", "nuclei"], "a": stains.mixing[::-1, 0]})
    for known in (table, stains.mixing[:, :1], [table.iloc[:, 1:][::-1].to_dict("list")]):
        fit = unmix(with_brightfield, exclude="DIC", known=known)
        np.testing.assert_allclose(fit.mixing[[0, 2]], stains.mixing, atol=0.003)
    with pytest.raises(InputError, match=r"no channel 'BF' to leave out\. It has nuclei, DIC"):
        unmix(with_brightfield, exclude="BF")


def test_spoilt_frames_can_be_left_out():
    image = dce_series(64).image
    spoilt = image.data.copy()
    spoilt[..., [1, 20]] = 3 * spoilt[::-1][..., [1, 20]]
    fit, clean = unmix(replace(image, data=spoilt), exclude=[1, 20]), unmix(image)
    assert fit.dynamic.baseline == clean.dynamic.baseline
    assert (fit.kinetics["peak"] / clean.kinetics["peak"]).tolist() == pytest.approx(
        [1, 1], rel=0.05
    )


def test_images_that_each_lack_a_dye_share_one_fit(spectral, rng):
    def record(dyes, order):
        photons = np.tensordot(spectral.mixing[order][:, dyes], spectral.sources[dyes], 1)
        lengths = spectral.image.wavelengths[order]
        return replace(spectral.image, data=detect(photons, rng, offset=20), wavelengths=lengths)

    first, second = record([0, 1], slice(None)), record([1, 2, 3], rng.permutation(24))
    lazy = replace(second, data=dask.array.from_array(second.data))
    fit = unmix(first, others=[lazy])
    np.testing.assert_allclose(fit.mixing, spectral.mixing, atol=0.003)
    assert fit.apply(second)[1].mean() == pytest.approx(fit.sources[1].mean(), rel=0.03)
    with pytest.raises(InputError, match="has 3 channels; the fit has 24"):
        unmix(first, others=[first.data[:3]])


def test_series_with_other_arrival_times_share_no_fit():
    image = dce_series(48).image
    late = replace(image, data=image.data[..., [0, 1, 2, *range(37)]], name="late")
    with pytest.raises(InputError, match="late has 8 frames before"):
        unmix(image, others=[late])


@pytest.mark.parametrize("seed", range(3))
def test_channel_order_scale_and_orientation_do_not_matter(seed):
    rng, data = np.random.default_rng(seed), lambda_stack(128, seed).image.data
    order, scale = rng.permutation(24), 10 ** rng.uniform(-4, 4)
    fit, other = unmix(data), unmix(scale * data[order, ::-1].transpose(2, 1, 0), channel_axis=-1)
    same, angles = match_spectra(fit.mixing[order], other.mixing)
    assert angles.max() < 0.3
    turned = other.sources[same].transpose(0, 2, 1)[:, ::-1] / scale
    assert np.abs(turned - fit.sources).mean() < 0.02 * fit.sources.mean()


def test_masks_and_maps_go_by_their_affine(tmp_path):
    image = dce_series(48).image
    inside = np.zeros((48, 48, 1), np.uint8)
    inside[10:36, 8:40] = 1
    for name, values in ("mask", inside), ("t1", 900 + 500 * inside.astype("f4")):
        flipped = to_nifti(values, image.affine).as_reoriented([[1, -1], [0, -1], [2, 1]])
        flipped.to_filename(tmp_path / f"{name}.nii")
    series = Dynamic(t1=tmp_path / "t1.nii", tr=5, flip_angle=30)
    fit = unmix(image, mask=tmp_path / "mask.nii", dynamic=series, warn=False)
    np.testing.assert_array_equal(fit.observed.region, inside)
    np.testing.assert_array_equal(fit.dynamic.t1 > 1000, inside)
    nib.Nifti1Image(inside, np.diag([2, 2, 3, 1])).to_filename(tmp_path / "other.nii")
    with pytest.raises(InputError, match="mask does not lie on the grid"):
        unmix(image, mask=tmp_path / "other.nii")


def test_few_planes_of_a_long_lazy_series_are_read(stains):
    read = []

    def plane(block):
        read.append(block.shape)
        return block

    shape = 2, 5000, 192, 192
    series = dask.array.asarray(stains.image.data[:, None])
    series = dask.array.broadcast_to(series, shape, (-1, 1, -1, -1))
    fit = unmix(series.map_blocks(plane, meta=series._meta), channel_axis=0)
    np.testing.assert_allclose(fit.mixing, stains.mixing, atol=0.003)
    assert len(read) < 600
