"""The EM that aligns all scans to the population's maps.

Level 1 says that a scan's reduced data are A_k S_k plus noise, with a tall orthonormal A_k, so
its maps are u_k = A_kᵀ Z_k. By default covariates stay out of the alignment: a scan that is
fitted toward an effect would then be tested for it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import expm

from napari_demix.group import model
from napari_demix.group.design import Design
from napari_demix.group.model import Parameters, Posterior
from napari_demix.group.passes import Bases, Group, Held
from napari_demix.group.settings import Model
from napari_demix.group.start import polar
from napari_demix.group.summary import Summary, Sums, members
from napari_demix.progress import Progress


@dataclass(frozen=True)
class Alignment:
    """Each scan's (kept, components) matrix A_k, the mean of their maps, and how the EM went."""

    matrices: list[np.ndarray]
    population: np.ndarray
    trace: np.ndarray
    """The log-likelihood per scan, voxel and component, after each iteration."""
    converged: bool


@dataclass(frozen=True)
class _Target:
    """What an iteration tells all scans. Each comes with its A_k and its row of the design."""

    population: np.ndarray
    parameters: Parameters | None = None
    turn: np.ndarray | None = None
    """The rotation that all maps have had since the last iteration."""
    effects: np.ndarray | None = None
    """(columns, components, voxels), if scans are aligned with their covariates."""

    def aim(self, subject: Group) -> list[np.ndarray]:
        """The new A_k of one subject's scans."""
        shared, variance = self._shared(subject)
        matrices = []
        for basis, (_, row) in subject:
            target = shared
            if self.effects is not None:
                target = shared + self.turn @ np.tensordot(row, self.effects, 1)
            matrices.append(polar(np.asarray(basis) @ target.T / variance))
        return matrices

    def sums(self, subject: Group) -> Sums:
        return Sums.of((self._rest(basis, *own) for basis, own in subject), self.population)

    def aim_and_sum(self, subject: Group) -> tuple[list[np.ndarray], Sums]:
        """In one visit to the scans' data."""
        pairs = list(zip(subject, self.aim(subject), strict=True))
        aimed = [(basis, (matrix, row)) for (basis, (_, row)), matrix in pairs]
        return [matrix for _, matrix in pairs], self.sums(aimed)

    def _rest(self, basis: Held, matrix: np.ndarray, row: np.ndarray) -> np.ndarray:
        maps = matrix.T.astype(np.float32) @ np.asarray(basis)
        return maps if self.effects is None else maps - np.tensordot(row, self.effects, 1)

    def _shared(self, subject: Group) -> tuple[np.ndarray, np.ndarray]:
        """What one subject's scans share with other scans, E[s₀ + b], and the variance about it.

        The textbook EM aims at E[S_k], which is mostly the scan's own map, and so crawls. Here ε,
        and the b of a subject with one scan, are integrated out instead of being imputed.
        """
        if self.parameters is None or self.turn is None:
            return self.population, np.ones(1)
        nu, omega = self.parameters.subject_variance, self.parameters.scan_variance
        if (n := len(subject)) == 1:
            return self.population, nu + omega
        own = self.turn / n @ sum(self._rest(basis, *own) for basis, own in subject)
        share = (nu / (nu + omega / n)).astype(np.float32)[:, None]
        return self.population + share * (own - self.population), omega


def _part_of_effects(scans: Group) -> np.ndarray:
    ((basis, (matrix, weights)),) = scans
    return np.multiply.outer(weights, matrix.T.astype(np.float32) @ basis)


def align(
    bases: Bases,
    design: Design,
    start: np.ndarray,
    settings: Model,
    progress: Progress,
    on_trace: Callable[[np.ndarray], None] | None = None,
) -> Alignment:
    """Maximise the likelihood over every A_k and the parameters of level 2.

    ``on_trace`` gets the trace so far after each iteration.
    """
    subjects = members(design.subjects)
    places = np.argsort(np.concatenate(subjects))
    rows = (design.matrix - design.matrix.mean(axis=0)).astype(np.float32)
    weights = np.linalg.pinv(design.matrix).T.astype(np.float32)
    matrices = [np.empty(0)] * len(bases)

    def total(work: Callable[[Group], Any], others: np.ndarray, groups: Any = subjects) -> Any:
        extras = list(zip(matrices, others, strict=True))
        return bases.total(work, extras, "Fitting the model", report, groups)

    def report(stage: str, fraction: float) -> None:
        progress(stage, done)

    def step(target: _Target) -> tuple[_Target, Summary]:
        if settings.align_with_covariates:
            aimed = total(target.aim, rows)
            matrices[:] = [aimed[place] for place in places]
            target = replace(target, effects=total(_part_of_effects, weights, None))
            sums = total(target.sums, rows)
        else:
            aimed, sums = total(target.aim_and_sum, rows)
            matrices[:] = [aimed[place] for place in places]
        return target, sums.summary(target.population)

    done, change = 0.0, np.inf
    target, summary = step(_Target(start))
    parameters = model.initial_parameters(summary, settings)
    posterior = model.e_step(summary, parameters)
    trace = [posterior.log_likelihood / summary.n_values]
    while change >= settings.tolerance and len(trace) <= settings.max_iterations:
        parameters, posterior = model.improve(summary, parameters, posterior)
        rotation, posterior = _turn_together(summary, parameters, posterior)
        turn = rotation.astype(np.float32)
        target, summary = step(_Target(posterior.mean, parameters, turn, target.effects))
        posterior = model.e_step(summary, parameters)
        trace.append(posterior.log_likelihood / summary.n_values)
        if on_trace:
            on_trace(np.array(trace))
        change = abs(trace[-1] - trace[-2])
        done = float(np.clip(np.log(change + 1e-30) / np.log(settings.tolerance + 1e-30), done, 1))
    return Alignment(matrices, summary.mean, np.array(trace), change < settings.tolerance)


def _turn_together(
    summary: Summary, parameters: Parameters, posterior: Posterior
) -> tuple[np.ndarray, Posterior]:
    """A Newton step on the rotation that all scans share, which plain EM barely moves."""
    tau = model.mean_variances(parameters, summary.sizes)
    omega, kappa = parameters.scan_variance[:, None], posterior.uncertainty[:, None]
    kappa = kappa.astype(summary.means.dtype)
    # pull[i, j] = −Σ ∂ℓ/∂u_i · u_j, and bend[i, j] the curvature of ℓ when u_j is added to u_i.
    pull = summary.within / omega
    bend = np.diag(summary.within) / omega
    for count, mean, between, variance in zip(
        summary.counts, summary.means, summary.between, tau[..., None], strict=True
    ):
        pull = pull + (between + count * ((mean - posterior.mean) @ mean.T)) / variance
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
