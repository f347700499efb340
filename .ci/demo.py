"""Run ``demix --demo`` until its sample is unmixed, then close the window during a second run."""

import sys

import napari
from napari.qt import get_qapp
from qtpy.QtCore import QTimer

import napari_demix
from napari_demix.cli import main

unmixed: list[str] = []


def look() -> None:
    if (viewer := napari.current_viewer()) is None:
        return
    unmixed[:] = [layer.name for layer in viewer.layers if layer.name.endswith("unmixed")]
    dock = viewer.window.dock_widgets.get("Unmix (napari-demix)")
    if unmixed and not dock.view.panel.jobs.busy:
        timer.stop()
        dock.controller.run()
        viewer.close()


application = get_qapp()
timer = QTimer(interval=200, timeout=look)
timer.start()
status = main(["--demo"])
print(f"{napari_demix.__file__}: {unmixed}")
sys.exit(status or len(unmixed) != 2 or "site-packages" not in napari_demix.__file__)
