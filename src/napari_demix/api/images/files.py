"""The images of a batch: every scene of every file, each with a name of its own."""

import glob
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_demix.api.images.saved import SUFFIX
from napari_demix.errors import InputError
from napari_demix.io import Image, list_images, read_image
from napari_demix.io.output import file_name, stamp
from napari_demix.io.reading import list_scenes, stem


@dataclass(frozen=True)
class Item:
    name: str
    paths: tuple[Path, ...]
    """One, or one for each channel."""
    scene: int | str | None

    def read(self) -> Image:
        return read_image(self.paths, self.scene)

    def is_at(self, paths: Sequence[str], scene: str | None) -> bool:
        is_same_file = self.paths[0].resolve() in [Path(path).resolve() for path in paths]
        return is_same_file and (scene is None or self.name.endswith(f" {scene}"))

    def stamps(self) -> list[Any]:
        """An Analyze header's voxels are in a second file."""
        pairs = [path.with_suffix(".img") for path in self.paths if path.suffix == ".hdr"]
        return [self.scene, *map(stamp, [*self.paths, *pairs])]

    def blame(self, message: str) -> str:
        """An error's message, with the file's name in it."""
        return message if self.paths[0].name in message else f"{self.paths[0]}: {message}"


def list_items(files: Any, scene: int | str | None) -> list[Item]:
    images: dict[tuple[Path, ...], tuple[Path, ...]] = {}
    for given in [files] if isinstance(files, str | os.PathLike) else files:
        for paths in _expanded(given):
            images.setdefault(tuple(map(Path.resolve, paths)), tuple(map(Path.absolute, paths)))
    if not images:
        raise InputError("There are no images to unmix.")
    return _distinct([item for paths in images.values() for item in _scenes(paths, scene)])


def _expanded(given: Any) -> list[tuple[Path, ...]]:
    """A folder or a pattern leaves out the results of earlier runs."""
    if isinstance(given, list | tuple):
        return [tuple(Path(one).expanduser() for one in given)]
    path = Path(given).expanduser()
    if path.is_dir():
        found = list_images(path)
    elif not path.exists() and any(mark in str(path) for mark in "*?["):
        found = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    else:
        return [(path,)]
    found = [one for one in found if not _is_result(one)]
    if not found:
        raise InputError(f"Found no images at {given}.")
    return [(one,) for one in found]


def _is_result(path: Path) -> bool:
    name, mark, _ = path.name.rpartition("_sources.")
    return bool(mark) and path.with_name(name + SUFFIX).exists()


def _scenes(paths: tuple[Path, ...], scene: int | str | None) -> list[Item]:
    name = shared_name([stem(path) for path in paths])
    try:
        scenes = list_scenes(paths)
    except InputError:  # reading the image says so in its turn
        scenes = ()
    if len(scenes) < 2:
        return [Item(name, paths, scene)]
    if scene is None:
        return [Item(f"{name} {one}", paths, index) for index, one in enumerate(scenes)]
    is_index = scene not in scenes and str(scene).isdecimal() and int(scene) < len(scenes)
    return [Item(f"{name} {scenes[int(scene)] if is_index else scene}", paths, scene)]


def shared_name(names: list[str]) -> str:
    """What the names of an image's channels begin with.

    >>> shared_name(["cells_ch00", "cells_ch01"]), shared_name(["GFAP", "LMNB1"])
    ('cells', 'GFAP')
    """
    start = os.path.commonprefix(names)  # noqa: RUF071 (names, not paths)
    return start if len(names) == 1 else start[: max(0, *map(start.rfind, " _-."))] or names[0]


def _distinct(items: list[Item]) -> list[Item]:
    """Names that would share a file get their folder's name, and if need be a number."""

    def key(name: str) -> str:
        return file_name(name).casefold()

    counts, taken, result = Counter(key(item.name) for item in items), set(), []
    for item in items:
        name = base = item.name
        if counts[key(name)] > 1:
            name = base = f"{item.paths[0].absolute().parent.name} {name}"
        number = 1
        while key(name) in taken:
            name = f"{(number := number + 1)} {base}"
        taken.add(key(name))
        result.append(replace(item, name=name))
    return result
