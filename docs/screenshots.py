"""Redraw the pictures of the manual: python docs/screenshots.py (under xvfb-run, if need be)."""

import os
import tempfile
from functools import partial
from pathlib import Path

import napari
import screenshots_group
import screenshots_unmix

with tempfile.TemporaryDirectory() as folder:
    os.environ["NAPARI_CONFIG"] = str(Path(folder, "settings.yaml"))
    for draw in (screenshots_unmix.draw, partial(screenshots_group.draw, folder=Path(folder))):
        viewer = napari.Viewer()
        viewer.window.resize(1360, 880)
        draw(viewer)
        viewer.close()
