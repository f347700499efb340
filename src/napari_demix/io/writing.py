"""Choose the adapter that writes an image."""

from pathlib import Path

import numpy as np

from napari_demix.io import nifti, tiff
from napari_demix.io.image import Image
from napari_demix.progress import Progress, silent


def encode_image(path: Path, image: Image, progress: Progress = silent) -> None:
    """Write an image in the format that its suffix names; a writer for ``write_files``."""
    if image.affine is None:
        tiff.write(path, image)
    else:
        nifti.write(path, np.asarray(image.data), image.affine, image.header)
