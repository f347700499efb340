"""From reduced scans to networks in the units of the data."""

from dataclasses import dataclass

import numpy as np

from napari_demix.group import em, start
from napari_demix.group.reduction import ReducedStudy
from napari_demix.progress import Progress


@dataclass(frozen=True)
class Decomposition:
    """Components are ordered by the variance that they explain, with their networks positive."""

    population: np.ndarray
    """(components, voxels)"""
    scan_maps: np.ndarray
    """(scans, components, voxels): the fluctuation's standard deviation, with a sign."""
    time_courses: list[np.ndarray]
    """For each scan (frames, components), each with a standard deviation of one."""
    trace: np.ndarray
    converged: bool


def decompose(
    study: ReducedStudy, subjects: np.ndarray, seed: int, progress: Progress
) -> Decomposition:
    """Run the hierarchical ICA.

    With a scan reduced to L Z, its time courses are L A and its maps diag(sd(L A)) Aᵀ Z. Whitened
    maps would not do: they have unit norm, so a local effect would show with the opposite sign in
    the rest of its network.
    """
    first = start.starting_maps(study.scans, study.n_components, seed, progress)
    alignment = em.align(study.scans, subjects, first, progress)
    maps = np.empty((len(study.scans), *first.shape), np.float32)
    courses, power = [], np.zeros(study.n_components)
    for k, (scan, matrix) in enumerate(zip(study.scans, alignment.matrices, strict=True)):
        course = scan.loadings @ matrix
        amplitude = course.std(axis=0)
        maps[k] = (matrix * amplitude).T.astype(np.float32) @ scan.basis
        courses.append(course / amplitude)
        power += amplitude**2
    order = np.argsort(-power, kind="stable")
    signs = start.tail_signs(maps.mean(axis=0))[order]
    for k in range(len(maps)):
        maps[k] = maps[k, order] * signs[:, None] * study.spread
        courses[k] = courses[k][:, order] * signs
    population = em.population_posterior(maps, subjects, progress).mean.astype(np.float32)
    return Decomposition(population, maps, courses, alignment.trace, alignment.converged)
