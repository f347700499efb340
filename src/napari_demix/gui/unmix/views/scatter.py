"""A log-density scatter plot with a cone that can be dragged, and a lasso."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QPainterPath
from qtpy.QtWidgets import QGraphicsPathItem

from napari_demix.api.images.density import Density
from napari_demix.api.images.planes import APEX, Outline
from napari_demix.gui.plots import Plot

_GRIP = 12  # pixels
_FAINT = 0.15  # of the longest edge: a source that these two channels do not see has no edge


class _Plane(pg.ViewBox):
    """A drag that starts on a handle moves it, and any other draws the lasso."""

    def __init__(self, plot: "Scatter") -> None:
        super().__init__(enableMouse=False, enableMenu=False)
        self._plot = plot
        self._held: int | None = None
        self._path: list[np.ndarray] = []

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        if event.isStart():
            self._held = self._plot.handle_at(event.buttonDownScenePos())
            self._path = [self._point(event.buttonDownScenePos())]
        point = self._point(event.scenePos())
        if self._held is not None:
            self._plot.dragged.emit(self._held, point, event.isFinish())
            return
        self._path.append(point)
        self._plot.show_lasso(np.transpose(self._path))
        if event.isFinish():
            self._plot.selected.emit(np.transpose(self._path))

    def mouseClickEvent(self, event: Any) -> None:
        self._plot.show_lasso(None)
        self._plot.selected.emit(None)

    def _point(self, position: QPointF) -> np.ndarray:
        point = self.mapSceneToView(position)
        return np.array([point.x(), point.y()])


class _Edge:
    """What is drawn for one source."""

    def __init__(self, axes: pg.PlotItem) -> None:
        self.doubt, self.line = QGraphicsPathItem(), pg.PlotCurveItem(antialias=True)
        self.name = pg.TextItem()
        self.doubt.setPen(pg.mkPen(None))
        self.doubt.setZValue(-1)
        self.items = self.doubt, self.line, self.name
        for item in self.items:
            axes.addItem(item, ignoreBounds=True)

    def show(self, line: np.ndarray, doubt: np.ndarray, colour: Any) -> None:
        self.line.setData(*line, pen=pg.mkPen(colour, width=2))
        self.doubt.setPath(_fan(doubt))
        self.doubt.setBrush(pg.mkBrush(*pg.mkColor(colour).getRgb()[:3], 45))


def _fan(points: np.ndarray) -> QPainterPath:
    """The polygon through (2, n) points, taken in turn about their mean."""
    x, y = points - points.mean(axis=1, keepdims=True)
    return pg.arrayToQPath(*points[:, np.argsort(np.arctan2(y, x))])


class Scatter(Plot):
    dragged = Signal(int, object, bool)
    """The source or APEX, the point under the mouse, and whether the button has been released."""
    selected = Signal(object)
    """A (2, corners) polygon, or None."""

    def __init__(self) -> None:
        super().__init__(
            "Drag a handle to adjust a source; the shading is its uncertainty. "
            "Draw around pixels to light them up in the image.",
            210,
            _Plane(self),
        )
        self.image, self.lasso = pg.ImageItem(axisOrder="col-major"), pg.PlotCurveItem()
        self._handles = pg.ScatterPlotItem(size=13)
        self.marker = pg.ScatterPlotItem(size=14, symbol="+", pen=None, brush="#ff5f3b")
        for depth, item in enumerate((self.image, self.lasso, self._handles, self.marker)):
            item.setZValue(depth - 0.5)
            self.axes.addItem(item, ignoreBounds=True)
        self.edges: list[_Edge] = []
        self.handles: dict[int, np.ndarray] = {}
        self._limits = np.array([[0.0, 1], [0, 1]])
        self._apex: np.ndarray | None = None
        self.scene().sigMouseMoved.connect(self._hover)

    def set_theme(self, name: str) -> None:
        super().set_theme(name)
        # Grey, so that the edges' colours stand out; a single pixel is already visible.
        table = np.tile(pg.mkColor(self.ink).getRgb(), (256, 1))
        table[:, 3] = np.linspace(35, 255, 256) * (np.arange(256) > 0)
        self.image.setLookupTable(table.astype(np.uint8))

    def show_density(self, density: Density, labels: Sequence[str]) -> None:
        self._limits = (left, right), (bottom, top) = density.limits
        self.image.setImage(density.values, levels=(0, max(0.75 * density.values.max(), 1)))
        self.image.setRect(QRectF(left, bottom, right - left, top - bottom))
        self.plane.setRange(xRange=(left, right), yRange=(bottom, top), padding=0)
        self.label_axes(*labels)
        for side in ("left", "bottom"):
            self.axes.showAxis(side, any(labels))
        self.show_lasso(None)
        self.show_marker(None)

    def show_outline(self, outline: Outline, names: Sequence[str], colours: Sequence[str]) -> None:
        while len(self.edges) < len(outline.sources):
            self.edges.append(_Edge(self.axes))
        self.handles, self._apex = {}, outline.apex
        lengths = np.linalg.norm(outline.corners, axis=0)
        for k, edge in enumerate(self.edges):
            is_shown = k < len(lengths) and (
                self._apex is None or lengths[k] > _FAINT * lengths.max()
            )
            for item in edge.items:
                item.setVisible(bool(is_shown))
            if is_shown:
                source = outline.sources[k]
                self._draw(edge, outline, k, names[source], self.legible(colours[source]))
        brushes = [pg.mkBrush(self.legible(colours[source])) for source in self.handles]
        if outline.apex is not None and outline.holds_apex:
            self.handles[APEX] = outline.apex
            brushes.append(pg.mkBrush("#8a8f98"))
        points = np.reshape(list(self.handles.values()), (-1, 2))
        self._handles.setData(*points.T, brush=brushes, pen=pg.mkPen(self.ink))

    def _draw(self, edge: _Edge, outline: Outline, k: int, name: str, colour: Any) -> None:
        handle, apex = outline.corners[:, k], outline.apex
        if apex is None:
            neighbours = outline.corners[:, [k - 1, (k + 1) % len(outline.sources)]]
            middles = (neighbours + handle[:, None]) / 2
            edge.show(np.insert(middles, 1, handle, axis=1), outline.doubts[k], colour)
        else:
            end = self._end(apex, handle)
            ends = [self._end(apex, one) for one in outline.doubts[k].T]
            edge.show(np.column_stack([apex, end]), _wedge(apex, end, np.transpose(ends)), colour)
            handle = apex + 0.85 * (end - apex)
        self.handles[outline.sources[k]] = handle
        x, y = (handle - self._limits[:, 0]) / np.ptp(self._limits, axis=1)
        is_below = y < 0.4 if apex is None else y > 0.9
        if (edge.name.toPlainText(), edge.name.color) != (name, colour):
            edge.name.setText(name, colour)
        edge.name.fill = pg.mkBrush(*self.backgroundBrush().color().getRgb()[:3], 170)
        edge.name.setAnchor((np.clip(1.4 * x - 0.2, 0, 1), -0.2 if is_below else 1.2))
        edge.name.setPos(*handle)

    def _end(self, apex: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Where a ray leaves the plot."""
        room = np.where(direction > 0, self._limits[:, 1] - apex, apex - self._limits[:, 0])
        return apex + direction / (np.abs(direction) / np.maximum(room, 1e-300) + 1e-300).max()

    def show_lasso(self, path: np.ndarray | None) -> None:
        closed = np.empty((2, 0)) if path is None else np.column_stack([path, path[:, 0]])
        self.lasso.setData(*closed, pen=pg.mkPen("#ff5f3b", width=1.5))

    def show_marker(self, point: np.ndarray | None) -> None:
        points = np.empty((2, 0)) if point is None or np.isnan(point).any() else point[:, None]
        self.marker.setData(*points)

    def handle_at(self, position: QPointF) -> int | None:
        """The handle within reach of a position in the scene, or else the edge."""

        def on_screen(point: np.ndarray) -> complex:
            place = self.plane.mapViewToScene(QPointF(*point))
            return complex(place.x(), place.y())

        mouse = complex(position.x(), position.y())
        distances = {key: abs(on_screen(point) - mouse) for key, point in self.handles.items()}
        if self._apex is not None and min(distances.values(), default=0) >= _GRIP:
            apex = on_screen(self._apex)
            for key in distances.keys() - {APEX}:
                local = (mouse - apex) / np.exp(1j * np.angle(on_screen(self.handles[key]) - apex))
                distances[key] = 2 * abs(local.imag) if local.real > 0 else np.inf
        nearest = min(distances, key=distances.__getitem__, default=None)
        return nearest if nearest is not None and distances[nearest] < _GRIP else None

    def _hover(self, position: QPointF) -> None:
        is_near = self.handle_at(position) is not None
        shape = Qt.CursorShape.OpenHandCursor if is_near else Qt.CursorShape.CrossCursor
        self.viewport().setCursor(shape)


def _wedge(apex: np.ndarray, end: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A fan from the apex to far outside the plot, between the ends that turn furthest."""
    turns = np.angle([1, 1j] @ (ends - apex[:, None]) * ([1, -1j] @ (end - apex)))
    rim = np.column_stack([ends[:, turns.argmin()], end, ends[:, turns.argmax()]])
    return np.column_stack([apex, apex[:, None] + 4 * (rim - apex[:, None])])
