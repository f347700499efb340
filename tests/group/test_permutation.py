import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats

from napari_demix.group import permutation
from napari_demix.group.design import build_design
from napari_demix.group.masses import cluster_masses, neighbours_in
from napari_demix.group.strata import Units
from napari_demix.progress import silent


def corrected(table, formula, term, maps, n=4000, clusters=None):
    design = build_design(table, formula, [""] * len(table))
    contrast = design.term(term).contrast
    return permutation.family_wise_p(
        maps.astype("f4"), Units.of(design), contrast, clusters, False, n, 0, silent
    )


def exact(statistics):
    """From all relabellings' statistics, of which the first is the observed one."""
    size = np.abs(statistics)
    return (size.max(axis=1)[:, None] >= size[0] - 1e-9).mean(axis=0)


@pytest.fixture
def table():
    subjects = np.arange(16) // 2
    return pd.DataFrame({"subject": subjects, "visit": np.arange(16) % 2, "group": subjects // 4})


def test_between_subjects_equals_enumeration_of_the_subjects(table, rng):
    maps = (
        rng.normal(size=(16, 2, 6))
        + np.linspace(0, 3, 6) * table["group"].to_numpy()[:, None, None]
    )
    means = maps.reshape(8, 2, -1).mean(axis=1)
    splits = [np.isin(range(8), first) for first in itertools.combinations(range(8), 4)]
    expected = exact([stats.ttest_ind(means[split], means[~split]).statistic for split in splits])
    np.testing.assert_allclose(
        corrected(table, "group * visit", "group", maps).ravel(), expected, atol=0.025
    )


def test_within_subjects_equals_enumeration_of_the_signs(table, rng):
    maps = (
        rng.normal(size=(16, 1, 9))
        + np.linspace(0, 3, 9) * table["visit"].to_numpy()[:, None, None]
    )
    changes = maps[1::2, 0] - maps[::2, 0]
    signs = np.array(list(itertools.product([1, -1], repeat=8)))
    expected = exact(stats.ttest_1samp(signs[..., None] * changes, 0, axis=1).statistic)
    np.testing.assert_allclose(
        corrected(table, "group + visit", "visit", maps)[0], expected, atol=0.025
    )


@pytest.mark.parametrize("term", ["group", "visit", "group:visit"])
def test_error_rate_with_missing_visits_and_a_strong_nuisance(rng, term):
    table = pd.DataFrame({"subject": np.arange(60) // 3, "visit": np.arange(60) % 3})
    table = table.assign(
        group=table["subject"] % 2, age=table["subject"] % 2 + rng.normal(size=20)[table["subject"]]
    )
    table = table.drop([2, 8, 13, 14, 20, 33]).reset_index(drop=True)
    nuisance = 5 * table["age"] + (term != "visit") * 5 * table["visit"]
    maps = rng.normal(0, 2, (20, 600, 10))[table["subject"]] + rng.normal(size=(54, 600, 10))
    design = build_design(table, "group * visit + age", [""] * 54)
    values = (maps + nuisance.to_numpy()[:, None, None]).astype("f4")
    p = permutation.family_wise_p(
        values, Units.of(design), design.term(term).contrast, None, True, 300, 0, silent
    )
    assert 0.025 < (p.min(axis=1) <= 0.05).mean() < 0.08


def test_clusters_equal_scipys(rng):
    mask = rng.random((7, 6, 5)) < 0.8
    volumes = rng.normal(size=(2, 5, 6, 7)) * mask.T
    found, masses = cluster_masses(volumes[:, mask.T], 0.6, neighbours_in(mask))
    expected = np.zeros_like(volumes)
    for (volume, out), sign in itertools.product(zip(volumes, expected, strict=True), [1, -1]):
        labels, _ = ndimage.label(sign * volume > 0.6)
        out += (labels > 0) * np.bincount(labels.ravel(), np.abs(volume).ravel())[labels]
    np.testing.assert_allclose(masses, expected[:, mask.T].ravel()[found])
    assert len(found) == np.count_nonzero(expected)


def test_a_broad_weak_effect_is_found_as_a_cluster(rng):
    table, maps = pd.DataFrame({"group": [0, 1] * 15}), rng.normal(size=(30, 1, 20, 20))
    maps[1::2, :, :6, :6] += 1
    clusters = np.ones((20, 20, 1), bool), 0.05
    found = (
        corrected(table, "group", "group", maps.reshape(30, 1, -1), 200, clusters).reshape(20, 20)
        < 0.05
    )
    assert found[:6, :6].sum() > 20
    assert not found[8:].any()
