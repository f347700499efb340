"""Reduce each scan to its leading principal components, and keep only those."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from napari_demix.errors import InputError, require_memory
from napari_demix.group import preparation
from napari_demix.group.settings import Model
from napari_demix.progress import Progress, threaded

MOST_AUTOMATIC = 30
CACHE_BYTES = 2e9


@dataclass(frozen=True)
class Reduction:
    """One scan, weighted by voxel, as ``loadings @ basis``."""

    loadings: np.ndarray
    """(frames, kept), with orthogonal columns."""
    basis: np.ndarray
    """(kept, voxels), with orthogonal rows whose mean square is one."""
    reliability: np.ndarray
    """The share of each kept component's variance that is above the noise."""
    rank: int
    """How many components stand out of the noise."""
    n_free: int
    """The frames, less the nuisance regressors."""
    spectrum: np.ndarray
    """The sum of squares over frames, per voxel, of every principal component."""
    noise_level: float
    """What a component's must exceed to count in ``rank``."""


@dataclass(frozen=True)
class ReducedStudy:
    """All that the later stages need of the scans. Voxels are flattened x fastest."""

    scans: list[Reduction]
    mask: np.ndarray
    spread: np.ndarray
    """For each voxel in the mask, the standard deviation by which its series were divided."""
    anatomy: np.ndarray
    """For every voxel, the mean over scans, or the standard deviation of demeaned scans."""
    in_percent: bool
    n_components: int
    is_count_open: bool
    """Whether ``n_components`` is only an upper bound, found from the scans one by one."""


def reduce_scan(
    series: np.ndarray, n_free: int, n_components: int | None, kept_per_component: int
) -> Reduction:
    """PCA of clean (frames, voxels) series that span at most ``n_free`` dimensions.

    A scan's own artefacts take some of its leading components, so it keeps more than it must.
    """
    n_voxels = series.shape[1]
    variances, vectors = np.linalg.eigh((series @ series.T).astype(float) / n_voxels)
    variances, vectors = variances[::-1][: min(n_free, n_voxels)], vectors[:, ::-1]
    n_real = int((variances > 1e-6 * variances[0]).sum())
    # The hard threshold for unknown noise of Gavish and Donoho (2014).
    aspect = len(variances) / max(len(series), n_voxels)
    level = float(np.polyval([0.56, -0.95, 1.82, 1.43], aspect) ** 2 * np.median(variances))
    rank = int(np.clip((variances > level).sum(), 1, n_real))
    kept = min(kept_per_component * (n_components or min(rank, MOST_AUTOMATIC)), n_real)
    noise = variances[kept:].mean() if kept < len(variances) else 0.5 * variances[-1]
    sizes, vectors = np.sqrt(variances[:kept]), vectors[:, :kept]
    basis = (vectors / sizes).T.astype(np.float32) @ series
    reliability = 1 - noise / variances[:kept]
    return Reduction(vectors * sizes, basis, reliability, rank, n_free, variances, level)


def kept_bytes(n_scans: int, n_voxels: float, n_components: int, model: Model) -> float:
    """The memory that the reduced scans and their maps take during the fit."""
    return 4.0 * (model.kept_per_component + 2) * n_components * n_voxels * n_scans


def reduce_study(
    read: Callable[[int], np.ndarray],
    names: Sequence[str],
    nuisances: Sequence[np.ndarray],
    mask: np.ndarray | None,
    n_components: int | None,
    model: Model,
    progress: Progress,
) -> ReducedStudy:
    """Survey all scans, then reduce each inside the common mask.

    ``read(k)`` gives scan k as (x, y, z, t). It is called twice only for the scans that do not
    fit in the cache.
    """
    n_free = [len(nuisance) - nuisance.shape[1] for nuisance in nuisances]
    indices = range(len(names))
    given = None if mask is None else mask.ravel(order="F")

    def survey(k: int) -> tuple[preparation.Survey, np.ndarray]:
        return preparation.survey(preparation.flatten(read(k)), nuisances[k], given)

    surveys, cache, cached_bytes = [], {}, 0
    for k, (result, series) in enumerate(threaded(survey, indices, "Reading scans", progress)):
        surveys.append(result)
        if (cached_bytes := cached_bytes + series.nbytes) < CACHE_BYTES:
            cache[k] = series
        if k == 0 and n_components is None and series.size:
            _require_room(series, nuisances[0], len(names), model)

    common = preparation.common_mask(surveys, names)
    gains = preparation.gains(surveys, common, names)
    factors = np.ones(len(names)) if gains is None else gains
    pairs = list(zip(surveys, factors, strict=True))
    zero = np.zeros(len(common))
    spread = np.sqrt(sum((one.variance * factor**2 for one, factor in pairs), zero) / len(names))
    mean = sum((one.mean * factor for one, factor in pairs), zero) / len(names)
    common &= spread > 0

    def reduce(k: int) -> Reduction:
        if k in cache:
            series = cache.pop(k).compress(common[surveys[k].usable], axis=1)
        else:
            series = preparation.flatten(read(k)).compress(common, axis=1)
        series = preparation.clean(series, nuisances[k])
        series *= (factors[k] / spread[common]).astype(np.float32)
        if model.centre_frames:
            series -= series.mean(axis=1, keepdims=True)
        return reduce_scan(series, n_free[k], n_components, model.kept_per_component)

    scans = list(threaded(reduce, indices, "Reducing scans", progress))
    kept = [len(scan.basis) for scan in scans]
    is_count_open = n_components is None
    if n_components is None:
        typical = int(np.median([scan.rank for scan in scans]))
        n_components = min(typical, MOST_AUTOMATIC, *kept)
    require_dimensions(kept, names, n_components, "independent signals in the mask")
    anatomy = spread if gains is None else mean
    return ReducedStudy(
        scans, common, spread[common], anatomy, gains is not None, n_components, is_count_open
    )


def _require_room(series: np.ndarray, nuisance: np.ndarray, n_scans: int, model: Model) -> None:
    """Refuse now, and not after all scans, if the first shows more components than can fit."""
    sample = preparation.clean(series[:, :: max(series.shape[1] // 10_000, 1)], nuisance)
    sample /= sample.std(axis=0) + np.float32(1e-30)
    n_free = len(nuisance) - nuisance.shape[1]
    count = min(reduce_scan(sample, n_free, 1, 1).rank, MOST_AUTOMATIC) if sample.any() else 1
    needed = kept_bytes(n_scans, series.shape[1], count, model)
    require_memory(needed, f"A study of {n_scans} such scans with {count} components")


def require_dimensions(
    available: Sequence[int], names: Sequence[str], n_components: int, what: str
) -> None:
    worst = int(np.argmin(available))
    if available[worst] < n_components:
        raise InputError(
            f"{names[worst]} has too few {what} for {n_components} components: "
            f"at most {max(available[worst], 0)} are possible."
        )
