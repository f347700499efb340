"""Choose the adapter for a file, and turn its failures into messages that name the file."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from napari_demix.errors import InputError
from napari_demix.io.image import Image

# Each adapter has scenes(path) and read(path, scene_index).
_ADAPTERS = {".nii.gz": "nifti", ".nii": "nifti", ".tiff": "tiff", ".tif": "tiff", ".lsm": "tiff"}
SUFFIXES = tuple(_ADAPTERS)

PathLike = str | os.PathLike[str]


def read_image(path: PathLike, scene: int | str | None = None) -> Image:
    """Read a TIFF (ImageJ, OME, LSM) or NIfTI file.

    ``scene`` is an index or a name from ``Image.scenes``. Without it, a file with several scenes
    gives its first, with a warning that names the others.

    Raises
    ------
    InputError
        If the file is missing, damaged or of another format, or has no such scene.
    """
    path = Path(path).expanduser()
    with reading(path):
        suffix = next((s for s in SUFFIXES if path.name.lower().endswith(s)), None)
        if suffix is None:
            raise InputError(f"Cannot read {path}: expected one of {', '.join(SUFFIXES)}.")
        adapter = import_module(f"napari_demix.io.{_ADAPTERS[suffix]}")
        scenes = adapter.scenes(path)
        index = _scene_index(path, scenes, scene)
        image = adapter.read(path, index)
    name = stem(path) if len(scenes) == 1 else f"{stem(path)} {scenes[index]}"
    return replace(image, scenes=scenes, name=name, path=path)


def stem(path: PathLike) -> str:
    """The name of an image file without its suffixes.

    >>> stem("data/sub-01_bold.nii.gz"), stem("cells.v2.ome.tif")
    ('sub-01_bold', 'cells.v2')
    """
    name = Path(path).name
    for suffix in (*SUFFIXES, ".hdr", ".img", ".ome"):
        if name.lower().endswith(suffix):
            name = name[: -len(suffix)]
    return name


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report whatever a library raises on a bad file as an InputError with the file's name."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"Cannot read {path}: {error}") from error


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
