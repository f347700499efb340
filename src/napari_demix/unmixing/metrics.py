"""The measures of the nLCA paper (Wang, Wang, Chan and Chi), and the error of a spectrum."""

import numpy as np


def correlation(signals: np.ndarray) -> np.ndarray:
    """Equation 8 for each pair of (signals, ...): ρ = aᵀb / (‖a‖ ‖b‖), with no centring.

    >>> correlation(np.array([[1, 0, 1], [1, 1, 0]])).round(2).tolist()
    [[1.0, 0.5], [0.5, 1.0]]
    """
    flat = np.asarray(signals, float).reshape(len(signals), -1 if len(signals) else 0)
    products = flat @ flat.T
    norms = np.sqrt(np.maximum(np.diag(products), np.finfo(float).tiny))
    return np.clip(products / norms / norms[:, None], -1, 1)


def angle(signals: np.ndarray) -> np.ndarray:
    """Equation 9 for each pair of (signals, ...): θ = arccos ρ, in degrees."""
    return np.degrees(np.arccos(correlation(signals)))


def error_index(demixing: np.ndarray, mixing: np.ndarray) -> float:
    """E1 of equation 19: zero when ``demixing @ mixing`` only reorders and scales the sources.

    >>> error_index(np.eye(2), np.array([[0.0, 2.0], [3.0, 0.0]]))
    0.0
    """
    product = np.abs(demixing @ mixing)
    return float(sum((product.sum(axis) / product.max(axis) - 1).sum() for axis in (0, 1)))


def match_spectra(true: np.ndarray, estimated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each true column, the estimated column that fits it best and their angle in degrees."""
    from scipy.optimize import linear_sum_assignment

    n = true.shape[1]
    angles = angle(np.hstack([true, estimated]).T)[:n, n:]
    rows, columns = linear_sum_assignment(angles)
    return columns, angles[rows, columns]
