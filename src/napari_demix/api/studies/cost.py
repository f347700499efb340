"""The time and memory that a run will take, from the headers and one frame."""

import math
from dataclasses import dataclass

import numpy as np

from napari_demix.errors import require_memory
from napari_demix.group.preparation import count_head
from napari_demix.group.reduction import CACHE_BYTES, kept_bytes
from napari_demix.group.settings import Model
from napari_demix.io.scans import Scans

_USUAL_COMPONENTS = 20
# Seconds on two cores: per stored value; per value in the mask; and per value of a scan's maps, and
# of the population's.
_READING, _SMOOTHING, _REDUCING, _ALIGNING, _POOLING = 6e-9, 11e-9, 8e-9, 150e-9, 4e-6


@dataclass(frozen=True)
class Cost:
    """Rough figures: the number of iterations, and any automatic mask, are not known yet."""

    seconds: float
    n_bytes: float


def estimate_cost(
    scans: Scans, mask: np.ndarray | None, n_components: int | None, model: Model, smoothing: bool
) -> Cost:
    """Raises InputError if the study cannot fit in memory."""
    n_scans, n_frames, n_grid = len(scans.names), sum(scans.frames), math.prod(scans.shape)
    n_voxels = max(
        count_head(scans.volumes[0].first_frame()) if mask is None else int(mask.sum()), 1
    )
    least = kept_bytes(n_scans, n_voxels, n_components or 1, model)
    require_memory(least, f"A study of {n_scans} scans of about {n_voxels:,} voxels")
    count = n_components or min(_USUAL_COMPONENTS, *scans.frames)
    stored = [volume.n_bytes for volume in scans.volumes]
    in_mask = sum(stored) * n_voxels / n_grid
    readings = 2 - min(CACHE_BYTES / in_mask, 1)
    seconds = n_frames * n_grid * readings * (_READING + smoothing * _SMOOTHING)
    seconds += n_voxels * (n_frames * _REDUCING + count * (n_scans * _ALIGNING + _POOLING))
    reducing = min(in_mask, CACHE_BYTES) + 3 * max(stored)
    return Cost(seconds, max(kept_bytes(n_scans, n_voxels, count, model), reducing) + max(stored))
