"""A saved study is whole, needs no scans, and runs nothing."""

import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_demix import InputError, Model, Preparation, group_ica, load_study
from napari_demix.api.studies.export import export_study
from napari_demix.simulate.fmri import slab_study


@pytest.fixture(scope="module")
def study(planted):
    truth = replace(planted, n_subjects=8, n_visits=2, n_frames=40)
    table = truth.covariates.assign(
        site=pd.Categorical([3, 3, 3, 3, 1, 1, 1, 1] * 2, [3, 1]),
        smokes=[True, False] * 8,
        remark=["=SUM(1)", None] * 8,
        weight=[np.nan, *range(15)],
    )
    cleaning = Preparation(smoothing=3, censored=[[2]] * 16)
    study = group_ica(truth.scans(), table, "age + C(group, patient) * visit", preparation=cleaning)
    study.label(0, "<b>visual</b>")
    study.label(2, noise=True)
    return study


@pytest.fixture
def path(study, tmp_path):
    return study.save(tmp_path / "a")


def edited(path, change):
    """A copy of the file whose document has been changed."""
    copy = path.with_name("edited.demix-study")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith(".json"):
                change(document := json.loads(content))
                content = json.dumps(document)
            new.writestr(name, content)
    return copy


def test_a_reopened_study_does_all_that_the_fresh_one_does(study, path, tmp_path):
    assert path.name == "a.demix-study"
    again = load_study(path)
    plain = (
        "scans terms units notes method model record names is_noise frame_times converged header"
    )
    for name in plain.split():
        assert getattr(again, name) == getattr(study, name), name
    arrays = "population membership stability variance_explained amplitudes connectivity trace"
    for name in [*arrays.split(), "affine", "mask", "mean_image"]:
        np.testing.assert_array_equal(getattr(again, name), getattr(study, name))
    pd.testing.assert_frame_equal(again.covariates, study.covariates)
    assert again.design.formula == "N(age) + C(group, patient) + C(visit, 1) + group:visit"
    for folder, one in [("fresh", study), ("reopened", again)]:
        results = [
            one.test("group:visit", permutations=20, cluster_p=0.01),
            one.test("group[control]:visit[2] - group[patient]:visit[2]", shape_only=True),
            one.with_formula("site").test("site", variance="poster"),
        ]
        export_study(one, results, tmp_path / folder)
    for file in (tmp_path / "fresh").iterdir():
        assert file.read_bytes() == (tmp_path / "reopened" / file.name).read_bytes(), file.name


def test_the_scans_are_not_needed(study_folder, tmp_path):
    folder = shutil.copytree(study_folder, tmp_path / "scans")
    study = group_ica(folder, method="tc-gica")
    path = study.save(tmp_path / "a.demix-study")
    shutil.rmtree(folder)
    np.testing.assert_array_equal(load_study(path).test([1]).z, study.test([1]).z)


def test_a_file_is_replaced_only_on_request(study, path):
    with pytest.raises(InputError, match="exists already"):
        study.save(path)
    study.with_formula("age").save(path, overwrite=True)
    assert load_study(path).terms == ("age",)


def test_a_saved_formula_is_not_run(path, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    again = load_study(edited(path, lambda saved: saved["design"].update(formula=code)))
    assert again.terms == ("age", "group", "visit", "group:visit")
    with pytest.raises(InputError, match="damaged"):
        load_study(edited(path, lambda saved: saved["design"].update(terms=[[code]])))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.pop("mask"), "damaged: it lacks 'mask'"),
        (lambda saved: saved["scans"].pop(), "damaged"),
        (lambda saved: saved["components"].pop(), "population does not fit"),
        (lambda saved: saved["fit"].update(scan_maps=saved["affine"]), "scan_maps does not fit"),
        (lambda saved: saved["design"]["terms"].pop(), "design matrix"),
        (lambda saved: saved.update(version=99), "format version 99"),
    ],
)
def test_a_damaged_study_is_named(path, change, message):
    with pytest.raises(InputError, match=f"edited.demix-study.*{message}"):
        load_study(edited(path, change))


def test_a_cut_or_corrupted_file_is_refused_or_unharmed(study, path, rng):
    whole = path.read_bytes()
    for place in [0, len(whole) - 1, *rng.integers(len(whole), size=15)]:
        path.write_bytes(whole[:place])
        with pytest.raises(InputError, match=r"a\.demix-study"):
            load_study(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            maps = load_study(path).decomposition.scan_maps
        except InputError:
            continue
        np.testing.assert_array_equal(maps, study.decomposition.scan_maps)


def test_version_1_opens_whole(tmp_path):
    """Six simulated subjects with two visits; the second network is 0.5 higher in patients."""
    study = load_study(Path(__file__).parents[1] / "saved/version-1.demix-study")
    assert (study.method, study.model, study.notes) == ("hierarchical", Model(), ())
    assert (study.units, study.converged) == ("% of the mean signal", True)
    assert (study.names, study.is_noise) == (("component 1", "visual"), (True, False))
    assert (study.scans[3], study.frame_times) == ("sub-02_ses-2.nii", (2.0,) * 12)
    assert study.covariates.iloc[3].tolist() == ["sub-02", 2, "patient", 74, "sub-02_ses-2.nii"]
    assert study.design.formula == "C(group, patient) + C(visit, 1) + N(age) + group:visit"
    assert {key: value for key, value in vars(study.record).items() if value} == {
        "package_version": "0.1.0",
        "seed": 3,
        "n_components": 2,
        "mask": "mask.nii",
        "covariates": "study.csv",
        "high_pass": 0.01,
        "drift_degrees": (1,) * 12,
    }
    assert np.isnan(study.time_courses(0)).any(axis=1).tolist() == [True] + [False] * 29
    assert (study.mask.sum(), study.affine[0].tolist()) == (90, [-3, 0, 0, 15])
    np.testing.assert_array_equal(study.header.get_best_affine(), study.affine)
    found = [*study.stability, *study.variance_explained, study.trace[-1], study.mean_image.mean()]
    found += [*study.amplitudes[0], study.connectivity[0, 0, 1]]
    expected = [0.959, 0.946, 0.235, 0.232, -1.112, 100, 0.922, 0.954, 0.221]
    np.testing.assert_allclose(found, expected, atol=1e-3)
    network = slab_study((10, 10, 1), 2).networks[0] > 0
    np.testing.assert_array_equal(study.membership[1] > 0.5, network)
    assert study.population[1, network].mean() == pytest.approx(1.102, abs=1e-3)
    result = study.test("group")
    assert result.effect[1, network].mean() == pytest.approx(-0.5, abs=0.1)
    assert len(export_study(study, [result], tmp_path)) == 16
