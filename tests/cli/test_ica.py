import nibabel as nib
import numpy as np
import pytest

from napari_demix import Model


def test_ica_writes_maps_on_the_scans_grid(demix, study_folder, planted, tmp_path):
    options = ["--formula", "group * age", "--components", 3, "--out", tmp_path]
    assert demix("ica", study_folder / "study.csv", *options) == 0
    for name in ("population", "age_effect", "group_x_age_z", "group_p_fdr"):
        maps = nib.load(tmp_path / f"{name}.nii.gz")
        np.testing.assert_array_equal(maps.affine, nib.load(study_folder / "sub-01.nii.gz").affine)
        assert maps.shape == (24, 24, 2, 3)
    found = (maps.get_fdata() < 0.05).any(axis=3)
    assert found[planted.effect[0] > 0].mean() > 0.8 > 0.02 > found[planted.effect[0] == 0].mean()


def test_ica_options_and_a_fit_that_did_not_converge(
    demix, study_folder, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("napari_demix.api.studies.plan.Model", lambda: Model(max_iterations=1))
    options = ["--contrast", "group[control] - group[patient]", "--permutations", 100]
    options += ["--smoothing", 4, "--high-pass", 0.01, "--out", tmp_path]
    assert demix("ica", study_folder / "study.csv", *options) == 0
    assert "did not converge" in capsys.readouterr().err
    names = "group_z", "group_control_minus_group_patient_z", "group_p_fwe"
    z, reverse, p_fwe = (nib.load(tmp_path / f"{name}.nii.gz").get_fdata() for name in names)
    np.testing.assert_allclose(z, -reverse, atol=1e-5)
    assert p_fwe.min() == pytest.approx(0.01)
