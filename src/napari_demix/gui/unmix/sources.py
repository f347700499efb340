"""The layers of one image's sources."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.utils.colormaps import ensure_colormap

from napari_demix.api.images.fit import Fit
from napari_demix.gui.geometry import COLOURS
from napari_demix.gui.outputs import Outputs
from napari_demix.gui.unmix.inputs import Selection
from napari_demix.progress import Progress

_LAZY_BYTES = 1e9


def compute_sources(fit: Fit, progress: Progress) -> Any:
    """The sources, lazy only if they are large."""
    sources = fit.separate(fit.signal, progress)
    return np.asarray(sources) if sources.nbytes < _LAZY_BYTES else sources


def upper_limits(fit: Fit) -> np.ndarray:
    """The upper contrast limit of each source."""
    amounts = fit.separate(fit.sample)
    bright = np.maximum(np.percentile(amounts, 99.9, axis=1), 0.2 * amounts.max(axis=1))
    return np.where(bright, bright, 1)


class SourceLayers:
    def __init__(self, viewer: ViewerModel, selection: Selection) -> None:
        self._viewer, self._outputs = viewer, Outputs(viewer)
        self.selection = selection
        self._count = 0

    def show(self, fit: Fit, sources: Any, limits: np.ndarray) -> None:
        """Add or update the layers. The inputs are hidden, since their light would add to ours."""
        self._count, inputs = fit.n_sources, self.selection.layers
        self._outputs.keep_only(range(self._count))
        placing = {key: inputs[0].metadata[key] for key in ("affine",) if key in inputs[0].metadata}
        for k, (name, colormap) in enumerate(zip(fit.names, self._colormaps(fit), strict=True)):
            self._outputs.put(
                k,
                sources[k],
                name=f"{name} unmixed",
                colormap=colormap,
                blending="additive",
                contrast_limits=(0, float(limits[k])),
                metadata=placing | _record(fit, k),
                **self.selection.geometry,
            ).visible = True
        for layer in inputs:
            layer.visible = False

    def update(self, fit: Fit, sources: Any, index: tuple[Any, ...] | None = None) -> None:
        """Replace all values, or those at an index, and keep how the user has set the layers."""
        for k, layer in self._present():
            if index is None:
                layer.data = sources[k]
                layer.metadata.update(_record(fit, k))
            else:
                layer.data[index] = sources[k]
                layer.refresh(extent=False)

    def visible_index(self) -> tuple[Any, ...] | None:
        """The slice on screen, or None if the layers cannot be written in place."""
        layers = [layer for _, layer in self._present()]
        if not layers or not isinstance(layers[0].data, np.ndarray):
            return None
        layer, dims = layers[0], self._viewer.dims
        point = np.clip(
            np.round(layer.world_to_data(dims.point)), 0, np.array(layer.data.shape) - 1
        )
        shown = [axis - dims.ndim + layer.ndim for axis in dims.displayed]
        return tuple(slice(None) if axis in shown else int(at) for axis, at in enumerate(point))

    def colour(self, source: int) -> str:
        layer = self._outputs.get(source)
        colormap = ensure_colormap("gray") if layer is None else layer.colormap
        red, green, blue = (round(220 * part) for part in colormap.map(np.ones(1))[0, :3])
        return f"#{red:02x}{green:02x}{blue:02x}"

    def _present(self) -> list[tuple[int, Any]]:
        layers = ((k, self._outputs.get(k)) for k in range(self._count))
        return [(k, layer) for k, layer in layers if layer is not None]

    def _colormaps(self, fit: Fit) -> list[Any]:
        """Each source keeps the colour of its own channel, if the channels have colours."""
        inputs = self.selection.layers
        if len(inputs) > 1:
            own = [inputs[peak].colormap for peak in fit.mixing.argmax(axis=0)]
            if len({colormap.name for colormap in own} - {"gray"}) == len(own):
                return own
        return [COLOURS[k % len(COLOURS)] for k in range(fit.n_sources)]


def _record(fit: Fit, source: int) -> dict[str, Any]:
    return {"source": source, "method": fit.method, "mixing": fit.mixing, "offset": fit.offset}
