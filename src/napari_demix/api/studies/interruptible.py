"""Cancel at once, even inside a step that takes seconds, such as inflating a large scan."""

from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import TypeVar

from napari_demix.progress import Progress, silent

Result = TypeVar("Result")

_BEAT = 0.1  # seconds


class Repeating:
    """A progress callback that can repeat its last report, for steps that have nothing to add."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self.latest = progress, ("Starting", 0.0)

    def __call__(self, stage: str, fraction: float) -> None:
        self.latest = stage, fraction
        self.again()

    def again(self) -> None:
        self._progress(*self.latest)


def interruptible(work: Callable[[Progress], Result], progress: Progress) -> Result:
    """Run ``work`` aside, and pass its reports to ``progress`` on this thread.

    While there is no new report the last is repeated, so ``progress`` can raise at any time.
    The work then ends at its own next report, which it may make from any thread.
    """
    if progress is silent:
        return work(silent)
    reports: SimpleQueue[tuple[str, float] | None] = SimpleQueue()
    stop, outcome = Event(), Future[Result]()

    def report(stage: str, fraction: float) -> None:
        if stop.is_set():
            raise CancelledError
        reports.put((stage, fraction))

    def run() -> None:
        try:
            outcome.set_result(work(report))
        except BaseException as error:
            outcome.set_exception(error)
        reports.put(None)

    Thread(target=run, name="demix-study").start()
    relay = Repeating(progress)
    try:
        while True:
            try:
                latest = reports.get(timeout=_BEAT)
            except Empty:
                latest = relay.latest
            if latest is None:
                return outcome.result()
            relay(*latest)
    finally:
        stop.set()
