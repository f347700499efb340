"""Files in and out: one small adapter per format."""

from napari_demix.io.folders import SUFFIXES
from napari_demix.io.image import Image, stack
from napari_demix.io.reading import list_images, read_image, read_scenes
from napari_demix.io.writing import write_image

__all__ = ["SUFFIXES", "Image", "list_images", "read_image", "read_scenes", "stack", "write_image"]
