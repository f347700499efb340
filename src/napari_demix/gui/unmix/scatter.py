"""A log-density scatter plot, with the edges of a cone that can be dragged."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QPointF, QRectF, Qt, Signal

from napari_demix.api.images.pair import Density

_GRIP = 12  # pixels


class _Plane(pg.ViewBox):
    """Hands drags that start on an edge to the plot."""

    def __init__(self, plot: "Scatter") -> None:
        super().__init__(enableMouse=False, enableMenu=False)
        self._plot = plot
        self._held: int | None = None

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        if event.isStart():
            self._held = self._plot.edge_at(event.buttonDownScenePos())
        if self._held is not None:
            event.accept()
            point = self.mapSceneToView(event.scenePos())
            self._plot.dragged.emit(self._held, np.array([point.x(), point.y()]), event.isFinish())


class Scatter(pg.GraphicsView):
    dragged = Signal(int, object, bool)
    """The edge, the point under the mouse, and whether the button has been released."""

    def __init__(self, tip: str, draggable: bool) -> None:
        super().__init__()
        self.setToolTip(tip)
        self.setMinimumHeight(200)
        self.plane = _Plane(self)
        self._plot = pg.PlotItem(viewBox=self.plane, enableMenu=False)
        self._plot.hideButtons()
        self._plot.setContentsMargins(0, 6, 8, 0)
        self.setCentralItem(self._plot)
        self.image = pg.ImageItem(axisOrder="col-major")
        self._lines = [pg.PlotCurveItem(antialias=True) for _ in range(2)]
        self._handles = pg.ScatterPlotItem(size=13)
        self._handles.setVisible(draggable)
        for item in (self.image, *self._lines, self._handles):
            self._plot.addItem(item)
        self._draggable, self._limits = draggable, np.array([[0.0, 1], [0, 1]])
        self._apex, self.handle_points = np.zeros(2), np.empty((0, 2))
        self.scene().sigMouseMoved.connect(self._hover)

    def set_theme(self, background: str, text: str) -> None:
        self.setBackground(background)
        for side in ("left", "bottom"):
            self._plot.getAxis(side).setPen(text)
            self._plot.getAxis(side).setTextPen(text)
            self._plot.getAxis(side).enableAutoSIPrefix(False)
        # Grey, so that the edges' colours stand out; a single pixel is already visible.
        table = np.tile(pg.mkColor(text).getRgb(), (256, 1))
        table[:, 3] = np.linspace(35, 255, 256) * (np.arange(256) > 0)
        self.image.setLookupTable(table.astype(np.uint8))

    def show_density(self, density: Density, labels: Sequence[str]) -> None:
        self._limits = (left, right), (bottom, top) = density.limits
        self.image.setImage(density.values, levels=(0, max(0.75 * density.values.max(), 1)))
        self.image.setRect(QRectF(left, bottom, right - left, top - bottom))
        self.plane.setRange(xRange=(left, right), yRange=(bottom, top), padding=0)
        for side, label in zip(("bottom", "left"), labels, strict=True):
            self._plot.setLabel(side, html.escape(label))

    def show_edges(self, apex: np.ndarray, edges: np.ndarray, colours: Sequence[str]) -> None:
        """Draw the two columns of ``edges`` as rays from the apex."""
        reach = (edges / (self._limits[:, 1] - apex)[:, None]).max(axis=0)
        ends = (edges / np.where(reach > 0, reach, 1)).T
        self._apex, self.handle_points = apex, apex + 0.85 * ends
        for line, end, colour in zip(self._lines, ends, colours, strict=True):
            pen = pg.mkPen(colour, width=2 if self._draggable else 1)
            line.setData(*np.column_stack([apex, apex + end]), pen=pen)
        brushes = [pg.mkBrush(colour) for colour in colours]
        self._handles.setData(*self.handle_points.T, brush=brushes, pen=pg.mkPen("w"))

    def edge_at(self, position: QPointF) -> int | None:
        """The edge within reach of a position in the scene."""
        if not self._draggable or not len(self.handle_points):
            return None
        points = [self.plane.mapViewToScene(QPointF(*p)) for p in (self._apex, *self.handle_points)]
        apex, *handles = (complex(point.x(), point.y()) for point in points)
        rays = np.array(handles) - apex
        local = (complex(position.x(), position.y()) - apex) * np.abs(rays) / rays
        distances = np.where(local.real > 0, np.abs(local.imag), np.inf)
        return int(distances.argmin()) if distances.min() < _GRIP else None

    def _hover(self, position: QPointF) -> None:
        is_near = self.edge_at(position) is not None
        shape = Qt.CursorShape.OpenHandCursor if is_near else Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(shape)
