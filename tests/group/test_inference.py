"""Designs and voxel tests against statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from napari_demix import InputError
from napari_demix.group.design import build_design
from napari_demix.group.inference import contrast_statistics
from napari_demix.progress import silent


def design_of(table, formula):
    return build_design(table, formula, [f"scan {k + 1}" for k in range(len(table))])


def ours(table, formula, term, values):
    design = design_of(table, formula)
    return contrast_statistics(values[:, None], design, design.term(term).contrast, silent)


@pytest.fixture
def people(rng):
    groups = {"group": ["patient"] * 9 + ["control"] * 15, "site": list("abc") * 8}
    return pd.DataFrame(groups | {"Age (years)": rng.uniform(20, 80, 24)})


def test_terms_equal_type_three_least_squares(people, rng):
    values, formula = rng.normal(size=(24, 3)), "group * site + Age (years)"
    table = people.assign(y=values[:, 0], age=people["Age (years)"])
    fit = smf.ols("y ~ C(group, Sum) * C(site, Sum) + age", table).fit()
    expected = sm.stats.anova_lm(fit, typ=3)["PR(>F)"][1:-1]
    for term, p in zip(["group", "site", "site:group", "age (years)"], expected, strict=True):
        assert ours(people, formula, term, values).p[0, 0] == pytest.approx(p)
    group = ours(people, formula, "group", values)
    assert group.effect[0, 0] == pytest.approx(-2 * fit.params["C(group, Sum)[S.control]"])
    assert group.z[0, 0] == pytest.approx(
        np.sign(group.effect[0, 0]) * stats.norm.isf(group.p[0, 0] / 2)
    )
    assert ours(people, formula, "site", values).effect is None


def test_sign_is_level_minus_reference(people):
    values = (people[["group"]] == "patient").to_numpy(float)
    assert design_of(people, "group").terms[0].meaning == "patient − control"
    assert ours(people, "group", "group", values).effect[0, 0] == pytest.approx(1)
    assert ours(people, "C(group, patient)", "group", values).effect[0, 0] == pytest.approx(-1)


@pytest.fixture
def visits():
    table = pd.DataFrame({"subject": np.arange(32) // 2, "visit": np.arange(32) % 2 + 9})
    return table.assign(group=table["subject"] % 2)


def repeated(table, rng, n):
    return rng.normal(0, 2, (16, n))[table["subject"]] + rng.normal(size=(len(table), n))


def test_balanced_visits_give_the_classical_t_tests(visits, rng):
    values = repeated(visits, rng, 5)
    paired = stats.ttest_rel(values[1::2], values[::2])
    np.testing.assert_allclose(
        ours(visits, "visit", "visit", values).p[0], paired.pvalue, rtol=1e-4
    )
    means = (values[::2] + values[1::2]) / 2
    between = stats.ttest_ind(means[1::2], means[::2])
    np.testing.assert_allclose(
        ours(visits, "group * visit", "group", values).p[0], between.pvalue, rtol=1e-4
    )


def test_missing_visits_agree_with_mixedlm(visits, rng):
    table = visits.drop([1, 6, 11, 19]).assign(dose=rng.normal(size=28)).reset_index(drop=True)
    values, design = repeated(table, rng, 4), design_of(table, "group + visit + dose")
    for voxel in range(4):
        fit = sm.MixedLM(values[:, voxel], design.matrix, table["subject"]).fit(
            method="powell", ftol=1e-12
        )
        # MixedLM's own standard errors invert the observed information of all parameters at once.
        together = design.subjects[:, None] == design.subjects
        covariance = np.asarray(fit.cov_re)[0, 0] * together + fit.scale * np.eye(28)
        gls = sm.GLS(values[:, voxel], design.matrix, covariance).fit()
        errors = np.sqrt(np.diag(gls.normalized_cov_params))
        for column, term in enumerate(["group", "visit", "dose"], 1):
            found = ours(table, "group + visit + dose", term, values)
            assert found.effect[0, voxel] == pytest.approx(fit.fe_params[column], abs=1e-3)
            assert found.standard_error[0, voxel] == pytest.approx(errors[column], rel=2e-3)


@pytest.mark.parametrize("term", ["group", "visit", "group:visit"])
def test_runs_are_not_independent_evidence(visits, rng, term):
    table = visits.drop([1, 6, 11]).reset_index(drop=True)
    values = np.repeat(repeated(table, rng, 6000), 3, axis=0) + rng.normal(0, 0.3, (87, 6000))
    found = ours(table.loc[table.index.repeat(3)], "group * visit", term, values)
    assert (found.p < 0.05).mean() == pytest.approx(0.05, abs=0.012)


def test_any_name_is_only_a_name():
    name = "__import__('os').abort() `x0`"
    table = pd.DataFrame({name: ["x0", "<b>"] * 3, "C": range(6)})
    assert [term.name for term in design_of(table, None).terms] == [name, "C"]


@pytest.mark.parametrize(
    ("change", "formula", "message"),
    [
        ({}, "group + print(1)", "'print\\(1\\)', which is no column"),
        ({}, "group +", "lacks a column"),
        ({}, "C(group, sick)", "no level 'sick'"),
        ({"x": [np.nan, *range(23)]}, "x", "'x' is missing for scan 1"),
        ({"x": ["4o", *range(23)]}, "x", "'4o' for scan 1"),
        ({"x": ["#DIV/0!", *range(23)]}, None, "'#DIV/0!' for scan 1"),
        ({"x": ["a", "a\0", "b"] * 8}, "x", "both 'a' and"),
        ({"subject": ["S1", "s1", *range(22)]}, "group", "both 'S1' and 's1'"),
        ({"x": 1}, "x", "same for all scans"),
        ({"x": ["a", "A", "b"] * 8}, "x", "both 'A' and 'a'"),
        ({"x": [1] * 9 + [0] * 15}, "group + x", r"group\[T.patient\], x\[T.1\] cannot be told"),
        ({"x": range(24)}, "C(x)", "too many"),
    ],
)
def test_bad_models_name_the_cause(people, change, formula, message):
    with pytest.raises(InputError, match=message):
        design_of(people.assign(**change), formula)
