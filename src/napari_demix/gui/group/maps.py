"""The layers of a study: one component's maps over an underlay."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.utils import Colormap

from napari_demix.api.studies.viewing.pictures import NETWORK, Overlay
from napari_demix.api.studies.viewing.space import Underlay
from napari_demix.gui.geometry import placed
from napari_demix.gui.outputs import Outputs
from napari_demix.io import Image

_KEYS = ("underlay", "network", "effect", "significance", "preview", "mask")


class StudyLayers:
    """Maps are 3D, so that no component axis shares a slider with the time of open scans."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer, self._outputs = viewer, Outputs(viewer)
        self.underlay: Underlay | None = None
        self.overlays: dict[str, tuple[str, Overlay]] = {}
        """By key, each map's name and values."""
        self._leading = "network"

    def get(self, key: str) -> Any:
        return self._outputs.get(key)

    def are_shown(self) -> bool:
        return any(self.get(key) is not None for key in _KEYS)

    def remove(self, *keys: str) -> None:
        self._outputs.keep_only([key for key in _KEYS if key not in keys])
        self.overlays = {key: one for key, one in self.overlays.items() if key not in keys}

    def clear(self) -> Iterator[None]:
        for key in reversed(_KEYS):
            self.remove(key)
            yield

    def visible(self, units: str) -> list[tuple[str, Overlay]]:
        """The maps that are switched on, lowest first, labelled, with the limits they have now."""
        maps = []
        for key in _KEYS:
            if key in self.overlays and (layer := self.get(key)) is not None and layer.visible:
                name, overlay = self.overlays[key]
                has_units = key != "significance" and not name.endswith(": membership")
                limit = max(map(abs, layer.contrast_limits))
                maps.append((name + f", {units}" * has_units, replace(overlay, limit=limit)))
        return maps

    def put_underlay(self, underlay: Underlay) -> None:
        """Below the maps. It is made anew, since its grid may differ."""
        self.remove("underlay")
        self.underlay = underlay
        self._put("underlay", underlay.name, underlay, contrast_limits=underlay.limits)

    def put_preview(self, mean_image: Underlay, mask: np.ndarray) -> None:
        """A mask on the image's grid, over everything else."""
        self.remove("preview", "mask")
        self._put("preview", "mean image (preview)", mean_image, contrast_limits=mean_image.limits)
        inside = replace(mean_image, values=np.where(mask > 0, np.float32(1), np.nan))
        look = {"colormap": "bop orange", "opacity": 0.4, "contrast_limits": (0, 1)}
        self._put("mask", "mask (preview)", inside, **look)

    def put(self, key: str, name: str, overlay: Overlay) -> None:
        self.overlays[key], look = (name, overlay), {}
        if is_new := self.get(key) is None:
            title = "demix network" if overlay.colours is NETWORK else "demix signed"
            colours = Colormap([*overlay.colours.values()], controls=[*overlay.colours], name=title)
            look = {"colormap": colours, "visible": key != "effect"}
        self._put(key, name, overlay, contrast_limits=(-overlay.limit, overlay.limit), **look)
        if is_new:
            self.lead_with(self._leading)

    def blank(self, key: str) -> None:
        """Empty a layer whose map is out of date, and keep its place and settings."""
        if key in self.overlays and self.get(key) is not None:
            overlay = self.overlays[key][1]
            nothing = np.broadcast_to(np.float32(np.nan), overlay.values.shape)
            self.put(key, f"{key}: not tested", replace(overlay, values=nothing))
        self.overlays.pop(key, None)

    def lead_with(self, key: str) -> None:
        """Give the colour bar to the network or the significance map, and let nothing cover it."""
        self._leading = key
        network, significance = self.get("network"), self.get("significance")
        if significance is not None:
            significance.visible = significance.colorbar.visible = key == "significance"
        if network is not None:
            network.colorbar.visible = key == "network" or significance is None

    def _put(self, key: str, name: str, volume: Overlay | Underlay, **look: Any) -> None:
        """A new layer goes below those of later keys."""
        image = Image(volume.values, "XYZ", affine=volume.affine, name=_plain(name))
        (data, arguments), layers = placed(image), self._viewer.layers
        is_new, selected = self.get(key) is None, layers.selection.active
        layer = self._outputs.put(key, data, **arguments, **look)
        later = [self.get(one) for one in _KEYS[_KEYS.index(key) + 1 :]] if is_new else []
        if above := [layers.index(one) for one in later if one is not None]:
            layers.move(layers.index(layer), min(above))
            layers.selection.active = selected


def _plain(name: str) -> str:
    """napari shows a layer's name in tooltips, where Qt would take a tag for markup.

    An invisible word joiner makes it no tag.
    """
    return re.sub(r"<(?! )|&(?=lt;)", "\\g<0>\N{WORD JOINER}", name)
