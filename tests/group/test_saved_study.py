"""A saved study is whole, needs no scans, and runs nothing."""

import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from napari_demix import InputError, Preparation, group_ica
from napari_demix.api.studies.export import export_study
from napari_demix.api.studies.saved import load_study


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
