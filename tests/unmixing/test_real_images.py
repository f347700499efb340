import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from skimage.io import imread

from napari_demix import Dynamic, read_image, unmix
from napari_demix.unmixing.metrics import error_index, match_spectra


def test_bleed_through(data):
    fit = unmix([data / "bleed/LMNB1.tiff", data / "bleed/GFAP.tiff"], warn=False)
    assert 0.62 < fit.mixing[1, 0] / fit.mixing[0, 0] < 0.80
    np.testing.assert_allclose(fit.offset, [130, 215], atol=15)
    assert fit.saturated.mean() == pytest.approx(0.02, abs=0.005)
    rings = fit.sources[0] > np.percentile(fit.sources[0], 97)
    assert (fit.sources[1][rings] == 0).mean() < 0.01  # no dark holes


@pytest.mark.parametrize(
    "dyes", [("AF546", "AF555"), ("AF488", "AF514", "AF532", "AF594", "AF700")]
)
def test_sums_of_real_dyes(data, dyes):
    truth = pd.read_csv(data / "ecoli/spectra.csv")[list(dyes)].to_numpy()
    controls = {dye: data / f"ecoli/{dye}.tif" for dye in dyes}
    image = sum(read_image(path).data.astype(int) for path in controls.values())
    for fit in (unmix(image, warn=False), unmix(image, known=controls)):
        assert fit.n_sources == len(dyes)
        assert match_spectra(truth, fit.mixing)[1].mean() < 1.2


def test_five_dyes_in_live_cells(data):
    image, path = read_image(data / "cells5/mixture.lsm"), data / "cells5/control_spectra.csv"
    truth = pd.read_csv(path, index_col="nm")
    with pytest.warns(UserWarning, match="Poorly determined"):
        blind = unmix(image, 5)
    order, angles = match_spectra(truth.to_numpy(), blind.mixing)
    is_lysosome = truth.columns == "lyso"
    assert angles[~is_lysosome].mean() < 10
    assert blind.determined[order].sum() >= 3
    assert not blind.determined[order][is_lysosome].any()
    assert blind.uncertainty[order].argmax() == is_lysosome.argmax()

    fit = unmix(image, known=path)
    assert fit.names == tuple(truth.columns)
    maps = ndimage.gaussian_filter(fit.sources, (0, 1, 1)).reshape(5, -1)
    assert np.triu(np.corrcoef(maps), 1).max() < 0.6


def test_three_stains_in_twelve_detectors(data):
    fit = unmix(sorted((data / "leica3").glob("*_ch*.tif")), warn=False)
    assert fit.n_sources == 3
    # One nucleus, one bundle of tubulin and one ruffle of actin, read off the published overlay.
    places = [np.s_[180:196, 295:320], np.s_[205:215, 110:170], np.s_[118:128, 428:438]]
    scaled = fit.sources / np.percentile(fit.sources, 99.5, axis=(1, 2), keepdims=True)
    assert sorted(scaled[:, *place].mean(axis=(1, 2)).argmax() for place in places) == [0, 1, 2]


def test_faces_that_are_black_somewhere(data, rng):
    faces = [imread(path).astype(float) for path in sorted((data / "faces").glob("*.pgm"))]
    faces = [np.maximum(face - np.percentile(face, 5), 0) for face in faces]
    errors = []
    for pair in itertools.combinations(faces, 2):
        mixing = rng.random((2, 2))
        fit = unmix(np.tensordot(mixing, pair, 1), 2, warn=False)
        errors.append(error_index(fit.demixing, mixing / mixing.sum(axis=0)))
    assert np.mean(errors) < 0.082


@pytest.mark.parametrize("n_sources", [None, 2, 3])
def test_tumour(data, n_sources):
    x, y = np.indices((192, 192))
    distance = np.hypot(x - 98, y - 110)
    fit = unmix(data / "dce/tumour.nii.gz", n_sources, mask=distance < 28, warn=False)
    assert fit.dynamic.baseline == 4
    maps = fit.sources[..., 0]
    lesion, around = (
        maps[:, distance < 12].mean(axis=1),
        maps[:, abs(distance - 24) < 4].mean(axis=1),
    )
    assert lesion.max() > 4 * around[lesion.argmax()]


@pytest.mark.parametrize(("column", "row"), [(0, 0), (3, 2), (2, 3), (4, 5), (4, 0), (0, 5)])
def test_qiba_phantom(data, column, row):
    ve, ktrans = [0.01, 0.05, 0.1, 0.2, 0.5][column], [0.01, 0.02, 0.05, 0.1, 0.2, 0.35][row]
    x, y = np.indices((50, 80)) // 10
    series = Dynamic(times=0.5, t1=1000, tr=5, flip_angle=30, arterial_input=y == 7)
    patch = (x == column) & (y == row + 1)
    fit = unmix(data / "dce/qiba_tofts_v6.nii.gz", channel_axis=2, mask=patch, dynamic=series)
    assert fit.kinetics[["ktrans", "ve"]].to_numpy().ravel() == pytest.approx(
        [ktrans, ve], rel=0.05
    )
