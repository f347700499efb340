"""The libraries that only some formats need."""

from importlib.util import find_spec

from napari_demix.errors import InputError

# For each adapter, the format's name, the module that it imports, and what installs that.
_LIBRARIES = {
    "czi": ("CZI", "pylibCZIrw", "pylibCZIrw"),
    "dicom": ("DICOM", "pydicom", "pydicom"),
    "lif": ("LIF", "liffile", "liffile"),
    "minc2": ("MINC 2", "h5py", "h5py"),
    "nikon": ("ND2", "nd2", '"nd2[legacy]"'),
    "ome_zarr": ("OME-Zarr", "zarr", '"zarr>=3"'),
}


def require_library(adapter: str, subject: object) -> None:
    """Refuse a file whose library is missing, with the line that installs it."""
    if adapter in _LIBRARIES:
        kind, module, package = _LIBRARIES[adapter]
        if find_spec(module) is None:
            raise InputError(
                f"{subject} is {kind}, which needs {module}. Install it with: pip install {package}"
            )
