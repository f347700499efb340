"""Time in a viewer, less what software OpenGL takes to paint it."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QObject, QTimer

from napari_demix.gui.jobs import Jobs


class Clock(QObject):
    """Stops while the window is drawn: the canvas, and then the whole window through OpenGL."""

    def __init__(self, viewer):
        super().__init__()
        self._painting = 0.0
        viewer.window._qt_window.installEventFilter(self)

    def __call__(self):
        return time.perf_counter() - self._painting

    def eventFilter(self, window, event):
        if event.type() != QEvent.Type.UpdateRequest:
            return False
        began = time.perf_counter()
        window.event(event)
        self._painting += time.perf_counter() - began
        return True


def until_idle(dock, clock, least=0):
    """Run the event loop until the dock has no job, and ``least`` seconds; return its turns."""
    loop, ticks, runners = QEventLoop(), [clock()], dock.findChildren(Jobs)

    def tick():
        ticks.append(clock())
        if ticks[-1] - ticks[0] >= least and not any(jobs.busy for jobs in runners):
            loop.quit()

    timer = QTimer(interval=1, timeout=tick)
    timer.start()
    loop.exec()
    return np.diff(ticks)
