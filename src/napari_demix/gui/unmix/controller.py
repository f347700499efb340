"""What the Unmix dock does."""

from collections.abc import Callable
from contextlib import suppress
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.components import ViewerModel
from napari.utils.theme import get_theme

from napari_demix.api.images.fit import Fit
from napari_demix.api.images.pair import SourcePair
from napari_demix.api.images.unmix import unmix
from napari_demix.errors import InputError
from napari_demix.gui.geometry import LayerData
from napari_demix.gui.reader import read
from napari_demix.gui.unmix.inputs import Inputs, Selection
from napari_demix.gui.unmix.sources import SourceLayers, compute_sources, upper_limits
from napari_demix.progress import Progress

if TYPE_CHECKING:
    from napari_demix.gui.unmix.view import UnmixView


class UnmixController:
    def __init__(self, viewer: ViewerModel, view: "UnmixView") -> None:
        self._viewer, self._view = viewer, view
        self._inputs = Inputs(viewer, view)
        self.fit: Fit | None = None
        """What the layers show, or will once the worker has caught up."""
        self._found: Fit | None = None
        self._pair: SourcePair | None = None
        self._layers: SourceLayers | None = None
        self._running: Selection | None = None
        self._is_behind = False

        view.open_button.clicked.connect(self._open)
        view.panel.run_button.clicked.connect(self.run)
        view.pair.currentIndexChanged.connect(self._choose_pair)
        view.mixed.dragged.connect(self._drag)
        view.reset_button.clicked.connect(self._reset)
        view.previews.failed.connect(view.panel.complain)
        viewer.layers.events.removed.connect(self._on_remove)
        viewer.events.theme.connect(self._apply_theme)
        self._apply_theme()

    def run(self) -> None:
        panel, count = self._view.panel, self._view.count.value() or None
        try:
            selection = self._running = self._inputs.selection()
        except InputError as error:
            panel.complain(str(error))
            return

        def work(progress: Progress) -> tuple[Any, ...]:
            options: dict[str, Any] = {"channel_axis": selection.axis, "progress": progress}
            fit = unmix(selection.image, count, warn=False, **options)
            return fit, compute_sources(fit, progress), upper_limits(fit)

        panel.show_progress("Starting", 0)
        panel.jobs.start(work, lambda result: self._show(selection, *result))

    def _open(self) -> None:
        def work(progress: Progress) -> list[LayerData]:
            progress("Reading", 0)
            return read(paths)

        def add(layers: list[LayerData]) -> None:
            self._view.panel.say("")
            for data, arguments, _ in layers:
                self._viewer.add_image(data, **arguments)

        if paths := self._view.ask_for_files():
            self._running = None
            self._view.panel.jobs.start(work, add)

    def _show(self, selection: Selection, fit: Fit, sources: Any, limits: np.ndarray) -> None:
        self._view.previews.cancel()
        earlier = self._layers and self._layers.selection
        is_rerun = earlier and (earlier.layers, earlier.axis) == (selection.layers, selection.axis)
        if self._layers is None or not is_rerun:
            self._layers = SourceLayers(self._viewer, selection)
        self._layers.show(fit, sources, limits)
        self.fit = self._found = fit
        pairs = list(combinations(range(fit.n_sources), 2))
        self._view.pair.offer([(f"{fit.names[a]} and {fit.names[b]}", (a, b)) for a, b in pairs], 0)
        self._view.pair.setVisible(len(pairs) > 1)
        self._view.results.setVisible(bool(pairs))
        self._choose_pair()
        self._report()

    def _report(self) -> None:
        assert self.fit is not None
        fit, is_found = self.fit, self.fit is self._found
        lines = [f"{fit.n_sources} source{'s' * (fit.n_sources > 1)}."] if is_found else []
        if fit.dynamic and fit.dynamic.baseline:
            lines.append(f"The mean of the first {fit.dynamic.baseline} frames is removed.")
        lines += fit.notes if is_found else ["The edges are set by hand."]
        self._view.panel.say(" ".join(lines))
        self._view.reset_button.setEnabled(not is_found)

    def _choose_pair(self) -> None:
        if self.fit is not None and self._view.pair.value is not None:
            self._pair = pair = SourcePair.of(self.fit, *self._view.pair.value)
            labels = [self.fit.channels.labels[channel] for channel in pair.channels]
            self._view.mixed.show_density(pair.mixed(), labels)
            self._draw_edges(pair)
            self._measure(pair)()

    def _colours(self, pair: SourcePair) -> list[str]:
        assert self._layers is not None
        return [self._layers.colour(source) for source in pair.sources]

    def _draw_edges(self, pair: SourcePair) -> None:
        self._view.mixed.show_edges(pair.apex, pair.edges, self._colours(pair))

    def _measure(self, pair: SourcePair) -> Callable[[], None]:
        """Compute the second view, on any thread; return what draws it, on the GUI thread."""
        density, (before, after) = pair.unmixed(), pair.correlations()
        names = [pair.fit.names[source] for source in pair.sources]
        labels = [pair.fit.channels.labels[channel] for channel in pair.channels]
        lines = [f"Correlation: {before:.2f} before, {after:.2f} after"]
        if len(pair.fit.mixing) == 2:
            for name, edge in zip(names, pair.edges.T, strict=True):
                weak, strong = np.argsort(edge)
                ratio = edge[weak] / edge[strong]
                lines.append(f"{name} bleeds into {labels[weak]}: {ratio:.3f} per count")

        def draw() -> None:
            self._view.unmixed.show_density(density, [f"{name} unmixed" for name in names])
            self._view.unmixed.show_edges(np.zeros(2), np.eye(2), self._colours(pair))
            self._view.summary.setText("\n".join(lines))

        return draw

    def _drag(self, edge: int, point: np.ndarray, is_released: bool) -> None:
        assert self._pair is not None
        with suppress(InputError):  # the edge then stays at the last place where it made sense
            self._pair = self._pair.turned(edge, point)
        self.fit = self._pair.fit
        self._draw_edges(self._pair)
        self._is_behind = self._view.previews.busy and not is_released
        if not self._is_behind:
            self._update_layers(whole=is_released)

    def _update_layers(self, whole: bool) -> None:
        """Recompute the layers in the background: while dragging, only the slice on screen."""
        assert self._pair is not None
        assert self._layers is not None
        pair, layers = self._pair, self._layers
        index = None if whole else layers.visible_index()

        def work(progress: Progress) -> tuple[Any, Callable[[], None]]:
            if index is None:
                return compute_sources(pair.fit, progress), self._measure(pair)
            return np.asarray(pair.fit.separate(pair.fit.signal[:, *index])), self._measure(pair)

        def done(result: tuple[Any, Callable[[], None]]) -> None:
            sources, draw = result
            layers.update(pair.fit, sources, index)
            draw()
            if self._is_behind:
                self._update_layers(whole=False)
            elif whole and not self._view.panel.jobs.busy:
                self._report()

        self._is_behind = False
        self._view.previews.start(work, done)

    def _reset(self) -> None:
        self.fit = self._found
        self._choose_pair()
        self._update_layers(whole=True)

    def _on_remove(self, event: Any) -> None:
        if self._running is not None and event.value in self._running.layers:
            self._view.panel.cancel(f"Stopped, because {event.value.name} was removed.")

    def _apply_theme(self) -> None:
        theme = get_theme(self._viewer.theme)
        for plot in (self._view.mixed, self._view.unmixed):
            plot.set_theme(theme.background.as_hex("long"), theme.text.as_hex("long"))
