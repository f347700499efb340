"""From folders and tables to a row for each scan."""

import itertools
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from napari_demix import InputError, Preparation, group_ica, load_study
from napari_demix.api.studies.table import scan_kinds, scan_problems, scan_table
from napari_demix.cli import main
from napari_demix.group.design import default_formula
from napari_demix.io.confounds import FMRIPREP
from napari_demix.io.nifti import to_nifti

REST = "task-rest_space-MNI_desc-preproc"


@pytest.fixture
def root(planted, tmp_path, rng):
    """Six subjects with two sessions of two runs, and the tables only with the raw data."""
    truth = replace(planted, n_subjects=6, n_visits=4, n_frames=40)
    for k, (subject, session, run) in enumerate(itertools.product(range(1, 7), (1, 2), (1, 2))):
        folder = tmp_path / f"derivatives/fmriprep/sub-0{subject}/ses-0{session}/func"
        folder.mkdir(parents=True, exist_ok=True)
        name = folder / f"sub-0{subject}_ses-0{session}_task-rest_run-{run}"
        scan = to_nifti(truth.scan(k).data, truth.affine, seconds=2.0)
        scan.to_filename(f"{name}_space-MNI_desc-preproc_bold.nii.gz")
        scan.slicer[..., 0].to_filename(f"{name}_space-MNI_desc-brain_mask.nii.gz")
        confounds = pd.DataFrame(rng.normal(size=(40, 14)), columns=FMRIPREP)
        confounds["framewise_displacement"] = [np.nan] + [k / 100] * 39
        confounds.to_csv(
            f"{name}_desc-confounds_timeseries.tsv", sep="\t", na_rep="n/a", index=False
        )
    for subject in range(1, 7):
        (tmp_path / f"sub-0{subject}").mkdir()
        (tmp_path / f"sub-0{subject}/sub-0{subject}_sessions.tsv").write_text(
            f"session_id\tacq_time\tscore\nses-02\t2020-02-0{subject}\t{subject**2}\n"
            f"ses-01\t2019-01-0{subject}\t{subject}\n"
        )
    rows = [f"sub-0{n}\t{'control' if n % 2 else 'patient'}\n" for n in range(7, 0, -1)]
    (tmp_path / "participants.tsv").write_text("".join(["participant_id\tgroup\n", *rows]))
    return tmp_path


def test_a_bids_folder_gives_a_row_for_each_run(root):
    table = scan_table(root)
    assert list(table) == ["path", "subject", "visit", "run", "score", "group", "mean_motion"]
    assert table.iloc[6, 1:].tolist() == ["sub-02", 2, 1, 4, "patient", pytest.approx(0.06)]
    assert default_formula(table) == "visit + score + group"
    for folder in (root / "derivatives", root / "derivatives/fmriprep"):
        pd.testing.assert_frame_equal(scan_table(folder), table)
    study = group_ica(root, formula="group * visit", preparation=Preparation(confounds="fmriprep"))
    assert (len(set(study.design.subjects)), len(set(study.design.occasions))) == (6, 12)
    assert study.record.confound_columns == FMRIPREP


def test_the_command_takes_a_bids_folder(root, tmp_path):
    options = ["--select", "task-rest", "--confounds", "fmriprep", "--formula", "group"]
    assert main(["ica", str(root), *options, "--out", str(tmp_path / "out")]) == 0
    pd.testing.assert_frame_equal(
        load_study(tmp_path / "out/study.demix-study").covariates, scan_table(root)
    )


def test_a_given_table_replaces_the_folders_own(root):
    given = pd.DataFrame({"Subject": [6, 5, 4, 3, 2, 1], "dose": [60, 50, 40, 30, 20, 10]})
    table = scan_table(root, given)
    assert "group" not in table
    assert table["dose"].tolist() == np.repeat([10, 20, 30, 40, 50, 60], 4).tolist()
    assert table["visit"].tolist() == [1, 1, 2, 2] * 6


def test_a_subject_that_the_table_lacks_is_named(root):
    (root / "participants.tsv").write_text("participant_id\tage\n" + "sub-01\t5\nsub-02\t6\n")
    with pytest.raises(InputError, match=r"'age' is missing for .*sub-03_ses-01"):
        group_ica(root)


def test_tasks_and_spaces_are_never_mixed(root):
    folder = root / "derivatives/fmriprep/sub-01/ses-01/func"
    others = ["task-faces_space-MNI_desc-preproc", "task-rest_desc-preproc"]
    for kind in others:
        (folder / f"sub-01_ses-01_{kind}_bold.nii.gz").touch()
    assert scan_kinds(root) == [*others, REST]
    for source, select in [(root, None), (root, "task-rest"), (folder, None)]:
        with pytest.raises(InputError, match=f"Select one of: .*{REST}"):
            scan_table(source, select=select)
    assert len(scan_table(root, select="space-MNI task-rest")) == 24
    assert len(scan_table(root, select=f"{REST},ses-02")) == 12
    assert len(scan_table(root, select=others[1])) == 1
    with pytest.raises(InputError, match="has task-sleep in its name"):
        scan_table(root, select="task-sleep")


def test_runs_of_a_subject_are_known_from_their_names(root):
    paths = sorted(root.rglob("*_bold.nii.gz"))
    assert len(set(group_ica(paths, n_components=3).design.subjects)) == 6


def test_hints_table_has_a_column_of_scans_for_each_visit(tmp_path):
    (tmp_path / "wide.csv").write_text("base,later,age\na1.nii,a2.nii,60\nb1.nii,,70\n")
    expected = {"visit": [1, 2, 1], "subject": ["1", "1", "2"], "age": [60, 60, 70]}
    paths = [str(tmp_path / name) for name in ("a1.nii", "a2.nii", "b1.nii")]
    assert scan_table(tmp_path / "wide.csv").to_dict("list") == {"path": paths} | expected
    (tmp_path / "one.csv").write_text("subject,age\na1.nii,60\na2.nii,70\n")
    assert scan_table(tmp_path / "one.csv").to_dict("list") == {"path": paths[:2], "age": [60, 70]}


def test_problems_are_listed_for_each_scan_from_headers(study_folder, tmp_path):
    good = sorted(study_folder.glob("*.gz"))[:3]
    image = nib.load(good[0])
    bad = {"moved": image.slicer[1:], "flat": image.slicer[..., 0], "short": image.slicer[..., :5]}
    for name, volume in (bad | {"cut": image}).items():
        volume.to_filename(tmp_path / f"{name}.nii")
    (tmp_path / "cut.nii").write_bytes((tmp_path / "cut.nii").read_bytes()[:5000])
    paths = [tmp_path / f"{name}.nii" for name in (*bad, "cut", "absent")]
    found = scan_problems([*paths, *good, good[0]], n_components=5)
    causes = ["not on the grid", "must be 4D", "at most 3", "truncated", "does not exist"]
    for problem, path, cause in zip(found, paths, causes, strict=False):
        assert problem.startswith(str(path))
        assert cause in problem
    assert found[5:] == ["", "", "", f"{good[0]} is listed twice."]
