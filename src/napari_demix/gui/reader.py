"""The reader that napari calls for TIFF and NIfTI files."""

from collections.abc import Callable
from pathlib import Path

from napari_demix.gui.camera import follow_current_viewer
from napari_demix.gui.geometry import LayerData, as_layers
from napari_demix.io import SUFFIXES, read_image

Paths = str | Path | list[str]


def get_reader(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    names = path if isinstance(path, list) else [path]
    if not all(str(name).lower().endswith(SUFFIXES) for name in names):
        return None
    follow_current_viewer()
    return read


def read(paths: Paths) -> list[LayerData]:
    """Layers for every scene of every file."""
    layers = []
    for path in paths if isinstance(paths, list) else [paths]:
        first = read_image(path, 0)
        for image in [first, *(read_image(path, k) for k in range(1, len(first.scenes)))]:
            layers += as_layers(image)
    return layers
