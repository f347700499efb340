"""The EM that aligns all scans to the population's maps.

Level 1 says that a scan's reduced data are A_k S_k plus noise, with a tall orthonormal A_k, so
its maps are u_k = A_kᵀ Z_k. Covariates stay out of the alignment: a scan that is fitted toward
an effect would then be tested for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

from napari_demix.group import model
from napari_demix.group.model import Parameters, Posterior, Summary
from napari_demix.group.reduction import Reduction
from napari_demix.group.start import polar
from napari_demix.progress import Progress

TOLERANCE = 1e-5
"""The gain in log-likelihood, per scan, voxel and component, below which the EM has converged."""
MAX_ITERATIONS = 500


@dataclass(frozen=True)
class Alignment:
    """Each scan's (kept, components) matrix A_k, and how the EM went."""

    matrices: list[np.ndarray]
    trace: np.ndarray
    """The log-likelihood per scan, voxel and component, after each iteration."""
    converged: bool


def align(
    scans: Sequence[Reduction], subjects: np.ndarray, start: np.ndarray, progress: Progress
) -> Alignment:
    """Maximise the likelihood over every A_k and the parameters of level 2."""
    maps = np.empty((len(scans), *start.shape), np.float32)
    matrices = [np.empty(0)] * len(scans)

    def aim(k: int, target: np.ndarray) -> None:
        matrices[k] = polar((scans[k].basis @ target.T).astype(float))
        np.matmul(matrices[k].T.astype(np.float32), scans[k].basis, out=maps[k])

    for k in range(len(scans)):
        aim(k, start)
    summary = model.summarise(maps, subjects)
    parameters = model.initial_parameters(summary)
    posterior = model.e_step(summary, parameters)
    trace = [posterior.log_likelihood / maps.size]
    done = 0.0
    while done < 1 and len(trace) <= MAX_ITERATIONS:
        parameters, posterior = model.improve(summary, parameters, posterior)
        rotation, posterior = _turn_together(summary, parameters, posterior)
        population = posterior.mean.astype(np.float32)
        for group in model.members(subjects):
            progress("Fitting the model", done)
            target = _shared(maps, group, rotation, population, parameters)
            for k in group:
                aim(k, target)
        summary = model.summarise(maps, subjects)
        posterior = model.e_step(summary, parameters)
        trace.append(posterior.log_likelihood / maps.size)
        gain = max(trace[-1] - trace[-2], TOLERANCE)
        done = max(done, float(np.log(gain) / np.log(TOLERANCE)), len(trace) / (MAX_ITERATIONS + 2))
    return Alignment(matrices, np.array(trace), done >= 1)


def _shared(
    maps: np.ndarray,
    group: np.ndarray,
    rotation: np.ndarray,
    population: np.ndarray,
    parameters: Parameters,
) -> np.ndarray:
    """What one subject's scans share with other scans, E[s₀ + b], times its precision.

    The textbook EM aims at E[S_k], which is mostly the scan's own map, and so crawls. Here ε, and
    the b of a subject with one scan, are integrated out instead of being imputed.
    """
    nu, omega = parameters.subject_variance[:, None], parameters.scan_variance[:, None]
    if len(group) == 1:
        return population / (nu + omega).astype(np.float32)
    own = rotation.astype(np.float32) @ maps[group].mean(axis=0)
    share = (nu / (nu + omega / len(group))).astype(np.float32)
    return (population + share * (own - population)) / omega.astype(np.float32)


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


def population_posterior(maps: np.ndarray, subjects: np.ndarray, progress: Progress) -> Posterior:
    """Fit level 2 alone to (scans, components, voxels) maps, in whatever units they have."""
    summary = model.summarise(maps, subjects)
    parameters = model.initial_parameters(summary)
    posterior = model.e_step(summary, parameters)
    for iteration in range(MAX_ITERATIONS):
        progress("Estimating population maps", iteration / MAX_ITERATIONS)
        previous = posterior.log_likelihood
        parameters, posterior = model.improve(summary, parameters, posterior)
        if posterior.log_likelihood - previous < TOLERANCE * maps.size:
            break
    return posterior
