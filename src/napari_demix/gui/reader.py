"""The reader that napari calls for a file, a folder, or files that are dropped as a stack."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari import current_viewer
from napari.utils.notifications import show_error

from napari_demix.errors import InputError
from napari_demix.gui.camera import follow_current_viewer
from napari_demix.gui.geometry import LayerData, as_layers
from napari_demix.io import Image, read_scenes
from napari_demix.io.folders import adapter_for
from napari_demix.io.reading import is_one_image

Paths = str | Path | list[str]


def get_reader(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    names = path if isinstance(path, list) else [path]
    # A folder is always taken, so that the user is told why it is not one image.
    if not all(Path(name).is_dir() or is_one_image(Path(name)) for name in names):
        return None
    follow_current_viewer()
    if (viewer := current_viewer()) is not None:
        viewer.layers.events.inserted.connect(_face_single_slice)
    return _read_or_say_why


def _read_or_say_why(paths: Paths) -> list[LayerData]:
    try:
        return read_as_one(paths)
    except InputError as error:
        # After a drop, napari reports only that the plugin failed.
        show_error(str(error))
        raise


def read(paths: Paths) -> list[LayerData]:
    """Layers for every scene of every file. DICOM files are taken together, as series."""
    names = paths if isinstance(paths, list) else [str(paths)]
    frames = [name for name in names if adapter_for(Path(name)) == "dicom"]
    layers = [
        layer
        for name in sorted(set(names) - set(frames), key=names.index)
        for layer in read_as_one(name)
    ]
    return layers + (read_as_one(frames) if frames else [])


def read_as_one(paths: Paths) -> list[LayerData]:
    """Layers for every scene. Several files are its channels, or the frames of a DICOM series."""
    first, *others = read_scenes(paths)
    return [layer for image in others[::-1] for layer in _hidden(image)] + as_layers(first)


def _hidden(image: Image) -> list[LayerData]:
    """Scenes lie on top of each other, so only the first is shown."""
    return [(data, look | {"visible": False}, kind) for data, look, kind in as_layers(image)]


def _face_single_slice(event: Any) -> None:
    """A lone sagittal or coronal slice would be seen edge on, as a line."""
    viewer, layer = current_viewer(), event.value
    if viewer is None or list(viewer.layers) != [layer] or "stored" not in layer.metadata:
        return
    sizes = layer.data.shape
    if sizes[-3] > 1 and sizes[-2:].count(1) == 1:
        axes = range(len(sizes))
        viewer.dims.order = (*axes[:-3], *sorted(axes[-3:], key=lambda axis: sizes[axis] > 1))
