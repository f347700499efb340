"""Redraw the pictures of the manual: python docs/screenshots.py (under xvfb-run, if need be)."""

import os
import tempfile
from pathlib import Path

import screenshots_unmix

from napari_demix.gui.launch import open_viewer

with tempfile.TemporaryDirectory() as folder:
    os.environ["NAPARI_CONFIG"] = str(Path(folder, "settings.yaml"))
    viewer = open_viewer(demo=False)
    viewer.window.resize(1300, 900)
    screenshots_unmix.draw(viewer, Path(__file__).parent / "images")
    viewer.close()
