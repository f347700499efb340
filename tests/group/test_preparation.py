from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.image import smooth_img

from napari_demix import InputError, Preparation, group_ica
from napari_demix.api.studies.preparation import PreparedScans
from napari_demix.group.preparation import clean, nuisance_basis
from napari_demix.io.confounds import FMRIPREP
from napari_demix.io.nifti import to_nifti
from napari_demix.io.scans import Scans


def test_the_band_passes_and_the_rest_does_not():
    seconds = 2.0 * np.arange(300)
    waves = np.sin(2 * np.pi * np.outer(seconds, [0.003, 0.04, 0.2]) + 1)
    ((_, kept),) = clean(waves, nuisance_basis(np.ones(300, bool), 2.0, (0.01, 0.1), None))
    np.testing.assert_allclose(kept.std(axis=0) / waves.std(axis=0), [0, 1, 0], atol=0.08)


def test_smoothing_equals_nilearns_away_from_the_edge(rng):
    image = nib.Nifti1Image(rng.normal(100, 5, (15, 15, 15, 4)), np.diag([2, 3, 4, 1]))
    found = PreparedScans(Scans([image]), Preparation(smoothing=5)).sources(lambda: None)[0].read()
    inner = np.s_[5:-5, 5:-5, 5:-5]
    np.testing.assert_allclose(found[inner], smooth_img(image, 5).get_fdata()[inner], rtol=1e-5)
    assert found[0].mean() == pytest.approx(100, abs=1)


def test_fmriprep_confounds_and_censoring_remove_what_motion_added(planted, tmp_path, rng):
    truth = replace(planted, effect=0, n_subjects=4, n_frames=120)
    for k, scan in enumerate(truth.scans()):
        table = pd.DataFrame(rng.normal(size=(120, 15)), columns=[*FMRIPREP, "unused"])
        table["framewise_displacement"] = np.where(np.arange(120) == 50, 2, 0.1)
        table["non_steady_state_outlier00"] = np.eye(120, dtype=int)[0]
        data = scan.data + 150 * truth.networks[0, ..., None] * table["trans_x"].to_numpy()
        data[..., [0, 50]] *= rng.uniform(0.5, 2, (24, 24, 2, 2))
        table.loc[0, ["framewise_displacement", "rot_z_derivative1"]] = np.nan
        name = tmp_path / f"sub-{k}_task-rest"
        table.to_csv(f"{name}_desc-confounds_timeseries.tsv", sep="\t", na_rep="n/a", index=False)
        to_nifti(data, np.eye(4)).to_filename(f"{name}_space-MNI_res-2_desc-preproc_bold.nii")
    study = group_ica(tmp_path, preparation=Preparation(confounds="fmriprep", max_motion=0.5))
    assert np.flatnonzero(np.isnan(study.time_courses(2)).any(axis=1)).tolist() == [0, 50]
    np.testing.assert_allclose(study.amplitudes.mean(axis=0), 1, atol=0.1)

    by_hand = Preparation(censored=[[0, 50]] * 4)
    assert group_ica(tmp_path, preparation=by_hand, n_components=3).amplitudes.max() > 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"high_pass": 0.01}, "needs the frame time"),
        ({"high_pass": 0.1, "low_pass": 0.01}, "below low_pass"),
        ({"smoothing": 6}, "no voxel size"),
        ({"confounds": "fmriprep"}, "has no .*confounds_timeseries.tsv"),
        ({"confounds": [np.ones((9, 2))] * 2}, "60 frames, but its confounds have 9"),
        ({"confounds": [np.ones((60, 2))]}, "1 entries for 2 scans"),
        ({"censored": [[], [60]]}, "scan 2 do not fit"),
        ({"censored": [range(58), []]}, "scan 1 has too few frames"),
    ],
)
def test_bad_settings_name_the_cause(planted, settings, message):
    with pytest.raises(InputError, match=message):
        group_ica([planted.scan(k).data for k in range(2)], preparation=Preparation(**settings))
