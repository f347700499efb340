"""Keep Python's full garbage collections out of a run."""

import gc

from qtpy.QtCore import QTimer

from napari_demix.gui.jobs import Jobs

_USUAL = gc.get_threshold()


class Collector(QTimer):
    """With napari loaded, a full collection stops every thread for a quarter of a second."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs, interval=200)
        self._jobs = jobs
        self.timeout.connect(self._release)
        self.destroyed.connect(_restore)

    def hold(self) -> None:
        """Until the jobs are done. Young objects are collected as ever."""
        gc.set_threshold(*_USUAL[:2], 1_000_000)
        self.start()

    def _release(self) -> None:
        if not self._jobs.busy:
            self.stop()
            _restore()


def _restore(*_: object) -> None:
    gc.set_threshold(*_USUAL)
