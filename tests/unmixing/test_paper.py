"""The claims of the nLCA paper."""

import dask.array
import numpy as np
import pytest

from napari_demix import InputError, unmix
from napari_demix.unmixing import closed_form, metrics


def grounded(rng, n=2):
    """Correlated sources, each of which vanishes somewhere."""
    sources = rng.gamma(2, 1, (n, 48, 48)) + rng.gamma(2, 1, (48, 48))
    for k in range(n):
        sources[k, 8 * k : 8 * k + 8] = 0
    return sources * rng.uniform(0.1, 100, (n, 1, 1))


@pytest.mark.parametrize("method", ["direct", "indirect"])
@pytest.mark.parametrize("seed", range(20))
def test_closed_forms_are_exact(method, seed):
    rng = np.random.default_rng(seed)
    sources, mixing = grounded(rng), rng.random((2, 2)) * rng.uniform(0.1, 10, (2, 1))
    if seed % 4 == 0:
        mixing[0, 1] = 0  # so that x₂/x₁ is infinite on one edge
    fit = unmix(np.tensordot(mixing, sources, 1), method=method)
    assert metrics.error_index(fit.demixing, mixing) < 1e-6
    order, _ = metrics.match_spectra(mixing, fit.mixing)
    expected = sources * mixing.sum(axis=0)[:, None, None]
    np.testing.assert_allclose(fit.sources[order], expected, atol=1e-8 * expected.max())


@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_the_default_is_exact_without_noise_too(n, seed):
    rng = np.random.default_rng(seed)
    mixing = 0.5 * rng.random((n, n)) + np.eye(n)
    fit = unmix(np.tensordot(mixing, grounded(rng, n), 1), n)
    assert metrics.match_spectra(mixing, fit.mixing)[1].max() < 0.01


def test_remark_2_makes_both_methods_equal_the_printed_equations(rng):
    image = np.tensordot(rng.random((2, 2)), grounded(rng), 1)
    angles, sums = closed_form.extreme_angles(image, None)
    ratios = (image[1] / sums[1]) / (image[0] / sums[0])
    high, low = ratios.max(), ratios.min()
    demixing = closed_form.direct_demixing(angles)
    np.testing.assert_allclose(demixing, [[-r / (1 - r), 1 / (1 - r)] for r in (high, low)])
    a11 = (1 - low) / (high - low)
    mixing = closed_form.indirect_mixing(angles)
    np.testing.assert_allclose(mixing, [[a11, 1 - a11], [a11 * high, 1 - a11 * high]])
    assert metrics.error_index(demixing, mixing) < 1e-9


def test_theorem_1_mixing_never_lowers_the_correlation(rng):
    for _ in range(500):
        sources = rng.random((2, 20)) ** rng.uniform(0.2, 6) * (rng.random((2, 20)) < 0.8)
        mixed = rng.random((2, 2)) ** 3 @ sources
        assert metrics.correlation(mixed)[0, 1] >= metrics.correlation(sources)[0, 1] - 1e-12
        assert metrics.angle(mixed)[0, 1] <= metrics.angle(sources)[0, 1] + 1e-5


def test_metrics_by_hand():
    assert metrics.angle(np.array([[1, 0], [1, 1]]))[0, 1] == pytest.approx(45)
    assert metrics.error_index(np.eye(2), np.array([[1, 0.5], [0.25, 2]])) == pytest.approx(1.125)


def test_closed_form_on_lazy_masked_and_nan_input(rng):
    mixing = np.array([[1, 0.3], [0.4, 1]])
    image, mask = np.tensordot(mixing, grounded(rng), 1), np.ones((48, 48), bool)
    image[0, -1], image[:, -2], mask[-2] = np.nan, [[9], [0]], False
    fit = unmix(dask.array.from_array(image, 16), mask=mask, method="direct")
    assert metrics.error_index(fit.demixing, mixing) < 1e-6
    with pytest.raises(InputError, match="two channels of one image only"):
        unmix(grounded(rng, 3), method="direct")


@pytest.mark.parametrize(("method", "limit"), [("fastica", 3), ("nica", 3), ("nmf", 12)])
def test_comparison_methods_separate_what_they_are_made_for(rng, method, limit):
    sources = rng.exponential(100, (2, 96, 96)) * (rng.random((2, 96, 96)) < 0.5)
    mixing = np.array([[1, 0.3], [0.4, 1], [0.1, 0.5]])
    fit = unmix(np.tensordot(mixing, sources, 1), 2, method=method)
    assert metrics.match_spectra(mixing, fit.mixing)[1].max() < limit
    assert fit.sources.min() >= 0
