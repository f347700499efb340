"""Print how quickly the Group ICA dock answers, with 20 components at 2 mm.

python tests/benchmarks/group_dock.py    (under xvfb-run, if there is no display)

Times are those of the GUI thread, less the painting of napari's canvas, which without a graphics
card is done in software. A change counts until the layers and the dock are redrawn.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication
from tables import show
from vispy.app import use_app

from napari_demix.gui.jobs import Jobs
from napari_demix.gui.launch import PLUGIN, open_viewer
from napari_demix.io import nifti
from napari_demix.simulate.fmri import SimulatedStudy

SHAPE, N_COMPONENTS = (91, 109, 91), 20


class Clock:
    """Wall and GUI-thread CPU milliseconds, which stand still while the canvas paints."""

    def __init__(self):
        backend = use_app().backend_module.CanvasBackend
        self._painting, paint = np.zeros(2), backend.paintGL

        def timed(canvas):
            start = self.now()
            paint(canvas)
            self._painting += self.now() - start

        backend.paintGL = timed

    def now(self):
        return 1e3 * np.array([time.perf_counter(), time.thread_time()]) - self._painting


def write_study(folder):
    """Twenty round networks in an ellipsoid the size of a brain; half of one differs by group."""
    affine = np.array([[-2, 0, 0, 90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1.0]])
    places = np.moveaxis(np.indices(SHAPE, np.float32), 0, -1) - np.float32(SHAPE) / 2
    radii = np.linalg.norm(places / (36, 45, 34), axis=-1)
    centres = np.random.default_rng(0).choice(places[radii < 0.8], N_COMPONENTS)
    networks = np.stack([np.linalg.norm(places - one, axis=-1) < 10 for one in centres]) * 1.5
    effect = 0.6 * networks * (places[..., 0] > centres[:, 0, None, None, None])
    study = SimulatedStudy(networks, 5000.0 * (radii < 1), affine, effect, n_frames=100)
    table = study.covariates.assign(path=study.covariates["subject"] + ".nii.gz")
    for k, name in enumerate(table["path"]):
        nifti.write(folder / name, study.scan(k).data, affine)
    table.to_csv(folder / "study.csv", index=False)


def gaps_until_idle(dock, clock, least=0):
    """The times between the turns of the event loop, until all jobs and ``least`` ms have ended."""
    loop, timer, turns = QEventLoop(), QTimer(interval=1), [clock.now()]
    runners = dock.findChildren(Jobs)

    def turn():
        turns.append(clock.now())
        is_busy = any(jobs.busy for jobs in runners) or dock.controller.planning.pause.isActive()
        if not is_busy and turns[-1][0] - turns[0][0] >= least:
            loop.quit()

    timer.timeout.connect(turn)
    timer.start()
    loop.exec()
    timer.stop()
    return np.diff(turns, axis=0)


def changes(dock, clock, change, values):
    times = []
    for value in values:
        start = clock.now()
        change(value)
        QApplication.processEvents()
        times.append(clock.now() - start)
        gaps_until_idle(dock, clock)
    return np.array(times)


def measure(folder):
    viewer, clock = open_viewer(demo=False), Clock()
    dock = viewer.window.dock_widgets[f"Group ICA ({PLUGIN})"]
    dock.parentWidget().raise_()
    while not dock.view.isEnabled():
        QApplication.processEvents()
    view, effects = dock.view, dock.view.effects
    dock.controller.take([str(folder / "study.csv")])
    view.model.count.setValue(N_COMPONENTS)
    gaps_until_idle(dock, clock)
    QTimer.singleShot(0, view.panel.run_button.click)
    times = {"Turn of the event loop during a run": gaps_until_idle(dock, clock)}
    times["Turn in the second after it"] = gaps_until_idle(dock, clock, 1000)
    print(view.panel.message.text(), "\n")
    components = [*range(1, N_COMPONENTS), 0]
    for name, change, values in (
        ("Component", effects.component.setCurrentIndex, components),
        ("Level", effects.level.slider.setValue, [*range(12), 9]),
        ("Least cluster size", effects.least_size.slider.setValue, [*range(1, 12), 0]),
    ):
        times[name] = changes(dock, clock, change, values)
    effects.correction.setCurrentText("Uncorrected")
    gaps_until_idle(dock, clock)
    times["Level, uncorrected"] = changes(dock, clock, effects.level.slider.setValue, range(10))
    view.tabs.setCurrentWidget(view.components)
    gallery = view.components.gallery
    times["Component, in the gallery"] = changes(dock, clock, gallery.setCurrentRow, components)
    viewer.close()
    rows = {name: [np.median(one[:, 0]), *one.max(axis=0)] for name, one in times.items()}
    columns = ["Median (ms)", "Longest (ms)", "Longest, CPU time (ms)"]
    show(pd.DataFrame(rows, columns).T.rename_axis("Change"), 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["NAPARI_CONFIG"] = f"{name}/settings.yaml"
        write_study(Path(name))
        measure(Path(name))
