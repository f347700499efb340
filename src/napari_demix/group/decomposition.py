"""From reduced scans to networks in the units of the data."""

from dataclasses import dataclass

import numpy as np

from napari_demix.group import comparison, em, oblique, start
from napari_demix.group.comparison import Separation
from napari_demix.group.design import Design
from napari_demix.group.reduction import ReducedStudy
from napari_demix.group.settings import Model
from napari_demix.progress import Progress, threaded


@dataclass(frozen=True)
class Decomposition:
    """Components are ordered by the variance that they explain, with their networks positive."""

    population: np.ndarray
    membership: np.ndarray
    """Both (components, voxels); the probability that a voxel belongs to the network."""
    scan_maps: np.ndarray
    """(scans, components, voxels): the fluctuation's standard deviation, with a sign."""
    time_courses: list[np.ndarray]
    """For each scan (frames, components), each with a standard deviation of one."""
    trace: np.ndarray
    converged: bool
    restarts: start.Restarts | None
    weights: np.ndarray | float
    """What the maps are divided by to be in the units of the restarts."""

    def stability(self) -> np.ndarray:
        if self.restarts is None:
            return np.full(len(self.population), np.nan)
        return self.restarts.stability(self.scan_maps.mean(axis=0) / self.weights)


def decompose(
    study: ReducedStudy, design: Design, method: str, model: Model, seed: int, progress: Progress
) -> Decomposition:
    """Separate every scan, by the hierarchical model or by a comparison method."""
    if method in comparison.METHODS:
        separations = comparison.METHODS[method](study.scans, study.n_components, seed, progress)
        trace, converged, restarts = np.empty(0), True, None
    else:
        first, restarts = start.starting_maps(study.scans, study.n_components, seed, progress)
        if study.is_count_open:
            first = restarts.shared_only(first)
        alignment = em.align(study.scans, design, first, model, progress)
        separations = _separations(study, alignment, model, progress)
        trace, converged = alignment.trace, alignment.converged
    maps, courses = _in_units(study, separations, model.data_units)
    parameters, posterior = em.fit_level_two(maps, design.subjects, model, progress)
    network = parameters.means.argmax(axis=1)
    membership = posterior.states[np.arange(len(network)), network].astype(np.float32)
    population = maps.mean(axis=0) if restarts is None else posterior.mean.astype(np.float32)
    weights = study.spread if model.data_units else 1.0
    return Decomposition(population, membership, maps, courses, trace, converged, restarts, weights)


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
    study: ReducedStudy, separations: list[Separation], data_units: bool
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Maps that carry the amplitude, and time courses that do not.

    Whitened maps would not do: they have unit norm, so a local effect would show with the opposite
    sign in the rest of its network.
    """
    n_components = len(separations[0][0])
    maps = np.empty((len(study.scans), n_components, len(study.spread)), np.float32)
    courses, power = [], np.zeros(n_components)
    for k, (scan, (unmixing, mixing)) in enumerate(zip(study.scans, separations, strict=True)):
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
    return maps, courses
