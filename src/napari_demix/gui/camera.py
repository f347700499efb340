"""Show MRI with anterior up and left on the left, and microscopy as napari does."""

from typing import Any
from weakref import WeakSet, ref

_NEUROLOGICAL = ("up", "right")
_followed: WeakSet[Any] = WeakSet()


def follow_anatomy(viewer: Any) -> None:
    """From now on, turn the camera while the viewer holds a layer with a world affine."""
    if viewer in _followed:
        return
    _followed.add(viewer)
    alive, usual = ref(viewer), None

    def turn() -> None:
        nonlocal usual
        if (current := alive()) is None:
            return
        camera = current.scene.camera
        has_anatomy = any("affine" in layer.metadata for layer in current.layers)
        if has_anatomy and usual is None:
            usual, camera.orientation2d = camera.orientation2d, _NEUROLOGICAL
        elif not has_anatomy and usual is not None:
            camera.orientation2d, usual = usual, None

    viewer.layers.events.inserted.connect(turn)
    viewer.layers.events.removed.connect(turn)
    turn()


def follow_current_viewer() -> None:
    """For readers and samples, which napari does not tell where their layers go."""
    from napari import current_viewer

    if (viewer := current_viewer()) is not None:
        follow_anatomy(viewer)
