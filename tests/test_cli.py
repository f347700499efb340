import os
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from napari_demix import Model, read_image, unmix
from napari_demix.cli import main
from napari_demix.io import tiff
from napari_demix.io.nifti import to_nifti
from napari_demix.simulate.dce import dce_series


def demix(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture
def cells(stains, tmp_path):
    tiff.write(tmp_path / "cells.tif", stains.image)
    return tmp_path / "cells.tif"


def test_unmix_writes_sources_and_matrix_that_can_be_reused(cells, stains, tmp_path):
    assert demix("unmix", cells, "--sources", 2, "--out", tmp_path / "out") == 0
    sources, fit = read_image(tmp_path / "out/cells_sources.ome.tif"), unmix(stains.image)
    np.testing.assert_array_equal(sources.data, fit.sources)
    assert (sources.scale, sources.channel_names) == (stains.image.scale, fit.names)
    matrix = tmp_path / "out/cells_mixing.csv"
    np.testing.assert_allclose(pd.read_csv(matrix, index_col=0), fit.mixing)
    assert demix("unmix", cells, "--known", matrix, "--out", tmp_path / "again") == 0
    np.testing.assert_allclose(
        read_image(tmp_path / "again/cells_sources.ome.tif").data, fit.sources, atol=0.5
    )


def test_nifti_in_nifti_out(tmp_path):
    truth, affine = (
        dce_series(64),
        np.array([[0, 2, 0, 9], [-1, 0, 0, 4], [0, 0, 3, 1], [0, 0, 0, 1.0]]),
    )
    to_nifti(truth.image.data, affine, seconds=9.0).to_filename(tmp_path / "dce.nii")
    assert demix("unmix", tmp_path / "dce.nii", "--out", tmp_path) == 0
    sources = nib.load(tmp_path / "dce_sources.nii.gz")
    np.testing.assert_array_equal(sources.affine, affine)
    assert np.corrcoef(sources.get_fdata()[..., 0].ravel(), truth.sources[0].ravel())[0, 1] > 0.99
    assert pd.read_csv(tmp_path / "dce_kinetics.csv")["source"].tolist() == ["fast", "slow"]


def test_ica_writes_maps_on_the_scans_grid(study_folder, planted, tmp_path):
    options = ["--formula", "group * age", "--components", 3, "--out", tmp_path]
    assert demix("ica", study_folder / "study.csv", *options) == 0
    for name in ("population", "age_effect", "group_x_age_z", "group_p_fdr"):
        maps = nib.load(tmp_path / f"{name}.nii.gz")
        np.testing.assert_array_equal(maps.affine, nib.load(study_folder / "sub-01.nii.gz").affine)
        assert maps.shape == (24, 24, 2, 3)
    found = (maps.get_fdata() < 0.05).any(axis=3)
    assert found[planted.effect[0] > 0].mean() > 0.8 > 0.02 > found[planted.effect[0] == 0].mean()


def test_ica_options_and_a_fit_that_did_not_converge(study_folder, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("napari_demix.api.group_ica.Model", lambda: Model(max_iterations=1))
    options = ["--contrast", "group[control] - group[patient]", "--permutations", 100]
    options += ["--smoothing", 4, "--high-pass", 0.01, "--out", tmp_path]
    assert demix("ica", study_folder / "study.csv", *options) == 0
    assert "did not converge" in capsys.readouterr().err
    names = "group_z", "group_control_minus_group_patient_z", "group_p_fwe"
    z, reverse, p_fwe = (nib.load(tmp_path / f"{name}.nii.gz").get_fdata() for name in names)
    np.testing.assert_allclose(z, -reverse, atol=1e-5)
    assert p_fwe.min() == pytest.approx(0.01)


def test_errors_are_one_line_and_nothing_is_lost(cells, study_folder, tmp_path, capsys):
    (tmp_path / "cut.tif").write_bytes(cells.read_bytes()[:5000])
    (tmp_path / "cells_mixing.csv").write_text("mine")
    for arguments, message in [
        (["unmix", tmp_path / "none.tif"], "none.tif does not exist"),
        (["unmix", tmp_path / "cut.tif"], "cut.tif"),
        (["unmix", cells], "cells_mixing.csv exists already"),
        (["ica", study_folder / "study.csv", "--formula", "sex"], "'sex', which is no column"),
        (["ica", cells], "cells.tif"),
    ]:
        assert demix(*arguments, "--out", tmp_path) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "cells.tif",
        "cells_mixing.csv",
        "cut.tif",
    ]
    assert (tmp_path / "cells_mixing.csv").read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_the_installed_command_without_a_display(cells, tmp_path):
    def run(*arguments):
        command = [Path(sys.executable).with_name("demix"), *arguments]
        return subprocess.run(
            command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True
        )

    assert run("unmix", cells, "--out", tmp_path).returncode == 0
    for arguments, message in [([], "needs a display"), (["unmix", cells], "--out")]:
        result = run(*arguments)
        (line,) = result.stderr.splitlines()
        assert result.returncode != 0
        assert message in line
