"""Whole studies, against what was planted in them."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

from napari_demix import InputError, Model, group_ica
from napari_demix.simulate.fmri import slab_study


def matched(truth, study):
    """For each true network, its component and their correlation."""
    n = len(truth.networks)
    r = np.corrcoef(truth.networks[:, study.mask], study.population[:, study.mask])[:n, n:]
    return r.argmax(axis=1), r.max(axis=1)


@pytest.fixture(scope="module")
def arrays(planted):
    scans = [scan.data for scan in planted.scans()]
    for scan in scans:
        scan.flags.writeable = False
    return scans


@pytest.fixture(scope="module")
def study(planted, arrays):
    return group_ica(arrays, planted.covariates, "group")


def test_recovers_count_maps_courses_and_effect_in_data_units(planted, study):
    order, r = matched(planted, study)
    assert (study.n_components, study.converged) == (3, True)
    assert r.min() > 0.96
    assert np.diff(study.trace).min() > -1e-6
    grand_mean = planted.networks + planted.effect / 2
    assert np.abs(study.population[order] - grand_mean).mean() < 0.03
    for k in (0, 5):
        assert np.abs(study.scan_maps(k)[order] - planted.scan_maps(k)).mean() < 0.13
        assert (study.time_courses(k)[:, order] * planted.time_courses(k)).mean(axis=0).min() > 0.95
    result, affected = study.test("group"), planted.effect != 0
    assert result.effect[order][affected].mean() == pytest.approx(0.6, abs=0.05)
    assert (result.p_fdr[order][affected] < 0.05).mean() > 0.9
    np.testing.assert_allclose(study.test([0, 1]).z, result.z)


@pytest.mark.parametrize("change", [{"n_artefacts": 3}, {"noise": (1, 2)}, {"n_visits": 2}])
def test_false_positives_inside_and_outside_networks(change):
    base = slab_study((48, 48, 2))
    effect = base.networks * (np.indices(base.anatomy.shape)[1] < 22) * [[[[1]]], [[[0]]], [[[0]]]]
    spread = 0.1 + 0.15 * base.networks
    truth = replace(base, effect=effect, n_subjects=30, subject_spread=spread, **change)
    study = group_ica(truth.scans(), truth.covariates, "group", n_components=3)
    rejected = study.test("group").p[matched(truth, study)[0]] < 0.05
    for region in (truth.networks > 0, truth.networks == 0):
        assert 0.03 < rejected[region & (effect == 0)].mean() < 0.075


def test_signs_and_order_do_not_depend_on_seed_scale_or_scan_order(planted, arrays, study):
    scans = [scan * (k + 1.0) for k, scan in enumerate(arrays)][::-1]
    other = group_ica(scans, planted.covariates[::-1], "group", seed=5)
    np.testing.assert_allclose(other.test("group").z, study.test("group").z, atol=0.05)


def test_files_in_any_orientation_join_their_rows(study, study_folder):
    images = [nib.load(path) for path in sorted(study_folder.glob("*.gz"))]
    images[3] = images[3].as_reoriented([[2, -1], [0, 1], [1, -1]])
    for scans in (None, study_folder, str(study_folder / "sub*")):
        found = group_ica(scans, study_folder / "study.csv", "group")
        np.testing.assert_allclose(found.test("group").z, study.test("group").z, atol=0.05)
    np.testing.assert_allclose(group_ica(images).population, study.population, atol=1e-3)


def test_masks(arrays, rng):
    inside = np.zeros((24, 24, 2), bool)
    inside[2:, 1:-2] = True
    expected = group_ica(arrays[:4], mask=inside, n_components=3)
    assert np.isnan(expected.test([1]).p[:, ~inside]).all()
    outside = ~inside[..., None]
    air = [np.where(outside, rng.rayleigh(60, scan.shape), scan) for scan in arrays[:4]]
    blank = [np.where(outside, np.nan, scan) for scan in arrays[:4]]
    for scans in (air, blank, [arrays[0] * ~outside, *arrays[1:4]]):
        np.testing.assert_allclose(
            group_ica(scans, n_components=3).population, expected.population, atol=1e-3
        )
    demeaned = group_ica([np.nan_to_num(scan - scan.mean(-1, keepdims=True)) for scan in blank])
    np.testing.assert_array_equal(demeaned.mask, inside)
    assert demeaned.units == "units of the scans"

    images = [nib.Nifti1Image(scan, np.diag([2, 2, 2, 1])) for scan in arrays[:4]]
    fine = np.kron(np.where(inside, 0.8, 0.3), np.ones((2, 2, 2)))[..., None]
    with pytest.warns(UserWarning, match="thresholded at 0.5"):
        resampled = group_ica(images, mask=nib.Nifti1Image(fine, np.eye(4)))
    np.testing.assert_array_equal(resampled.mask, inside)


def test_one_scan_and_different_lengths(planted, arrays):
    assert matched(planted, group_ica(arrays[0], n_components=3))[1].min() > 0.75
    scans = [scan[..., : 40 + k] for k, scan in enumerate(arrays[:5])]
    assert group_ica(scans, n_components=3).time_courses(4).shape == (44, 3)


def test_a_fit_that_did_not_converge_says_so(arrays):
    with pytest.warns(UserWarning, match="did not converge"):
        assert not group_ica(arrays[:4], model=Model(max_iterations=1)).converged


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data, affine: (data[..., 0], affine), "must be 4D"),
        (lambda data, affine: (data, affine + np.eye(4, k=3)), "not on the grid"),
        (lambda data, affine: (data[..., :6], affine), "at most 4 are possible"),
        (lambda data, affine: (data * 0, affine), "has signal in only 0%"),
        (lambda data, affine: (data - data.mean(-1, keepdims=True), affine), "mean removed"),
        (None, "truncated"),
    ],
)
def test_a_bad_scan_is_named(study_folder, tmp_path, spoil, message):
    first, second, third, *_ = sorted(study_folder.glob("*.gz"))
    bad, image = tmp_path / "bad.nii.gz", nib.load(third)
    if spoil:
        nib.Nifti1Image(*spoil(image.get_fdata(), image.affine)).to_filename(bad)
    else:
        bad.write_bytes(third.read_bytes()[:9000])
    with pytest.raises(InputError, match=message) as caught:
        group_ica([first, second, bad], n_components=5)
    assert str(bad) in str(caught.value)


def test_a_real_component_follows_the_stimulus(data):
    folder = data / "haxby"
    study = group_ica(
        folder / "run*_1slice.nii.gz", mask=folder / "mask_1slice.nii.gz", n_components=8
    )
    labels = np.loadtxt(folder / "attributes_literal.txt", str, usecols=0).reshape(12, -1)
    r = [np.corrcoef(labels[k] != "rest", study.time_courses(k).T)[0, 1:] for k in range(12)]
    assert np.mean(r, axis=0).max() >= 0.70
