"""OME-TIFF for callers that name no format."""

from napari_demix.io.writing import encode_image as write

__all__ = ["write"]
