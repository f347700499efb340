"""Keep finished stages for the next run, under a fingerprint of all that they depend on."""

import hashlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from napari_demix.io.reading import reading
from napari_demix.io.scans import Volume

Result = TypeVar("Result")


class Cache:
    """The latest result of each stage. It is reused only if nothing that went into it changed."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[str, Any]] = {}

    def clear(self) -> None:
        self._kept.clear()

    def get(self, stage: str, key: str, make: Callable[[], Result]) -> Result:
        kept = self._kept.get(stage)
        if kept is None or kept[0] != key:
            kept = None
            self._kept.pop(stage, None)  # so that two never fill the memory together
            self._kept[stage] = kept = key, make()
        return kept[1]


def fingerprint(*parts: Any) -> str:
    """Of arrays, and of values whose ``repr`` is complete."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr((part.shape, part.strides, part.dtype.str)).encode())
            digest.update(part.ravel("K").view(np.uint8).data)
        else:
            digest.update(f"{part!r}\n".encode())
    return digest.hexdigest()


def volume_fingerprint(volume: Volume) -> str:
    """Of a file's place, size and times, or of the values in memory, which may be edited."""
    if not volume.files:
        return fingerprint(volume.affine, volume.read())
    with reading(volume.files[0]):
        found = [(str(path.resolve()), path.stat()) for path in volume.files]
    stamps = [(path, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for path, one in found]
    return fingerprint(volume.affine, stamps)
