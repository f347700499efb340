"""The EM that aligns all scans to the population's maps.

Level 1 says that a scan's reduced data are A_k S_k plus noise, with a tall orthonormal A_k, so
its maps are u_k = A_kᵀ Z_k. By default covariates stay out of the alignment: a scan that is
fitted toward an effect would then be tested for it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import expm

from napari_demix.group import model
from napari_demix.group.design import Design
from napari_demix.group.model import Parameters, Posterior, Summary
from napari_demix.group.reduction import Reduction
from napari_demix.group.settings import Model
from napari_demix.group.start import polar
from napari_demix.progress import Progress, threaded


@dataclass(frozen=True)
class Alignment:
    """Each scan's (kept, components) matrix A_k, the mean of their maps, and how the EM went."""

    matrices: list[np.ndarray]
    population: np.ndarray
    trace: np.ndarray
    """The log-likelihood per scan, voxel and component, after each iteration."""
    converged: bool


def align(
    scans: Sequence[Reduction],
    design: Design,
    start: np.ndarray,
    settings: Model,
    progress: Progress,
    on_trace: Callable[[np.ndarray], None] | None = None,
) -> Alignment:
    """Maximise the likelihood over every A_k and the parameters of level 2.

    ``on_trace`` gets the trace so far after each iteration.
    """
    maps = np.empty((len(scans), *start.shape), np.float32)
    matrices = [np.empty(0)] * len(scans)

    def aim(k: int, target: np.ndarray) -> None:
        matrices[k] = polar((scans[k].basis @ target.T).astype(float))
        np.matmul(matrices[k].T.astype(np.float32), scans[k].basis, out=maps[k])

    def summarised() -> tuple[np.ndarray, Summary]:
        rest = without_effects(maps, design.matrix) if settings.align_with_covariates else maps
        return rest, model.summarise(rest, design.subjects)

    def each(work: Callable[[Any], None], items: Sequence[Any]) -> None:
        list(threaded(work, items, "Fitting the model", lambda stage, _: progress(stage, done)))

    def aim_subject(group: np.ndarray) -> None:
        shared, variance = _shared(rest, group, turn, population, parameters)
        for k in group:
            target = shared if rest is maps else shared + turn @ (maps[k] - rest[k])
            aim(k, target / variance)

    done, change = 0.0, np.inf
    each(lambda k: aim(k, start), range(len(scans)))
    rest, summary = summarised()
    parameters = model.initial_parameters(summary, settings)
    posterior = model.e_step(summary, parameters)
    trace = [posterior.log_likelihood / maps.size]
    while change >= settings.tolerance and len(trace) <= settings.max_iterations:
        parameters, posterior = model.improve(summary, parameters, posterior)
        rotation, posterior = _turn_together(summary, parameters, posterior)
        turn, population = rotation.astype(np.float32), posterior.mean.astype(np.float32)
        each(aim_subject, model.members(design.subjects))
        rest, summary = summarised()
        posterior = model.e_step(summary, parameters)
        trace.append(posterior.log_likelihood / maps.size)
        if on_trace:
            on_trace(np.array(trace))
        change = abs(trace[-1] - trace[-2])
        done = float(np.clip(np.log(change + 1e-30) / np.log(settings.tolerance + 1e-30), done, 1))
    return Alignment(matrices, maps.mean(axis=0), np.array(trace), change < settings.tolerance)


def without_effects(maps: np.ndarray, design: np.ndarray) -> np.ndarray:
    """(scans, components, voxels) maps less their least-squares covariate effects."""
    hat = design @ np.linalg.pinv(design) - 1 / len(design)
    return maps - np.tensordot(hat.astype(maps.dtype), maps, 1)


def _shared(
    maps: np.ndarray,
    group: np.ndarray,
    rotation: np.ndarray,
    population: np.ndarray,
    parameters: Parameters,
) -> tuple[np.ndarray, np.ndarray]:
    """What one subject's scans share with other scans, E[s₀ + b], and the variance about it.

    The textbook EM aims at E[S_k], which is mostly the scan's own map, and so crawls. Here ε, and
    the b of a subject with one scan, are integrated out instead of being imputed.
    """
    nu, omega = parameters.subject_variance[:, None], parameters.scan_variance[:, None]
    if len(group) == 1:
        return population, (nu + omega).astype(np.float32)
    own = rotation @ maps[group].mean(axis=0)
    share = (nu / (nu + omega / len(group))).astype(np.float32)
    return population + share * (own - population), omega.astype(np.float32)


def _turn_together(
    summary: Summary, parameters: Parameters, posterior: Posterior
) -> tuple[np.ndarray, Posterior]:
    """A Newton step on the rotation that all scans share, which plain EM barely moves."""
    tau = model.mean_variances(parameters, summary.sizes)
    omega, kappa = parameters.scan_variance[:, None], posterior.uncertainty[:, None]
    # pull[i, j] = −Σ ∂ℓ/∂u_i · u_j, and bend[i, j] the curvature of ℓ when u_j is added to u_i.
    pull = summary.within / omega
    bend = np.diag(summary.within) / omega
    for count, mean, between, variance in zip(
        summary.counts, summary.means, summary.between, tau[..., None], strict=True
    ):
        pull = pull + (between + count * (mean - posterior.mean) @ mean.T) / variance
        bend = bend + np.diag(between) / variance
    sharpness = np.maximum(1 - posterior.variance / kappa, 0) / kappa
    bend = bend + sharpness @ (posterior.estimate**2).T - np.diag(pull)[:, None]
    step = (pull.T - pull) / np.maximum(bend + bend.T, 0.05 * summary.means.shape[2])
    for length in (1, 1 / 4, 1 / 16):
        rotation = expm(length * step)
        turned = model.e_step(summary.rotated(rotation), parameters)
        if turned.log_likelihood > posterior.log_likelihood:
            return rotation, turned
    return np.eye(len(step)), posterior


def fit_level_two(
    maps: np.ndarray, subjects: np.ndarray, settings: Model, progress: Progress
) -> tuple[Parameters, Posterior]:
    """Fit level 2 alone to (scans, components, voxels) maps, in whatever units they have."""
    summary = model.summarise(maps, subjects)
    parameters = model.initial_parameters(summary, settings)
    posterior = model.e_step(summary, parameters)
    for iteration in range(settings.max_iterations):
        progress("Estimating population maps", iteration / settings.max_iterations)
        previous = posterior.log_likelihood
        parameters, posterior = model.improve(summary, parameters, posterior)
        if abs(posterior.log_likelihood - previous) < settings.tolerance * maps.size:
            break
    return parameters, posterior
