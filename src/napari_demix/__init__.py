"""Blind unmixing of multichannel images, and hierarchical ICA of groups of fMRI scans.

The public names load on first use, so that importing the package stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from napari_demix.errors import InputError

if TYPE_CHECKING:
    from napari_demix.api.images.batch import unmix_files
    from napari_demix.api.images.calibration import Calibration
    from napari_demix.api.images.dynamic import Dynamic
    from napari_demix.api.images.fit import Fit
    from napari_demix.api.images.saved import load_fit
    from napari_demix.api.images.unmix import unmix
    from napari_demix.api.studies.group_ica import group_ica
    from napari_demix.api.studies.preparation import Preparation
    from napari_demix.api.studies.results import TestResult
    from napari_demix.api.studies.saved import load_study
    from napari_demix.api.studies.study import Study
    from napari_demix.api.studies.table import scan_table
    from napari_demix.group.settings import Model
    from napari_demix.io import Image, list_images, read_image, read_scenes, write_image

__all__ = [
    "Calibration",
    "Dynamic",
    "Fit",
    "Image",
    "InputError",
    "Model",
    "Preparation",
    "Study",
    "TestResult",
    "group_ica",
    "list_images",
    "load_fit",
    "load_study",
    "read_image",
    "read_scenes",
    "scan_table",
    "unmix",
    "unmix_files",
    "write_image",
]

_MODULES = {
    "Calibration": "api.images.calibration",
    "Dynamic": "api.images.dynamic",
    "Fit": "api.images.fit",
    "Image": "io",
    "Model": "group.settings",
    "Preparation": "api.studies.preparation",
    "Study": "api.studies.study",
    "TestResult": "api.studies.results",
    "group_ica": "api.studies.group_ica",
    "load_fit": "api.images.saved",
    "load_study": "api.studies.saved",
    "list_images": "io",
    "read_image": "io",
    "read_scenes": "io",
    "scan_table": "api.studies.table",
    "unmix": "api.images.unmix",
    "unmix_files": "api.images.batch",
    "write_image": "io",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
