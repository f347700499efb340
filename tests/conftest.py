import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from napari_demix.io.nifti import to_nifti
from napari_demix.simulate import microscopy
from napari_demix.simulate.fmri import slab_study


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """No test touches the user's cache, or is served what another has left."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEMIX_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("DEMIX_CACHE_GB", "0")
        patch.delenv("DEMIX_MEMORY_GB", raising=False)
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real public images."""
    if "DEMIX_DATA" not in os.environ:
        pytest.skip("DEMIX_DATA does not name the folder of real images")
    return Path(os.environ["DEMIX_DATA"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def _read_only(mixture):
    """Any test fails if the code writes to its input."""
    mixture.image.data.flags.writeable = False
    return mixture


@pytest.fixture(scope="session")
def stains():
    return _read_only(microscopy.two_stains(size=192))


@pytest.fixture(scope="session")
def spectral():
    return _read_only(microscopy.lambda_stack(size=192))


@pytest.fixture(scope="session")
def planted():
    """Three networks, of which the first is stronger in patients on one side."""
    study = slab_study()
    effect = np.zeros_like(study.networks)
    effect[0, :, :12] = 0.6 * study.networks[0, :, :12]
    return replace(study, effect=effect, n_subjects=16, n_frames=60)


@pytest.fixture(scope="session")
def study_folder(planted, tmp_path_factory):
    """That study as files, in a flipped orientation, with a table in another order."""
    folder = tmp_path_factory.mktemp("étude 1")
    affine = np.array([[-3, 0, 0, 40], [0, 3, 0, -30], [0, 0, 3, 6], [0, 0, 0, 1.0]])
    table = planted.covariates.assign(path=planted.covariates["subject"] + ".nii.gz")
    for scan, name in zip(planted.scans(), table["path"], strict=True):
        to_nifti(scan.data, affine, seconds=2.0).to_filename(folder / name)
    table[::-1].to_csv(folder / "study.csv", index=False)
    return folder
