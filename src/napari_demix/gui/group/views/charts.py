"""The plots of the dock."""

import html
from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent

from napari_demix.api.studies.viewing.colours import DIVERGING, SERIES
from napari_demix.gui.plots import Plot

if TYPE_CHECKING:
    from napari_demix.api.studies.viewing.profiles import Profile, Series


class Chart(Plot):
    def __init__(self, tip: str, height: int) -> None:
        super().__init__(tip, height)
        self.setFixedHeight(height)
        self.axes.setContentsMargins(0, 6, 8, 4)


class Curves(Chart):
    """Up to two curves, the second in grey behind the first, and perhaps a mark on the x axis."""

    def __init__(self, tip: str, height: int = 120) -> None:
        super().__init__(tip, height)
        behind = self.axes.plot(pen=SERIES[-1], connect="finite")
        self.curves = [self.axes.plot(pen=SERIES[0], connect="finite"), behind]
        self.mark = pg.InfiniteLine(pen=pg.mkPen(SERIES[1], style=Qt.PenStyle.DashLine))
        self.axes.addItem(self.mark, ignoreBounds=True)
        self.draw()

    def draw(self, *curves: tuple[Any, Any], mark: float | None = None) -> None:
        for index, item in enumerate(self.curves):
            item.setData(*(curves[index] if index < len(curves) else ([], [])))
        self.mark.setVisible(mark is not None)
        self.mark.setPos(mark or 0)


class Trace(Curves):
    """The log-likelihood after each iteration."""

    def __init__(self) -> None:
        super().__init__("The log-likelihood, which levels off as the fit converges")
        self.label_axes("iteration", "log-likelihood")

    def follow(self, trace: np.ndarray) -> None:
        self.draw((np.arange(len(trace)), trace))
        self.plane.setXRange(0, max(len(trace), 10))


class Matrix(Chart):
    """Signed values in cells, the first row on top. Some cells can be starred."""

    picked = Signal(int, int)

    def __init__(self, tip: str, height: int) -> None:
        super().__init__(tip, height)
        self.image, self.stars = pg.ImageItem(axisOrder="row-major"), pg.ScatterPlotItem(size=5)
        self.image.setColorMap(pg.ColorMap(None, DIVERGING))
        self.axes.addItem(self.image)
        self.axes.addItem(self.stars)
        self.plane.invertY()

    def draw(self, values: np.ndarray, limit: float, starred: np.ndarray | None = None) -> None:
        self.image.setImage(values, levels=(-limit, limit))
        self.image.setPos(0.5, 0.5)
        rows, columns = np.nonzero([[]] if starred is None else starred)
        self.stars.setData(columns + 1, rows + 1, brush="k", pen="w")
        for side, size in zip(("left", "bottom"), values.shape, strict=True):
            numbers = range(1, size + 1, -(-size * 25 // self.height()))
            self.axes.getAxis(side).setTicks([[(number, str(number)) for number in numbers]])
        height, width = values.shape
        self.plane.setRange(xRange=(0.5, width + 0.5), yRange=(0.5, height + 0.5), padding=0)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = self.plane.mapSceneToView(self.mapToScene(event.pos()))
        cell = round(point.y()) - 1, round(point.x()) - 1
        shape = getattr(self.image.image, "shape", (0, 0))
        if all(0 <= index < size for index, size in zip(cell, shape, strict=True)):
            self.picked.emit(*cell)


class ProfileChart(Chart):
    """A dot for each subject, and means or fitted lines with their intervals."""

    def __init__(self, tip: str) -> None:
        super().__init__(tip, 180)
        self.profile: Profile | None = None
        self._parts: list[_SeriesItems] = []

    def draw(self, profile: "Profile", units: str) -> None:
        self.profile, colours = profile, cycle(SERIES)
        # Moving items is several times as quick as making them anew.
        while len(self._parts) < len(profile.series):
            self._parts.append(_SeriesItems(self.axes, SERIES[len(self._parts) % len(SERIES)]))
        for index, parts in enumerate(self._parts):
            parts.draw(profile, profile.series[index] if index < len(profile.series) else None)
        self.axes.getAxis("bottom").setTicks(
            [list(enumerate(profile.levels))] if profile.levels else None
        )
        if profile.levels:
            self.plane.setXRange(-0.5, len(profile.levels) - 0.5, padding=0)
        else:
            self.plane.enableAutoRange(x=True)
        key = [
            f'<span style="color: {next(colours)}">● {html.escape(one.name)}</span>'
            for one in profile.series
            if one.name
        ]
        self.axes.getAxis("bottom").setLabel(" &nbsp; ".join([html.escape(profile.by), *key]))
        self.axes.getAxis("left").setLabel(html.escape(units))


class _SeriesItems:
    def __init__(self, axes: Any, colour: str) -> None:
        def faint(alpha: int) -> QColor:
            return QColor(*QColor(colour).getRgb()[:3], alpha)

        bold = pg.mkPen(colour, width=2)
        self._paths = pg.PlotCurveItem(pen=faint(70), antialias=True)
        self._dots = pg.ScatterPlotItem(size=5, pen=None, brush=faint(150))
        self._bars = pg.PlotCurveItem(pen=bold, connect="pairs")
        self._edges = pg.PlotCurveItem(pen=pg.mkPen(colour, style=Qt.PenStyle.DashLine))
        self._line = pg.PlotCurveItem(pen=bold, antialias=True)
        self._means = pg.ScatterPlotItem(size=9, symbol="s", pen=None, brush=colour)
        self._items = self._paths, self._dots, self._bars, self._edges, self._line, self._means
        for item in self._items:
            axes.addItem(item)

    def draw(self, profile: "Profile", series: "Series | None") -> None:
        for item in self._items:
            item.clear()
        if series is None:
            return
        x, y, subjects = (series.points[name].to_numpy() for name in ("x", "y", "subject"))
        along, mean, low, high = series.summary.to_numpy(float).T
        if profile.is_repeated:
            self._paths.setData(x, y, connect=np.append(subjects[1:] == subjects[:-1], False))
        self._dots.setData(x + series.jitter(profile), y)
        if profile.is_repeated or not profile.levels:
            self._line.setData(along, mean)
        if profile.levels:
            ends = np.where(np.isfinite(low), [low, high], mean)
            self._bars.setData(along.repeat(2), ends.T.ravel(), connect="pairs")
            self._means.setData(along, mean)
        elif len(along):
            self._edges.setData(_joined([along, along]), _joined([low, high]), connect="finite")


def _joined(curves: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.append(curve, np.nan) for curve in curves])
