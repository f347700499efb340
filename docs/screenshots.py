"""Redraw the pictures of the manual: python docs/screenshots.py (under xvfb-run, if need be)."""

import os
import tempfile
from pathlib import Path
from typing import Any

from qtpy.QtTest import QTest

from napari_demix.gui.launch import PLUGIN, open_viewer

IMAGES = Path(__file__).parent / "images"


def capture(viewer: Any, dock: Any, name: str) -> None:
    dock.parentWidget().raise_()
    while dock.view.panel.jobs.busy:
        QTest.qWait(100)
    QTest.qWait(500)
    viewer.reset_view()
    viewer.screenshot(str(IMAGES / name), canvas_only=False, flash=False)


with tempfile.TemporaryDirectory() as folder:
    os.environ["NAPARI_CONFIG"] = str(Path(folder, "settings.yaml"))
    viewer = open_viewer(demo=True)
    viewer.window.resize(1360, 820)
    group, unmix = viewer.window.dock_widgets.values()
    capture(viewer, unmix, "unmix.png")
    viewer.layers.clear()
    viewer.open_sample(PLUGIN, "fmri_study")
    group.controller.run()
    capture(viewer, group, "group-ica.png")
    viewer.close()
