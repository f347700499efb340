"""Which files of a folder a command has finished, so that a rerun can skip them."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from napari_demix.errors import InputError
from napari_demix.io.output import Writers, refuse_existing, write_files
from napari_demix.io.reading import reading

_LEDGER = ".demix-finished.json"


class Finished:
    """A file is finished if it is unchanged since it was written, under the same key.

    A key stands for all the inputs and settings that the file depends on.
    """

    def __init__(self, folder: Path) -> None:
        refuse_existing(folder, [])
        self._folder = folder

    def key(self, name: str) -> str:
        """That under which a file was written or, if it is not known here, its checksum."""
        with reading(self._folder / name):
            checksum = _checksum(self._folder / name)
        key, written = self._entries().get(name, ("", ""))
        return key if written == checksum else checksum

    def pending(self, keys: Mapping[str, str]) -> list[str]:
        """The names that are still to be written. Any other file in their place is refused."""
        for name, key in keys.items():
            if (self._folder / name).is_file() and self.key(name) != key:
                raise InputError(
                    f"{self._folder / name} exists already, and is not the result of these inputs "
                    "and settings. Choose another folder, or move it away."
                )
        missing = [name for name in keys if not (self._folder / name).is_file()]
        refuse_existing(self._folder, missing)
        if missing:
            _require_writable(self._folder)
        return missing

    def write(self, writers: Writers, keys: Mapping[str, str]) -> list[Path]:
        """Each file is noted before it takes its name, so that a crash leaves none unnoted."""

        def write(name: str, path: Path) -> None:
            writers[name](path)
            text = json.dumps(self._entries() | {name: (keys[name], _checksum(path))}, indent=1)
            write_files(self._folder, {_LEDGER: partial(_write_text, text)}, overwrite=True)

        return write_files(self._folder, {name: partial(write, name) for name in writers})

    def _entries(self) -> dict[str, tuple[str, str]]:
        if not (path := self._folder / _LEDGER).exists():
            return {}
        with reading(path):
            return {name: (a, b) for name, (a, b) in json.loads(path.read_bytes()).items()}


def _require_writable(folder: Path) -> None:
    nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None


def _write_text(text: str, path: Path) -> None:
    path.write_text(text, encoding="utf-8")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
