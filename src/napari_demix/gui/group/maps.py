"""The layers of a study: one component's maps over an underlay."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.utils import Colormap

from napari_demix.api.studies.results import TestResult
from napari_demix.api.studies.study import Study
from napari_demix.gui.geometry import placed
from napari_demix.gui.outputs import Outputs
from napari_demix.io import Image

LEVEL = 0.05

_NETWORK = Colormap(
    [
        (0.8, 0.5, 1, 1),
        (0.5, 0.2, 0.8, 0),
        (0, 0.5, 0.2, 0),
        (0, 0.7, 0.25, 0.75),
        (0.5, 1, 0.5, 1),
    ],
    controls=[0, 0.4, 0.6, 0.75, 1],
    name="demix network",
)
_SIGNED = Colormap(
    [(0.4, 1, 1, 1), (0, 0.25, 1, 1), (0.15, 0.15, 0.15, 1), (1, 0.1, 0, 1), (1, 1, 0.2, 1)],
    controls=[0, 0.3, 0.5, 0.7, 1],
    name="demix signed",
)


class StudyLayers:
    """Maps are 3D, so that no component axis shares a slider with the time of open scans."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer, self._outputs = viewer, Outputs(viewer)

    def clear(self) -> None:
        self._outputs.keep_only([])

    def show(self, study: Study, result: TestResult | None, component: int) -> None:
        """Show one component, and move to its peak."""
        number = f"component {component + 1}"
        network = np.where(study.mask, study.population[component], np.nan)
        maps: dict[str, tuple[str, np.ndarray, dict[str, Any]]] = {
            "population": (f"{number} population", network, {"colormap": _NETWORK})
        }
        focus = network
        if result is not None:
            if result.effect is not None:
                look = {"colormap": _SIGNED, "visible": False}
                maps["effect"] = f"{number} effect of {result.name}", result.effect[component], look
            z = result.significant(LEVEL)[component]
            name = f"{number} z of {result.name}, FDR < {LEVEL:g}"
            maps["significance"] = name, z, {"colormap": _SIGNED}
            focus = np.abs(z) if np.isfinite(z).any() else network
        self._outputs.keep_only(["underlay", *maps])
        if self._outputs.get("underlay") is None:
            top = 1.4 * np.percentile(study.mean_image[study.mask], 99)
            self._put(study, "underlay", "mean image", study.mean_image, contrast_limits=(0, top))
        for key, (name, values, look) in maps.items():
            limit = float(np.nan_to_num(np.abs(values)).max()) or 1.0
            self._put(study, key, name, values, contrast_limits=(-limit, limit), **look)
        data, geometry = placed(Image(np.nan_to_num(focus), "XYZ", affine=study.affine))
        peak = np.unravel_index(data.argmax(), data.shape)
        point = geometry["translate"] + np.multiply(peak, geometry["scale"])
        self._viewer.dims.set_point(range(self._viewer.dims.ndim)[-3:], point)

    def _put(self, study: Study, key: str, name: str, values: np.ndarray, **look: Any) -> None:
        data, arguments = placed(Image(values, "XYZ", affine=study.affine, name=name))
        self._outputs.put(key, data, **arguments, **look)
