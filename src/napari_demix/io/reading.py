"""Open a file, a folder or a list of files as scenes, through the adapter for its format."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from napari_demix.errors import InputError
from napari_demix.io.damage import reading
from napari_demix.io.extras import require_library
from napari_demix.io.folders import SUFFIXES, adapter_for, channel_sets, entries, image_files, stem
from napari_demix.io.image import Image, distinguishing, stack
from napari_demix.io.readers import Scenes

__all__ = ["PathLike", "list_images", "list_scenes", "read_image", "read_scenes", "reading", "stem"]

PathLike = str | os.PathLike[str]


def read_image(path: PathLike | Sequence[PathLike], scene: int | str | None = None) -> Image:
    """Read a microscopy or MRI file, a Zarr or DICOM folder, or files with one channel each.

    The files of the channels come as a list, or as a folder in which their names number them.
    ``scene`` is an index or a name from ``Image.scenes``. Without it, a file with several scenes
    gives its first, with a warning that names the others.

    Raises
    ------
    InputError
        If the file is missing, damaged or of another format, or has no such scene.
    """
    with _opened(path) as (where, scenes):
        return _scene(where, scenes, _scene_index(where, tuple(dict(scenes)), scene))


def read_scenes(path: PathLike | Sequence[PathLike]) -> list[Image]:
    """Every scene of what ``read_image`` takes. One that cannot be read is named in a warning."""
    images, failures = [], []
    with _opened(path) as (where, scenes):
        for index, (name, _) in enumerate(scenes):
            try:
                images.append(_scene(where, scenes, index))
            except InputError as error:
                failures.append((name, error))
    if not images:
        raise failures[0][1]
    if failures:
        names = ", ".join(repr(name) for name, _ in failures)
        warnings.warn(f"Left out {names}. {failures[0][1]}", stacklevel=2)
    return images


def list_scenes(path: PathLike | Sequence[PathLike]) -> tuple[str, ...]:
    """The names of the scenes of what ``read_image`` takes, from the headers."""
    with _opened(path) as (_, scenes):
        return tuple(dict(scenes))


def list_images(folder: PathLike) -> list[Path]:
    """The image files of a folder, and those of its folders that are one image each.

    A folder that is itself one image, such as a DICOM series, gives itself.
    """
    folder = Path(folder).expanduser()
    with reading(folder):
        if is_one_image(folder):
            return [folder]
        files = image_files(folder)
        return [
            one for one in entries(folder) if one in files or (one.is_dir() and is_one_image(one))
        ]


def is_one_image(path: Path) -> bool:
    """Whether ``read_image`` would take this file or folder, to judge by a glance."""
    if adapter_for(path):
        return True
    files = image_files(path) if path.is_dir() and os.access(path, os.R_OK) else {}
    return set(files.values()) == {"dicom"} or bool(_channel_files(files))


def _channel_files(files: dict[Path, str]) -> dict[str, list[Path]]:
    """Numbered files that have channels of their own are separate images, such as controls."""
    fields = channel_sets(list(files))
    if not fields or set(files.values()) != {"tiff"}:
        return {}
    try:
        with _opened(next(iter(files))) as (where, scenes):
            return fields if "C" not in _scene(where, scenes, 0).axes and len(scenes) == 1 else {}
    except InputError:
        # Reading the folder will say what is wrong with this file.
        return fields


@contextmanager
def _opened(source: PathLike | Sequence[PathLike]) -> Iterator[tuple[Path, Scenes]]:
    """What to call the source, and its scenes under names that differ."""
    given = [source] if isinstance(source, str | os.PathLike) else source
    paths = [Path(one).expanduser().absolute() for one in given]
    if not paths:
        raise InputError("There are no files to read.")
    with reading(paths[0]), _scenes(paths) as scenes:
        if not scenes:
            raise InputError(f"{paths[0]} holds no image.")
        counts, seen = Counter(name for name, _ in scenes), Counter[str]()
        for index, (name, read) in enumerate(scenes):
            seen[name] += 1
            scenes[index] = name if counts[name] == 1 else f"{name} ({seen[name]})", read
        yield paths[0], scenes


def _scenes(paths: list[Path]) -> AbstractContextManager[Scenes]:
    path = paths[0]
    if len(paths) > 1:
        if all(adapter_for(one) == "dicom" for one in paths):
            return _adapter("dicom", path, paths)
        return nullcontext([("channels", partial(_stacked, paths))])
    if adapter := adapter_for(path):
        return _adapter(adapter, path)
    if not path.is_dir():
        raise InputError(f"Cannot read {path}: expected one of {', '.join(SUFFIXES)}.")
    files = image_files(path)
    if set(files.values()) == {"dicom"}:
        return _adapter("dicom", path, list(files))
    if fields := _channel_files(files):
        return nullcontext([(name, partial(_stacked, found)) for name, found in fields.items()])
    raise InputError(
        f"The folder {path} is not one image: it is neither OME-Zarr nor DICOM, and its files are "
        "not numbered channels (such as ch0 and ch1). Choose the files themselves."
    )


def _adapter(name: str, path: Path, *files: list[Path]) -> AbstractContextManager[Scenes]:
    require_library(name, path)
    return import_module(f"napari_demix.io.readers.{name}").scenes(path, *files)


def _stacked(paths: list[Path]) -> Image:
    """Channels are named by the words in which the files' names differ."""
    images = [read_image(path) for path in paths]
    own = distinguishing([image.name for image in images])
    named = [replace(one, name=word or one.name) for one, word in zip(images, own, strict=True)]
    shared = "".join(images[0].name.rsplit(own[0], 1)) if own[0] else images[0].name
    return replace(stack(named), name=shared.strip(" _-.") or paths[0].parent.name or "channels")


def _scene(path: Path, scenes: Scenes, index: int) -> Image:
    label, read = scenes[index]
    with reading(path):
        image = read()
    name = stem(path)
    if len(image.files) > 1 and adapter_for(path) == "dicom":
        name = path.parent.name
    if len(scenes) > 1:
        name = f"{name} {label}"
    elif image.path is not None and not path.is_dir():
        name = image.name
    files = tuple(dict.fromkeys((path, *image.files)))
    return replace(
        image, scenes=tuple(dict(scenes)), scene=label, name=name, path=path, files=files
    )


def _scene_index(path: Path, scenes: tuple[str, ...], scene: int | str | None) -> int:
    if scene is None:
        if len(scenes) > 1:
            warnings.warn(
                f"{path.name} has {len(scenes)} scenes. Reading {scenes[0]!r}; "
                f"choose a scene to get {', '.join(map(repr, scenes[1:]))}.",
                stacklevel=3,
            )
        return 0
    if scene in scenes:
        return scenes.index(scene)
    if str(scene).isdecimal() and int(scene) < len(scenes):
        return int(scene)
    raise InputError(f"{path.name} has no scene {scene!r}; it has {', '.join(map(repr, scenes))}.")
