"""Tests of covariate effects on the scans' maps."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from napari_demix.group.design import Design
from napari_demix.group.mixed import Estimate, MixedModel
from napari_demix.group.model import members
from napari_demix.progress import Progress, threaded

_LEAST_P = 1e-300


@dataclass(frozen=True)
class Statistics:
    """Arrays of (components, voxels). An F test has no effect and no standard error."""

    effect: np.ndarray | None
    standard_error: np.ndarray | None
    z: np.ndarray
    p: np.ndarray
    p_fdr: np.ndarray


def contrast_statistics(
    maps: np.ndarray, design: Design, contrast: np.ndarray, progress: Progress
) -> Statistics:
    """Test (h, columns) contrasts on (scans, components, voxels) maps, two-sided.

    The runs of one subject and visit are averaged first: they are no independent evidence.
    """
    from scipy.stats import false_discovery_control

    runs = members(design.occasions)
    first = [group[0] for group in runs]
    model = MixedModel(design.matrix[first], design.subjects[first])
    is_joint = len(contrast) > 1
    if is_joint:
        contrast = _uncorrelated(contrast, design.matrix[first])

    def test(component: int) -> tuple[np.ndarray, ...]:
        values = np.stack([maps[group, component].mean(axis=0) for group in runs])
        estimate = model.estimate(values, contrast)
        return _f_test(estimate) if is_joint else _t_test(estimate)

    results = list(threaded(test, range(maps.shape[1]), "Testing", progress))
    z, p, *sizes = (np.stack(part) for part in zip(*results, strict=True))
    effect, standard_error = sizes or (None, None)
    p_fdr = false_discovery_control(p.ravel()).reshape(p.shape)
    return Statistics(effect, standard_error, z, p, p_fdr)


def _uncorrelated(contrast: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Rows that state the same hypothesis and have uncorrelated least-squares estimates."""
    left, singular, _ = np.linalg.svd(contrast @ np.linalg.pinv(design), full_matrices=False)
    kept = singular > 1e-9 * singular[0]
    return (left[:, kept] / singular[kept]).T @ contrast


def _t_test(estimate: Estimate) -> tuple[np.ndarray, ...]:
    effect, error = estimate.effect[0], np.sqrt(estimate.covariance[0, 0])
    t = effect / np.maximum(error, 1e-150)
    tail = np.maximum(special.stdtr(estimate.dof[0], -np.abs(t)), _LEAST_P)
    return -np.sign(t) * special.ndtri(tail), 2 * tail, effect, error


def _f_test(estimate: Estimate) -> tuple[np.ndarray, ...]:
    """Wald's F. Its z has the same two-sided p, and so is never negative."""
    effect, h = estimate.effect.T, len(estimate.effect)
    covariance = estimate.covariance.T + 1e-300 * np.eye(h)
    f = (effect * np.linalg.solve(covariance, effect[..., None])[..., 0]).sum(axis=1) / h
    dof = 1 / (1 / estimate.dof).mean(axis=0)
    p = np.maximum(special.fdtrc(h, dof, np.maximum(f, 0)), _LEAST_P)
    return np.abs(special.ndtri(p / 2)), p
