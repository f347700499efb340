"""Studies as people really have them give the clean result, or a message that names the cause."""

import re
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from napari_demix import group_ica
from napari_demix.io.nifti import to_nifti


@pytest.fixture(scope="module")
def truth(planted):
    anatomy = planted.anatomy.copy()
    anatomy[0] = 0
    return replace(planted, anatomy=anatomy, n_subjects=8)


@pytest.fixture(scope="module")
def clean(truth):
    return group_ica(truth.scans(), truth.covariates)


def assert_same(user, clean):
    assert user.study is not None, user.message
    np.testing.assert_array_equal(user.study.mask, clean.mask)
    found = user.dock.controller.shown.finding.maps.z
    np.testing.assert_allclose(found, clean.test("group").z, atol=0.02)


def assert_recovered(user, truth):
    assert user.study is not None, user.message
    inside = user.study.mask
    matches = np.corrcoef(truth.networks[:, inside], user.study.population[:, inside])[:3, 3:]
    assert matches.max(axis=1).min() > 0.9


def nan_outside(k, data, affine):
    return to_nifti(np.where(data == 0, np.nan, data).astype(np.float32), affine, seconds=2.0)


def with_slope(k, data, affine):
    image = to_nifti((data - 1000).astype(np.int16), affine, seconds=2.0)
    image.header.set_slope_inter(2, 2000)
    return image


def turned(k, data, affine):
    turn = [[1, -1], [2, 1], [0, -1]] if k % 2 else [[0, 1], [1, 1], [2, 1]]
    return to_nifti(data, affine, seconds=2.0).as_reoriented(np.array(turn))


def as_pair(k, data, affine):
    return nib.Nifti1Pair(data, affine)


@pytest.mark.parametrize("change", [nan_outside, with_slope, turned, as_pair])
def test_stored_otherwise(user, truth, clean, write_study, tmp_path, change):
    write_study(tmp_path, truth, change, "{subject}.hdr" if change is as_pair else "{subject}.nii")
    user.run(tmp_path)
    assert_same(user, clean)


def z_scored(k, data, affine):
    centred = data - data.mean(axis=3, keepdims=True)
    return to_nifti(centred / np.maximum(centred.std(axis=3, keepdims=True), 1e-9), affine)


def shortened(k, data, affine):
    return to_nifti(data[..., 2 * k :], affine)


@pytest.mark.parametrize("change", [z_scored, shortened])
def test_fits(user, truth, write_study, tmp_path, change):
    write_study(tmp_path, truth, change)
    np.testing.assert_array_equal(user.run(tmp_path).mask, truth.mask)
    assert_recovered(user, truth)


def test_voxels_that_are_constant_in_one_scan_are_left_out(user, truth, write_study, tmp_path):
    def freeze(k, data, affine):
        data[1] = 5000 if k == 3 else data[1]

    write_study(tmp_path, truth, freeze)
    user.run(tmp_path)
    mask = truth.mask & (np.arange(24) != 1)[:, None, None]
    assert_same(user, group_ica(truth.scans(), truth.covariates, mask=mask))


@pytest.mark.parametrize("kind", ["nan", "4d", "fractional", "finer"])
def test_masks(user, truth, write_study, tmp_path, kind):
    write_study(tmp_path, truth)
    mask, affine = truth.mask & (np.arange(24) < 22)[:, None], truth.affine
    values = {
        "nan": np.where(mask, 1, np.nan),
        "4d": mask[..., None],
        "fractional": np.where(mask, 0.6, 0.4),
        "finer": mask.repeat(3, axis=1),
    }[kind]
    if kind == "finer":
        affine = affine @ nib.affines.from_matvec(np.diag([1, 1 / 3, 1]), [0, -1 / 3, 0])
    nib.Nifti1Image(values.astype(np.float32), affine).to_filename(tmp_path / "region.nii")
    user.drop(tmp_path / "study.csv")
    user.click(user.view.model.mask_button, tmp_path / "region.nii")
    user.run()
    assert_same(user, group_ica(truth.scans(), truth.covariates, mask=mask))
    assert ("thresholded at 0.5" in user.message) == (kind == "fractional")


def test_runs_are_no_subjects_even_without_a_table(user, truth, write_study, tmp_path):
    write_study(
        tmp_path, replace(truth, n_subjects=3, n_visits=2), name="{subject}_run-{visit}.nii"
    )
    scans = sorted(tmp_path.glob("*.nii"))
    user.drop(*scans[::2])
    study = user.run(*scans[1::2])
    assert user.view.study.summary.text().startswith("6 scans of 3 subjects")
    assert len(set(study.design.occasions)) == 3


@pytest.mark.parametrize("fault", ["space", "3d", "cut", "cut.gz", "gone"])
def test_a_bad_scan_is_named(user, truth, write_study, tmp_path, fault):
    def spoil(k, data, affine):
        if k == 2 and fault in ("space", "3d"):
            return to_nifti(data[..., 0], affine) if fault == "3d" else to_nifti(data, 2 * affine)

    table = write_study(tmp_path, truth, spoil, "{subject}.nii" + ".gz" * fault.endswith("gz"))
    bad = tmp_path / table["path"][2]
    if fault.startswith("cut"):
        bad.write_bytes(bad.read_bytes()[:20_000])
    elif fault == "gone":
        bad.unlink()
    assert user.run(tmp_path / "study.csv") is None
    assert bad.name in user.message
    assert fault == "cut.gz" or bad.name in user.view.study.problems.text()


def test_more_components_than_frames(user, truth, write_study, tmp_path):
    write_study(tmp_path, truth, shortened)
    user.drop(tmp_path)
    user.type(user.view.model.count, "45")
    assert user.run() is None
    for text in (user.message, user.view.study.problems.text()):
        assert "sub-08.nii" in text
        assert "at most 44" in text


def test_a_read_only_folder_with_accents(user, truth, clean, write_study, tmp_path):
    (folder := tmp_path / "données [été] 1").mkdir()
    write_study(folder, truth)
    folder.chmod(0o555)
    before = {path: path.stat().st_mtime_ns for path in [folder, *folder.iterdir()]}
    user.run(folder)
    assert_same(user, clean)
    assert before == {path: path.stat().st_mtime_ns for path in [folder, *folder.iterdir()]}


@pytest.mark.parametrize("form", ["semicolons", "tabs", "untidy", "xlsx", "hint"])
def test_tables(user, truth, clean, write_study, tmp_path, form):
    table = write_study(tmp_path, truth).assign(age=lambda t: t["age"] + 0.5)
    (path := tmp_path / "study.csv").unlink()
    if form == "semicolons":
        table.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig")
    elif form == "tabs":
        table.rename(columns={"path": "File", "subject": "SUBJECT"}).to_csv(
            path, sep="\t", index=False
        )
    elif form == "untidy":
        text = table.assign(note="n/a").to_csv(index=False, lineterminator="\r\n,,,,\r\n")
        path.write_text("Our study\r\n" + text.replace(",", " , "), newline="")
    elif form == "xlsx":
        table.to_excel(tmp_path / "study.xlsx", index=False)
    else:
        table.drop(columns="subject").rename(columns={"path": "subjects"}).to_csv(path, index=False)
    user.run(tmp_path)
    assert_same(user, clean)


def test_a_table_in_another_order_with_other_ids(user, truth, clean, write_study, tmp_path):
    table = write_study(tmp_path, truth).drop(columns="path")
    table["subject"] = [f"{k + 1:03d}" for k in range(8)]
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "study.csv", index=False)
    user.run(tmp_path / "study.csv")
    assert_same(user, clean)


def test_hints_table_with_a_missing_visit(user, visits_folder, visits, tmp_path):
    people = visits.covariates.drop_duplicates("subject")
    paths = {
        f"V{v}": [visits_folder / f"{s}_ses-{v}.nii" for s in people["subject"]] for v in (1, 2, 3)
    }
    paths["V2"][0] = None
    pd.DataFrame(paths).assign(group=list(people["group"])).to_csv(tmp_path / "t.csv", index=False)
    study = user.run(tmp_path / "t.csv")
    assert (len(study.scans), len(set(study.design.subjects))) == (35, 12)
    assert set(study.terms) == {"group", "visit"}
    assert_recovered(user, visits)


def test_coded_groups_and_any_name(user, truth, write_study, tmp_path):
    table = write_study(tmp_path, truth).rename(columns={"age": "Age (years)"})
    table.assign(group=np.arange(8) % 3 + 1).to_csv(tmp_path / "study.csv", index=False)
    study, types = user.run(tmp_path), user.view.model.covariates
    assert study.terms == ("group", "Age (years)")
    assert [types.cellWidget(row, 1).currentText() for row in (0, 1)] == ["categories", "number"]
    assert study.design.cells.levels("group") == ["1", "2", "3"]
    user.choose(types.cellWidget(0, 1), "number")
    assert user.run().design.cells.levels("group") == []


@pytest.mark.parametrize(
    ("age", "named"),
    [
        ([60, 61, None, 63, 64, 65, 66, 67], "sub-03"),
        ([1, 2] * 4, "group.*age"),
        ([70] * 8, "'age'"),
    ],
)
def test_covariates_that_cannot_be_fitted(user, truth, write_study, tmp_path, age, named):
    write_study(tmp_path, truth).assign(age=age).to_csv(tmp_path / "study.csv", index=False)
    user.drop(tmp_path)
    user.type(user.view.model.formula, "group + age")
    assert re.search(named, user.view.model.obstacle.text())
    assert user.run() is None
    assert re.search(named, user.message)
