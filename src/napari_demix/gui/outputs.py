"""The layers that a dock has added, which are the only ones that it may change."""

from collections.abc import Sequence
from typing import Any

from napari.components import ViewerModel

_MARK = "demix"


def is_ours(layer: Any) -> bool:
    return _MARK in layer.metadata


class Outputs:
    """Image layers by key. One that the user has deleted stays deleted until it is put again."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._layers: dict[Any, Any] = {}

    def get(self, key: Any) -> Any:
        layer = self._layers.get(key)
        return layer if layer in self._viewer.layers else None

    def put(self, key: Any, data: Any, **arguments: Any) -> Any:
        """Add a layer, or give the one that is there new data, a new name and new limits."""
        metadata = arguments.pop("metadata", {}) | {_MARK: key}
        if (layer := self.get(key)) is None:
            arguments |= {"metadata": metadata, "rgb": False}
            self._layers[key] = self._viewer.add_image(data, **arguments)
        else:
            layer.data, layer.name, layer.metadata = data, arguments["name"], metadata
            layer.contrast_limits_range = layer.contrast_limits = arguments["contrast_limits"]
        return self._layers[key]

    def keep_only(self, keys: Sequence[Any]) -> None:
        for key in [key for key in self._layers if key not in keys]:
            if (layer := self.get(key)) is not None:
                self._viewer.layers.remove(layer)
            del self._layers[key]
