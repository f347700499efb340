"""What a fitted study gives, and the choices of model and method."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, stats
from statsmodels.stats.multitest import multipletests

from napari_demix import InputError, Model, group_ica
from napari_demix.simulate.fmri import slab_study


def fitted(truth, formula="group", table=None, **options):
    """The study, and for each true network its component."""
    n = len(truth.networks)
    table = truth.covariates if table is None else table
    study = group_ica(truth.scans(), table, formula, n_components=n, **options)
    r = np.corrcoef(truth.networks.reshape(n, -1), study.population.reshape(n, -1))[:n, n:]
    return study, r.argmax(axis=1)


@pytest.fixture(scope="module")
def truth(planted):
    return replace(planted, n_visits=3, n_subjects=10, visit_effect=0.2 * planted.networks)


@pytest.fixture(scope="module")
def result(truth):
    return fitted(truth, "group * visit")


def test_subgroup_maps_and_contrasts_of_cells(truth, result):
    study, order = result
    late = study.subgroup(group="patient", visit=3)
    expected = truth.networks + truth.effect + 2 * truth.visit_effect
    assert np.abs(late[order] - expected).mean() < 0.1
    change = study.test(
        "group[patient]:visit[3] - 0.5 * group[patient]:visit[1] - .5*group[patient]:visit[1]"
    )
    np.testing.assert_allclose(
        change.effect, late - study.subgroup({"group": "patient", "visit": 1}), atol=1e-9
    )
    np.testing.assert_allclose(
        study.test("visit[2] - visit[1]; visit[3] - visit[2]").p,
        study.test("visit").p,
        rtol=0.2,
        atol=1e-3,
    )
    for text, message in [
        ("group[sick]", "level of group 'sick'"),
        ("group[patient] / 2", "Cannot read '/ 2'"),
        ("sex", "no term 'sex'"),
    ]:
        with pytest.raises(InputError, match=message):
            study.test(text)


def test_membership_stability_and_corrections(truth, result):
    study, order = result
    assert ((study.membership[order] > 0.5) == (truth.networks > 0)).mean() > 0.99
    assert study.stability.min() > 0.95
    assert np.sort(group_ica(truth.scans()[::3], n_components=5).stability)[1] < 0.7
    whole, each = study.test("group"), study.test("group", family="component")
    for name, found in [("fdr_bh", "p_fdr"), ("bonferroni", "p_bonferroni")]:
        np.testing.assert_allclose(
            getattr(whole, found).ravel(), multipletests(whole.p.ravel(), method=name)[1]
        )
        np.testing.assert_allclose(
            getattr(each, found)[1].ravel(), multipletests(each.p[1].ravel(), method=name)[1]
        )


def test_a_whole_network_effect_is_one_of_amplitude_not_of_shape(planted):
    truth = replace(planted, effect=0.5 * planted.networks * np.reshape([1, 0, 0], (3, 1, 1, 1)))
    study, order = fitted(truth)
    amplitudes = study.test_amplitudes("group")
    np.testing.assert_allclose(amplitudes.effect[order], [0.5, 0, 0], atol=0.06)
    assert amplitudes.p_fdr[order[0]] < 1e-6
    assert (study.test("group").p[order][truth.effect > 0] < 0.05).mean() > 0.95
    assert (study.test("group", shape_only=True).p[order][truth.effect > 0] < 0.05).mean() < 0.12


def test_connectivity_is_tested_against_covariates(planted):
    coupled = replace(planted, course_correlation=0.7).scans()
    scans = [coupled[k] if k % 2 else scan for k, scan in enumerate(planted.scans())]
    study = group_ica(scans, planted.covariates, "group")
    np.testing.assert_allclose(
        study.connectivity[3], np.corrcoef(study.time_courses(3).T), atol=1e-6
    )
    result, fisher = study.test_connectivity("group"), np.arctanh(study.connectivity[:, 0, 2])
    assert result.p[0, 2] == pytest.approx(stats.ttest_ind(fisher[1::2], fisher[::2]).pvalue)
    assert np.nanmean(result.effect) == pytest.approx(np.arctanh(0.7), abs=0.25)


@pytest.mark.parametrize(
    "options",
    [
        {"model": Model(n_states=3)},
        {"model": Model(e_step="subspace")},
        {"model": Model(e_step="stochastic")},
        {"method": "published"},
        {"method": "tc-gica"},
        {"method": "single"},
    ],
)
def test_every_model_and_method_finds_plain_networks_and_effects(planted, options):
    study, order = fitted(planted, **options)
    assert study.converged
    assert np.corrcoef(study.scan_maps(1)[order].ravel(), planted.scan_maps(1).ravel())[0, 1] > 0.85
    assert study.test("group").z[order][planted.effect > 0].mean() > 1.5


def test_the_published_scaling_shows_a_false_opposite_effect(planted):
    rest = (planted.networks[0] > 0) & (planted.effect[0] == 0)
    shift = {}
    for method in ("hierarchical", "published"):
        study, order = fitted(planted, method=method)
        shift[method] = study.test("group", variance="voxel").z[order[0], rest].mean()
    assert shift["published"] < -0.9 < -0.3 < shift["hierarchical"]


def test_an_effect_stays_out_of_an_overlapping_network():
    base = slab_study((40, 40, 2))
    networks = ndimage.maximum_filter(base.networks, (1, 13, 13, 1))
    effect = np.zeros_like(networks)
    effect[0] = networks[0] * networks[1]
    truth = replace(base, networks=networks, effect=effect, n_subjects=30, course_correlation=0.3)
    study, order = fitted(truth)
    assert effect.sum() > 150
    assert (study.test("group").p[order[1:]][:, effect[0] > 0] < 0.05).mean() < 0.08
    assert np.abs(study.population[order] - networks - effect / 2).mean() < 0.05


def test_any_column_can_have_the_random_effect(truth, result):
    families = truth.covariates.rename(columns={"subject": "family"})
    study, _ = fitted(truth, "group * visit", families, grouping="family")
    np.testing.assert_allclose(study.test("group").p, result[0].test("group").p)
    with pytest.raises(InputError, match="both subject and site"):
        fitted(truth, "visit", truth.covariates.assign(site=np.arange(30) // 6), grouping="site")
