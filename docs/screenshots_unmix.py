"""The pictures of the Unmix dock."""

from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtTest import QTest

from napari_demix.gui.jobs import Jobs
from napari_demix.gui.launch import PLUGIN

IMAGES = Path(__file__).parent / "images"


def draw(viewer: Any) -> None:
    dock = viewer.window.add_plugin_dock_widget(PLUGIN, "Unmix")[1]

    def wait() -> None:
        QTest.qWait(300)
        while any(jobs.busy for jobs in dock.findChildren(Jobs)):
            QTest.qWait(100)

    def capture(name: str) -> None:
        wait()
        viewer.reset_view()
        wait()
        viewer.screenshot(str(IMAGES / name), canvas_only=False, flash=False)

    def point_at(source: Any) -> None:
        peak = np.unravel_index(source.data.argmax(), source.data.shape)
        viewer.cursor.position = (0, *source.data_to_world(peak))

    viewer.open_sample(PLUGIN, "two_stains")
    dock.controller.run()
    capture("unmix.png")

    viewer.layers.clear()
    viewer.open_sample(PLUGIN, "lambda_stack")
    dock.controller.run()
    wait()
    point_at(viewer.layers[3])
    scatter, turns = dock.view.edges.scatter, np.linspace(0, 2 * np.pi, 30)
    loop = 0.9 * scatter.handles[3][:, None] + 0.3 * np.array([np.cos(turns), np.sin(turns)])
    scatter.show_lasso(loop)
    scatter.selected.emit(loop)
    capture("unmix-simplex.png")

    viewer.layers.clear()
    (series,) = viewer.open_sample(PLUGIN, "dce_series")
    dock.view.inputs.draw_button.click()
    rise = (series.data[20] - series.data[0])[0]
    y, x = np.argwhere(rise > 0.6 * rise.max()).mean(axis=0)
    frame = viewer.dims.current_step[0]
    outline = [(frame, 0, y + 42 * np.sin(turn), x + 42 * np.cos(turn)) for turn in turns[:-1]]
    viewer.layers[-1].add_polygons([outline])
    dock.view.results.hide()
    dock.view.panel.say("")
    capture("dce-region.png")
    dock.controller.run()
    wait()
    dock.view.tabs.setCurrentWidget(dock.view.sources)
    point_at(viewer.layers["fast unmixed"])
    capture("dce-sources.png")
