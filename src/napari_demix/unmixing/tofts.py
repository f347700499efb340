"""Contrast concentration from MR signal, and the Tofts model of its uptake."""

from typing import Any

import numpy as np


def tissue_curve(seconds: np.ndarray, plasma: np.ndarray, ktrans: float, ve: float) -> np.ndarray:
    """C(t) = Ktrans ∫ Cp(u) exp(−Ktrans (t − u) / ve) du, with Ktrans per minute (Tofts 1999).

    The integral is exact for a plasma curve that is linear between its samples.
    """
    steps = np.diff(seconds) / 60 * ktrans / ve
    decay, gained = np.exp(-steps), -np.expm1(-steps)
    inflow = ve * (gained * plasma[:-1] + (1 - gained / steps) * np.diff(plasma))
    curve = [0.0]
    for kept, added in zip(decay.tolist(), inflow.tolist(), strict=True):
        curve.append(kept * curve[-1] + added)
    return np.array(curve)


def fit_tofts(seconds: np.ndarray, plasma: np.ndarray, tissue: np.ndarray) -> tuple[float, float]:
    """Least-squares Ktrans per minute and ve. Given the rate Ktrans/ve, the model is linear."""
    from scipy.optimize import minimize_scalar

    def solve(log_rate: float) -> tuple[float, float]:
        shape = tissue_curve(seconds, plasma, np.exp(log_rate), 1.0)
        ve = float(shape @ tissue / (shape @ shape))
        return float(((tissue - ve * shape) ** 2).sum()), ve

    grid = np.linspace(np.log(1e-3), np.log(1e2), 30)
    best = grid[np.argmin([solve(point)[0] for point in grid])]
    bounds = best - (grid[1] - grid[0]), best + (grid[1] - grid[0])
    log_rate = minimize_scalar(lambda point: solve(point)[0], bounds=bounds, method="bounded").x
    ve = solve(log_rate)[1]
    return float(ve * np.exp(log_rate)), ve


def concentration(
    ratio: Any, t1: float | np.ndarray, tr: float, flip_angle: float, relaxivity: float
) -> Any:
    """mM from the spoiled gradient-echo signal over its pre-contrast value.

    S ∝ (1 − E)/(1 − E cos α) with E = exp(−TR/T1), and 1/T1 rises by ``relaxivity`` per second
    for each mM. T1 and TR are in ms, α in degrees. A signal that no T1 can give becomes NaN.
    """
    cosine = float(np.cos(np.radians(flip_angle)))
    with np.errstate(all="ignore"):
        before = np.exp(-tr / t1)
        level = ratio * ((1 - before) / (1 - before * cosine))
        after = np.where(level < 1, (1 - level) / (1 - level * cosine), np.nan)
        return (np.log(before) - np.log(after)) * (1000 / tr / relaxivity)
