"""The container of saved fits and studies: a ZIP file of one JSON document and its arrays."""

import json
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from napari_demix.errors import InputError, require_memory
from napari_demix.io.output import write_files
from napari_demix.io.reading import PathLike, reading

FORMAT_VERSION = 1
_DOCUMENT = "demix.json"
_ARRAY = "$array"


def write_archive(path: PathLike, kind: str, content: dict[str, Any], overwrite: bool) -> Path:
    """Save what JSON can hold, with NumPy arrays anywhere in it. NaN must be inside an array."""
    path = Path(path).expanduser()

    def write(staged: Path) -> None:
        with zipfile.ZipFile(staged, "w") as archive:

            def encode(value: np.ndarray | np.generic) -> Any:
                if isinstance(value, np.generic):
                    return value.item()
                name = f"arrays/{len(archive.filelist)}.npy"
                with archive.open(name, "w", force_zip64=True) as member:
                    np.save(member, value, allow_pickle=False)
                return {_ARRAY: name}

            stamp = {"format": f"napari-demix {kind}", "version": FORMAT_VERSION}
            document = stamp | {"package_version": version("napari-demix")} | content
            text = json.dumps(document, default=encode, allow_nan=False, indent=1)
            archive.writestr(_DOCUMENT, text)

    if overwrite and path.exists() and not _is_ours(path):
        raise InputError(f"{path} is no saved {kind}, so it is not replaced. Choose another name.")
    return write_files(path.parent, {path.name: write}, overwrite)[0]


def read_archive(path: PathLike, kind: str) -> dict[str, Any]:
    """The document with its arrays. Use it within ``reading(path)``, in case a part is missing."""
    path = Path(path).expanduser()
    with reading(path):
        if not zipfile.is_zipfile(path):
            raise InputError(f"{path} is no saved {kind}, or it is truncated.")
        with zipfile.ZipFile(path) as archive:
            require_memory(sum(one.file_size for one in archive.filelist), f"Opening {path}")
            text = archive.read(_DOCUMENT)
            _require_known(json.loads(text), kind, path)

            def decode(value: dict[str, Any]) -> Any:
                if list(value) != [_ARRAY]:
                    return value
                with archive.open(value[_ARRAY]) as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                    member.read()  # the checksum is tested at the end
                return array

            return json.loads(text, object_hook=decode)


def _is_ours(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _DOCUMENT in archive.namelist()


def _require_known(document: dict[str, Any], kind: str, path: Path) -> None:
    if document["format"] != f"napari-demix {kind}":
        raise InputError(f"{path} is a {document['format']}, not a {kind}.")
    if document["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {document['version']}, from napari-demix "
            f"{document['package_version']}. This release reads up to version {FORMAT_VERSION}; "
            "upgrade napari-demix to open it."
        )
