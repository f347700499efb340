"""Keep the interpreter from holding up the GUI thread."""

import gc
import sys
from collections.abc import Callable

from napari.components import ViewerModel
from qtpy.QtCore import QObject, QTimer

from napari_demix.gui.jobs import Jobs

_THRESHOLDS, _INTERVAL = gc.get_threshold(), sys.getswitchinterval()


class Priority(QTimer):
    """Postpones full garbage collections, and has workers give up the GIL sooner.

    With napari loaded, a full collection stops every thread for a quarter of a second. And one
    repaint needs the GIL dozens of times, each after a wait of the switch interval.
    """

    def __init__(self, jobs: Jobs, is_more_coming: Callable[[], bool] = bool) -> None:
        super().__init__(jobs, interval=200)
        self._jobs, self._is_more_coming = jobs, is_more_coming
        self.timeout.connect(self._release)
        self.destroyed.connect(_restore)

    def hold(self) -> None:
        """Until the jobs are done."""
        gc.set_threshold(*_THRESHOLDS[:2], 1_000_000)
        sys.setswitchinterval(5e-4)
        self.start()

    def _release(self) -> None:
        if not (self._jobs.busy or self._is_more_coming()):
            self.stop()
            _restore()


def set_aside_loaded(viewer: ViewerModel, owner: QObject) -> None:
    """Spare collections the objects of napari and all modules, so that no click waits for one.

    That ends when a layer or the owner goes, whose memory only a collection may free.
    """
    gc.freeze()
    viewer.layers.events.removing.connect(_thaw)
    owner.destroyed.connect(_thaw)


def _thaw(*_: object) -> None:
    gc.unfreeze()


def _restore(*_: object) -> None:
    gc.set_threshold(*_THRESHOLDS)
    sys.setswitchinterval(_INTERVAL)
