"""From reduced scans to networks in the units of the data."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_demix.group import comparison, em, oblique, start
from napari_demix.group.comparison import Separation
from napari_demix.group.design import Design
from napari_demix.group.reduction import ReducedStudy
from napari_demix.group.settings import Model
from napari_demix.progress import Progress, threaded


@dataclass(eq=False)
class Decomposition:
    """Components are ordered by the variance that they explain, with their networks positive."""

    population: np.ndarray
    membership: np.ndarray
    """Both (components, voxels); the probability that a voxel belongs to the network."""
    scan_maps: np.ndarray
    """(scans, components, voxels): the fluctuation's standard deviation, with a sign."""
    time_courses: list[np.ndarray]
    """For each scan (frames, components), each with a standard deviation of one."""
    variance_explained: np.ndarray
    trace: np.ndarray
    converged: bool
    stability: np.ndarray | Callable[[Progress], np.ndarray]
    """The values or, until they are needed, what measures them."""

    def measure_stability(self, progress: Progress) -> np.ndarray:
        if callable(stability := self.stability):
            self.stability = stability = stability(progress)
        return stability


def decompose(
    study: ReducedStudy,
    design: Design,
    method: str,
    model: Model,
    seed: int,
    progress: Progress,
    on_trace: Callable[[np.ndarray], None] | None = None,
) -> Decomposition:
    """Separate every scan, by the hierarchical model or by a comparison method."""
    if method in comparison.METHODS:
        separations = comparison.METHODS[method](study.scans, study.n_components, seed, progress)
        trace, converged, restarts = np.empty(0), True, None
    else:
        first, restarts = start.starting_maps(study.scans, study.n_components, seed, progress)
        if study.is_count_open:
            first = restarts.shared_only(first)
        alignment = em.align(study.scans, design, first, model, progress, on_trace)
        separations = _separations(study, alignment, model, progress)
        trace, converged = alignment.trace, alignment.converged
    maps, courses, explained = _in_units(study, separations, model.data_units, progress)
    parameters, posterior = em.fit_level_two(maps, design.subjects, model, progress)
    network = parameters.means.argmax(axis=1)
    membership = posterior.states[np.arange(len(network)), network].astype(np.float32)
    population = maps.mean(axis=0) if restarts is None else posterior.mean.astype(np.float32)
    weights = study.spread if model.data_units else 1.0

    def stability(progress: Progress) -> np.ndarray:
        if restarts is None:
            return np.full(len(population), np.nan)
        return restarts.stability(maps.mean(axis=0) / weights, progress)

    return Decomposition(
        population, membership, maps, courses, explained, trace, converged, stability
    )


def _separations(
    study: ReducedStudy, alignment: em.Alignment, model: Model, progress: Progress
) -> list[Separation]:
    if not model.oblique:
        return [(matrix.T, matrix) for matrix in alignment.matrices]
    population = oblique.decoupled_population(alignment.population)

    def separate(k: int) -> Separation:
        return oblique.separation(study.scans[k], alignment.matrices[k], population)

    return list(threaded(separate, range(len(study.scans)), "Separating overlaps", progress))


def _in_units(
    study: ReducedStudy, separations: list[Separation], data_units: bool, progress: Progress
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """Maps that carry the amplitude, time courses that do not, and their shares of the variance.

    Whitened maps would not do: they have unit norm, so a local effect would show with the opposite
    sign in the rest of its network.
    """
    n_components = len(separations[0][0])
    maps = np.empty((len(study.scans), n_components, len(study.spread)), np.float32)
    courses, power = [], np.zeros(n_components)
    for k, (scan, (unmixing, mixing)) in enumerate(zip(study.scans, separations, strict=True)):
        progress("Scaling maps", k / len(maps))
        course = scan.loadings @ mixing
        # Regressing out nuisance takes its share of the signal too, more so in shorter scans.
        amplitude = np.linalg.norm(course, axis=0) / np.sqrt(scan.n_free)
        power += (amplitude * np.linalg.norm(unmixing, axis=1)) ** 2
        rows = unmixing * amplitude[:, None] if data_units else unmixing
        maps[k] = rows.astype(np.float32) @ scan.basis
        courses.append(course / course.std(axis=0))
    order = np.argsort(-power, kind="stable")
    signs = start.tail_signs(maps.mean(axis=0))[order]
    for k in range(len(maps)):
        maps[k] = maps[k, order] * signs[:, None] * (study.spread if data_units else 1)
        courses[k] = courses[k][:, order] * signs
    total = sum(scan.spectrum.sum() / scan.n_free for scan in study.scans)
    return maps, courses, power[order] / total
