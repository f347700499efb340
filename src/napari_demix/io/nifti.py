"""NIfTI, through nibabel."""

import math
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip

from napari_demix.errors import InputError, require_memory
from napari_demix.io.image import Image

_MILLIMETRES = {"meter": 1e3, "micron": 1e-3}
_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}


def scenes(path: Path) -> tuple[str, ...]:
    return ("volume",)


def read(path: Path, scene: int) -> Image:
    """Read the voxels in stored order, as X, Y, Z, T and, for a fifth axis, C."""
    volume = nib.load(path)
    if not 2 <= volume.ndim <= 5:
        raise InputError(f"{path} has {volume.ndim} dimensions; expected 2 to 5.")
    affine = world_affine(volume)
    step = frame_time(volume)
    scale = (*nib.affines.voxel_sizes(affine), step or 1.0, 1.0)
    units = ("mm", "mm", "mm", "s" if step else None, None)
    n = volume.ndim
    return Image(voxels(volume), "XYZTC"[:n], scale[:n], units[:n], affine, header=volume.header)


def voxels(volume: Any) -> np.ndarray:
    """All values of a nibabel image, with slope and intercept applied."""
    n_bytes = math.prod(volume.shape) * volume.get_data_dtype().itemsize
    path = volume.get_filename()
    require_memory(n_bytes, f"Reading {path}")
    if nib.is_proxy(volume.dataobj) and str(path).lower().endswith(".nii.gz"):
        # ISA-L inflates twice as fast as the zlib that nibabel uses.
        volume = type(volume).from_bytes(igzip.decompress(Path(path).read_bytes()))
    data = np.asarray(volume.dataobj)
    return data.astype(data.dtype.newbyteorder("="), copy=False)


def world_affine(volume: Any) -> np.ndarray:
    """The map from voxel indices to millimetres."""
    affine = volume.header.get_best_affine() if volume.affine is None else volume.affine
    factor = _MILLIMETRES.get(_units(volume)[0], 1.0)
    return np.diag([factor, factor, factor, 1.0]) @ affine


def frame_time(volume: Any) -> float | None:
    """Seconds between frames, or None where the header does not say."""
    if volume.ndim < 4 or (unit := _units(volume)[1]) not in _SECONDS:
        return None
    # Through text, so that a float32 of 16.43 does not become 16.4300003.
    step = float(str(volume.header.get_zooms()[3])) * _SECONDS[unit]
    return step if step > 0 else None


def _units(volume: Any) -> tuple[str, str]:
    header = volume.header
    return header.get_xyzt_units() if isinstance(header, nib.Nifti1Header) else ("mm", "unknown")


def to_nifti(
    data: np.ndarray, affine: np.ndarray, header: Any = None, seconds: float | None = None
) -> Any:
    """Wrap (x, y, z[, n]) values, in the world space that ``header`` names."""
    volume = nib.Nifti1Image(data, affine, dtype=data.dtype)
    volume.header.set_xyzt_units("mm", "sec" if seconds else None)
    if seconds:
        volume.header.set_zooms((*volume.header.get_zooms()[:3], seconds))
    if isinstance(header, nib.Nifti1Header):
        volume.set_sform(affine, int(header["sform_code"] or header["qform_code"]) or "aligned")
        if header["qform_code"] and np.allclose(header.get_qform(), affine, atol=1e-3):
            volume.set_qform(affine, int(header["qform_code"]))
    return volume


def write(path: Path, data: np.ndarray, affine: np.ndarray, header: Any = None) -> None:
    """Write (x, y, z[, n]) values as ``.nii.gz``."""
    path.write_bytes(igzip.compress(to_nifti(data, affine, header).to_bytes(), 1, mtime=0))
