"""NIfTI, under the header that the image came with."""

import json
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip

from napari_demix.errors import InputError
from napari_demix.io import nifti
from napari_demix.io.image import Image, arranged, other_axes
from napari_demix.io.metadata import OWN_KEY, own_record
from napari_demix.io.writers.streaming import fill, require_space
from napari_demix.progress import Progress

_BLOCK = 2**22
_MILLIMETRES = {"µm": 1e-3}


def write(path: Path, image: Image, progress: Progress) -> None:
    """Write (x, y, z), then time, channels and any other axes, unscaled in their own type."""
    later = [letter for letter in "TC" if letter in image.axes]
    image = arranged(image, ["X", "Y", "Z", *later, *other_axes(image, "XYZTC")])
    if image.data.ndim > 7:
        raise InputError(f"NIfTI cannot hold the {image.data.ndim} axes of {image.name}.")
    header, data = _header(image), image.data.T
    is_packed = path.name.lower().endswith(".gz")

    def encode(file: Any, progress: Progress) -> None:
        header.write_to(file)
        fill(file, header.get_data_offset(), data, header.get_data_dtype(), progress)

    if not is_packed:
        require_space(path, data.nbytes)
        with path.open("wb") as file:
            return encode(file, progress)
    with path.open("wb") as file, igzip.IGzipFile("", "wb", 1, file, mtime=0) as packed:
        if isinstance(data, np.ndarray):
            return encode(packed, progress)
        # Chunks come in any order, and gzip cannot go back.
        require_space(path, data.nbytes)
        with TemporaryFile(dir=path.parent) as plain:
            encode(plain, lambda stage, share: progress(stage, 0.7 * share))
            size = plain.seek(0, 2)
            plain.seek(0)
            while block := plain.read(_BLOCK):
                packed.write(block)
                progress("Writing", 1 - 0.3 * (1 - plain.tell() / size))


def _header(image: Image) -> Any:
    shape, dtype = image.data.shape, image.data.dtype.newbyteorder("=")
    seconds = image.scale[3] if image.axes[3:4] == "T" and image.units[3] == "s" else None
    affine = image.affine
    if affine is None:
        sides = zip(image.scale[:3], image.units, strict=False)
        affine = np.diag([*(step * _MILLIMETRES.get(unit or "", 1) for step, unit in sides), 1])
    if _describes(image.header, shape, affine):
        header = _inherited(image.header, shape, dtype, seconds, image.axes)
    else:
        stand_in = np.broadcast_to(np.zeros((), dtype), shape)
        header = nifti.to_nifti(stand_in, affine, image.header, seconds).header
    header.set_slope_inter(1, 0)
    is_even = image.times is None or np.allclose(np.diff(image.times), seconds or np.nan)
    if not ("XYZT".startswith(image.axes) and is_even):
        record = json.dumps({OWN_KEY: own_record(image)}).encode()
        header.extensions.append(nib.nifti1.Nifti1Extension("comment", record))
    header.set_data_offset(header.single_vox_offset + header.extensions.get_sizeondisk())
    return header


def _describes(header: Any, shape: tuple[int, ...], affine: np.ndarray) -> bool:
    """Whether a header is NIfTI's, has room for this shape, and puts voxels where they are."""
    if not isinstance(header, nib.Nifti1Header) or max(shape) > np.iinfo(header["dim"].dtype).max:
        return False
    stored = nifti.in_millimetres(header.get_best_affine(), header)
    return np.allclose(stored, affine, rtol=1e-5, atol=1e-6)


def _inherited(
    source: Any, shape: tuple[int, ...], dtype: np.dtype, seconds: float | None, axes: str
) -> Any:
    """A copy with both transforms and the slice timing, less what described the old values."""
    kind = nib.Nifti2Header if isinstance(source, nib.Nifti2Header) else nib.Nifti1Header
    header = kind(source.binaryblock, check=False).as_byteswapped("=")
    header["magic"] = header.single_magic
    before = source.get_data_shape()
    # Axes of length one that the file did not have, or that only it had.
    is_same_shape = (*before, *[1] * 7)[:7] == (*shape, *[1] * 7)[:7]
    if not is_same_shape:
        header.set_data_shape(shape)
    if not is_same_shape or dtype != header.get_data_dtype():
        header.set_data_dtype(dtype)
        header.set_intent("none")
        header["cal_min"] = header["cal_max"] = 0
    if len(shape) > 3 and (axes[3] != "T" or seconds != nifti.header_time(source)):
        header.set_xyzt_units(header.get_xyzt_units()[0], "sec" if seconds else None)
        header["pixdim"][4], header["toffset"] = seconds or 1, 0
    # Without either transform the position follows from the shape, which may have changed.
    if not np.allclose(header.get_best_affine(), source.get_best_affine()):
        header.set_sform(source.get_best_affine(), "aligned")
    return header
