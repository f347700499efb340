"""Which layers the Unmix dock works on, and along which axis."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer

from napari_demix.api.images.channels import likely_axis
from napari_demix.errors import InputError
from napari_demix.gui.geometry import as_image, axes_of, finest, shared_geometry
from napari_demix.gui.outputs import is_ours

if TYPE_CHECKING:
    from napari_demix.gui.unmix.view import UnmixView

_AXIS_NAMES = {"C": "channels", "T": "time", "Z": "z", "Y": "y", "X": "x"}


@dataclass(frozen=True)
class Selection:
    """What ``unmix`` is to be given, and where its sources go."""

    layers: list[Any]
    image: Any
    axis: int
    geometry: dict[str, Any]


class Inputs:
    """Keeps the list of layers up to date, and ticks the image that was opened last."""

    def __init__(self, viewer: ViewerModel, view: "UnmixView") -> None:
        self._viewer, self._view = viewer, view
        self._axis_of: Any = None
        viewer.layers.events.inserted.connect(self._on_insert)
        viewer.layers.events.removed.connect(self._refresh)
        viewer.layers.events.renamed.connect(self._refresh)
        view.layers.changed.connect(self._offer_axes)
        active, images = viewer.layers.selection.active, self._images()
        self._offer(
            self._channels_like(active if active in images else images[-1]) if images else []
        )

    def selection(self) -> Selection:
        layers, axis = self._view.layers.ticked, self._view.axis.value
        if not layers:
            raise InputError(
                "Tick the layers to unmix. To try it out, use File > Open Sample > napari-demix."
            )
        if len(layers) > 1:
            if coloured := [layer.name for layer in layers if layer.rgb]:
                raise InputError(f"{coloured[0]} has three channels of its own. Tick it alone.")
            geometry = shared_geometry(layers, None)
            return Selection(layers, [as_image(layer) for layer in layers], 0, geometry)
        if finest(layers[0]).ndim < 3:
            raise InputError(f"{layers[0].name} is one channel. Tick the other channels too.")
        if axis is None:
            raise InputError(f"Choose the axis that holds the channels of {layers[0].name}.")
        return Selection(layers, as_image(layers[0]), axis, shared_geometry(layers, axis))

    def _images(self) -> list[Any]:
        return [
            one for one in self._viewer.layers if isinstance(one, ImageLayer) and not is_ours(one)
        ]

    def _channels_like(self, layer: Any) -> list[Any]:
        """The layers that seem to be channels of one image with this one."""
        images = self._images()
        if origin := layer.metadata.get("channel_of"):
            return [one for one in images if one.metadata.get("channel_of") == origin]
        if set("CT") & set(axes_of(layer)):
            return [layer]
        alike = [one for one in images if "channel_of" not in one.metadata]
        alike = [one for one in alike if finest(one).shape == finest(layer).shape]
        siblings = [one for one in alike if one.source == layer.source]
        return siblings if len(siblings) > 1 or layer.ndim > 2 else alike

    def _on_insert(self, event: Any) -> None:
        if event.value in self._images():
            self._offer(self._channels_like(event.value))

    def _refresh(self) -> None:
        self._offer(self._view.layers.ticked)

    def _offer(self, ticked: list[Any]) -> None:
        self._view.layers.offer([(layer.name, layer) for layer in self._images()], ticked)
        self._offer_axes()

    def _offer_axes(self) -> None:
        layers = self._view.layers.ticked
        stacked = layers[0] if len(layers) == 1 and finest(layers[0]).ndim > 2 else None
        self._view.show_axis(stacked is not None)
        if stacked is not None and stacked is not self._axis_of:
            axes, shape = axes_of(stacked), finest(stacked).shape
            likely = likely_axis(axes, shape)
            choices: list[tuple[str, int | None]] = [
                (f"{_AXIS_NAMES.get(letter, f'axis {axis}')} ({size})", axis)
                for axis, (letter, size) in enumerate(zip(axes, shape, strict=True))
                if size > 1
            ]
            self._view.axis.offer([("choose…", None)] * (likely is None) + choices, likely)
        self._axis_of = stacked
