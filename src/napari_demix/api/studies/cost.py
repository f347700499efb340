"""The time and memory that a run will take, from the headers and one frame."""

import math
from dataclasses import dataclass

import numpy as np

from napari_demix.api.studies.budget import LIBRARIES, Budget
from napari_demix.errors import require_memory
from napari_demix.group.preparation import count_head
from napari_demix.group.reduction import require_room
from napari_demix.group.settings import Model
from napari_demix.io.scans import Scans, Volume

_USUAL_COMPONENTS = 20
# Seconds on two cores: per stored value; per value in the mask; and per value of a scan's maps, and
# of the population's.
_READING, _SMOOTHING, _REDUCING, _ALIGNING, _POOLING = 2e-9, 11e-9, 5e-9, 100e-9, 1e-6


@dataclass(frozen=True)
class Cost:
    """Rough figures: the number of iterations, and any automatic mask, are not known yet."""

    seconds: float
    n_bytes: float
    reading: float
    """The bytes that it takes to read and reduce the largest scan."""
    step: float
    """The bytes of the largest step, which no budget can lower."""


def estimate_cost(
    scans: Scans,
    mask: np.ndarray | None,
    n_components: int | None,
    model: Model,
    smoothing: bool,
    memory: float,
) -> Cost:
    """Under a budget of ``memory`` bytes. Raises InputError if the study cannot fit."""
    n_scans, n_frames, n_grid = len(scans.names), sum(scans.frames), math.prod(scans.shape)
    n_voxels = max(
        count_head(scans.volumes[0].first_frame()) if mask is None else int(mask.sum()), 1
    )
    count = n_components or min(_USUAL_COMPONENTS, *scans.frames)
    n_kept = model.kept_per_component * count
    reading = max(_reading(one, n_voxels, n_kept, smoothing) for one in scans.volumes)
    # A test holds one component of all scans, and then its result in whole volumes.
    testing = 64.0 * count * n_voxels + max(12.0 * n_scans * n_voxels, 56.0 * count * n_grid)
    step = max(reading, testing)
    budget = Budget(memory, step)
    require_memory(12.0 * n_scans * n_voxels, f"Testing {n_scans} scans of {n_voxels:,} voxels")
    require_room(budget, n_scans, n_voxels, n_components or 1, model)
    in_mask = sum(volume.n_bytes for volume in scans.volumes) * n_voxels / n_grid
    readings = 2 - min(budget.allowance / in_mask, 1)
    seconds = n_frames * n_grid * readings * (_READING + smoothing * _SMOOTHING)
    seconds += n_voxels * (n_frames * _REDUCING + count * (n_scans * _ALIGNING + _POOLING))
    kept = min(max(in_mask, 4.0 * n_scans * (n_kept + count) * n_voxels), budget.allowance)
    return Cost(seconds, LIBRARIES + kept + max(step, min(2 * reading, budget.room)), reading, step)


def _reading(volume: Volume, n_voxels: int, n_kept: int, smoothing: bool) -> float:
    """The scan as stored, as scaled and as smoothed; its series; and its basis, thrice."""
    proxy = volume.source.dataobj
    is_scaled = (getattr(proxy, "slope", 1), getattr(proxy, "inter", 0)) != (1, 0)
    whole = 1.2 * volume.n_bytes + math.prod(volume.shape) * (16.0 * is_scaled + 4.0 * smoothing)
    return whole + 12.0 * n_voxels * max(volume.shape[3], n_kept)
