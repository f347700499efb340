import nibabel as nib
import numpy as np
import pandas as pd

from napari_demix import read_image, unmix
from napari_demix.io.nifti import to_nifti
from napari_demix.simulate.dce import dce_series


def test_unmix_writes_sources_and_matrix_that_can_be_reused(demix, cells, stains, tmp_path):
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


def test_nifti_in_nifti_out(demix, tmp_path):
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
