"""One adapter for each format that is read.

Each has a context manager ``scenes(path)``, which gives ``Scenes`` while the file is open. An
image that is still to be read from opens the file again for each chunk.
"""

from collections.abc import Callable

from napari_demix.io.image import Image

Scenes = list[tuple[str, Callable[[], Image]]]
"""The name of each scene, and what reads it."""
