"""Files in and out: one small adapter per format."""

from napari_demix.io.image import Image
from napari_demix.io.reading import SUFFIXES, read_image

__all__ = ["SUFFIXES", "Image", "read_image"]
