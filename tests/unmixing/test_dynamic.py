import numpy as np
import pytest
from scipy.integrate import solve_ivp

from napari_demix import Dynamic, Image, InputError, unmix
from napari_demix.simulate import dce
from napari_demix.unmixing import tofts
from napari_demix.unmixing.metrics import match_spectra


@pytest.mark.parametrize(("n_frames", "seed"), [(24, 0), (40, 1), (320, 2)])
def test_fast_and_slow_perfusion(n_frames, seed):
    truth = dce.dce_series(96, n_frames, seed=seed)
    fit = unmix(truth.image)
    assert fit.dynamic.baseline == pytest.approx(n_frames // 8, abs=n_frames // 200)
    order, angles = match_spectra(truth.mixing, fit.mixing)
    assert (fit.names, order.tolist()) == (("fast", "slow"), [0, 1])
    assert angles.max() < 1.5
    assert np.corrcoef(fit.sources.ravel(), truth.sources.ravel())[0, 1] > 0.98
    fast, slow = fit.kinetics.itertuples()
    start = truth.image.times[fit.dynamic.baseline - 1]
    assert fast.time_to_peak == pytest.approx(
        truth.image.times[truth.mixing[:, 0].argmax()] - start, abs=3
    )
    assert (fast.wash_in > 5 * slow.wash_in, fast.wash_out > 5 * slow.wash_out) == (True, True)
    assert "ktrans" not in fit.kinetics
    np.testing.assert_allclose(fit.apply(truth.image.data + 50), fit.sources, atol=0.5)


def test_each_heart_chamber_gets_its_own_source():
    truth = dce.first_pass()
    fit = unmix(truth.image)
    assert fit.n_sources == 3
    for chamber in range(2):
        signal = fit.sources[:, truth.sources.argmax(axis=0) == chamber].sum(axis=1)
        assert signal[chamber] > 0.7 * signal.sum()


def test_tissue_curve_solves_the_differential_equation():
    seconds = np.cumsum(np.linspace(0.5, 6, 60))
    plasma = dce.bolus(seconds, 10)

    def uptake(t, tissue):
        return 0.3 / 60 * (np.interp(t, seconds, plasma) - tissue / 0.2)

    expected = solve_ivp(uptake, seconds[[0, -1]], [0], t_eval=seconds, max_step=0.1).y[0]
    np.testing.assert_allclose(tofts.tissue_curve(seconds, plasma, 0.3, 0.2), expected, atol=1e-3)


def spoiled_gradient_echo(millimolar, t1):
    decay = np.exp(-5 * (1 / t1 + 4.5e-3 * millimolar))
    return 1e4 * np.sin(np.radians(25)) * (1 - decay) / (1 - decay * np.cos(np.radians(25)))


@pytest.fixture(scope="module")
def phantom():
    """Stripes of blood and of two tissues."""
    seconds = 2.0 * np.arange(120)
    plasma = dce.bolus(seconds, 20)
    curves = [
        0.55 * plasma,
        *(tofts.tissue_curve(seconds, plasma, *k) for k in [(0.4, 0.2), (0.1, 0.5)]),
    ]
    signal = spoiled_gradient_echo(np.stack(curves, axis=1), np.array([1440, 900, 900]))
    data = np.repeat(signal, 16, axis=1)[..., None] + np.random.default_rng(0).normal(
        0, 2, (120, 48, 32)
    )
    return Image(data, "TYX", (2, 1, 1), ("s", None, None)), plasma


@pytest.mark.parametrize("kind", ["values", "file", "region", "source"])
def test_tofts_values_with_each_kind_of_arterial_input(phantom, tmp_path, kind):
    image, plasma = phantom
    np.savetxt(
        tmp_path / "aif.csv", np.c_[image.times, plasma], delimiter=",", header="s,mM", comments=""
    )
    given = {
        "values": plasma,
        "file": tmp_path / "aif.csv",
        "region": np.indices((48, 32))[0] < 16,
        "source": 0,
    }
    fit = unmix(image, dynamic=Dynamic(t1=900, tr=5, flip_angle=25, arterial_input=given[kind]))
    np.testing.assert_allclose(
        fit.kinetics[["ktrans", "ve"]][1:], [[0.4, 0.2], [0.1, 0.5]], rtol=0.03
    )


def test_settings_that_cannot_be_right_are_refused(phantom):
    image, plasma = phantom
    with pytest.raises(InputError, match="need all of T1, TR"):
        Dynamic(arterial_input=plasma)
    with pytest.raises(InputError, match=r"tr is 0\.005.*in ms"):
        Dynamic(t1=900, tr=0.005, flip_angle=25)
    settings = {"t1": 900, "tr": 5, "flip_angle": 25}
    with pytest.raises(InputError, match="needs frame times"):
        unmix(image.data, channel_axis=0, dynamic=Dynamic(arterial_input=plasma, **settings))
    with pytest.raises(InputError, match="needs 120 finite values"):
        unmix(image, dynamic=Dynamic(arterial_input=plasma[1:], **settings))
