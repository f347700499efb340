"""A linear mixed model for every voxel at once: y = Xβ + Zb + ε, by REML.

Each voxel has its own ν² = λω² and ω², because subjects differ more inside networks than
outside. In the eigenbasis of ZZᵀ within the residual space of X, the residuals r are independent
with variances ω²(1 + λd). Every quantity is then a matrix product over voxels, with no solve.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from napari_demix.errors import InputError

_RATIOS = np.concatenate([[0.0], np.geomspace(1e-2, 1e5, 48)])
_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Estimate:
    """Of h contrasts at each voxel."""

    effect: np.ndarray
    """(h, voxels)"""
    covariance: np.ndarray
    """(h, h, voxels)"""
    dof: np.ndarray
    """(h, voxels) Satterthwaite's degrees of freedom."""


class MixedModel:
    """The part of the model that all voxels share."""

    def __init__(self, design: np.ndarray, subjects: np.ndarray) -> None:
        self._together = (subjects[:, None] == subjects).astype(float)
        self._design, self._ols = design, np.linalg.pinv(design)
        residual_space = null_space(design.T)
        loads, vectors = np.linalg.eigh(residual_space.T @ self._together @ residual_space)
        self._loads, self._basis = np.maximum(loads, 0)[:, None], residual_space @ vectors
        if len(loads) == 0 or loads[-1] < 1e-8:
            raise InputError("The model has as many coefficients as there are subjects to test.")
        # With one scan per subject, all loads are equal and the model is ordinary least squares.
        self._is_mixed = np.ptp(loads) > 1e-8

    def estimate(self, values: np.ndarray, contrast: np.ndarray) -> Estimate:
        """Estimate (h, columns) contrasts from (scans, voxels) values."""
        size = max(_VALUES_AT_ONCE // len(values), 256)
        weights = contrast @ self._ols
        shared = weights @ self._together
        given = weights, shared @ self._basis, (shared @ weights.T)[..., None]
        parts = [
            vars(self._estimate(values[:, first : first + size].astype(float), *given)).values()
            for first in range(0, max(values.shape[1], 1), size)
        ]
        return Estimate(*(np.concatenate(one, axis=-1) for one in zip(*parts, strict=True)))

    def _estimate(
        self, values: np.ndarray, weights: np.ndarray, links: np.ndarray, shared: np.ndarray
    ) -> Estimate:
        n_free = len(self._loads)
        effect, plain = weights @ values, (weights @ weights.T)[..., None]
        if not self._is_mixed:
            values -= self._design @ (self._ols @ values)
            variance = np.einsum("uv,uv->v", values, values) / n_free
            return Estimate(effect, plain * variance, np.full_like(effect, n_free))

        residuals = self._basis.T @ values
        squares = residuals * residuals
        ratio = self._ratio(squares)
        loads = self._loads
        precision = 1 / (1 + ratio * loads)
        scan_variance = (squares * precision).mean(axis=0)
        effect -= ratio * (links @ (residuals * precision))
        recovered = (links[:, None] * links) @ precision
        unit_covariance = plain + ratio * shared - ratio**2 * recovered

        # Satterthwaite: the variance's gradient in (ω², ν²), against their REML information.
        sharp = precision * precision
        by_scan = _diagonal(plain) + ratio**2 * (links**2 @ sharp)
        by_subject = _diagonal(shared) - ratio * (links**2 @ (precision + sharp))
        scans, cross, subjects = (loads.T ** np.arange(3)[:, None]) @ sharp
        doubt = subjects * by_scan**2 - 2 * cross * by_scan * by_subject + scans * by_subject**2
        dof = _diagonal(unit_covariance) ** 2 * (scans * subjects - cross**2) / doubt
        return Estimate(effect, unit_covariance * scan_variance, np.clip(dof, 1, n_free))

    def _ratio(self, squares: np.ndarray) -> np.ndarray:
        """λ = ν²/ω² at the REML optimum: the best of a grid, refined by Fisher scoring."""
        loads, squares = self._loads, squares + 1e-300
        inflation = 1 + _RATIOS * loads
        deviance = len(squares) * np.log((1 / inflation).T @ squares)
        best = (deviance + np.log(inflation).sum(axis=0)[:, None]).argmin(axis=0)
        ratio = _RATIOS[best]
        low, high = (
            _RATIOS[np.maximum(best - 1, 0)],
            _RATIOS[np.minimum(best + 1, len(_RATIOS) - 1)],
        )
        for _ in range(3):
            precision = 1 / (1 + ratio * loads)
            slopes, scaled = loads * precision, squares * precision
            score = (slopes * scaled).sum(axis=0) / scaled.sum(axis=0) - slopes.mean(axis=0)
            ratio = np.clip(ratio + score / slopes.var(axis=0), low, high)
        return ratio


def _diagonal(stack: np.ndarray) -> np.ndarray:
    return np.einsum("hhv->hv", stack)
