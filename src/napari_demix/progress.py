"""The one callback through which long functions report progress and are cancelled."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any, TypeVar

Progress = Callable[[str, float], None]
"""Called with the stage's name and the finished share of it. Raise from it to cancel."""

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = min(os.cpu_count() or 1, 8)
_lock = Lock()
_limits: list[Any] = []


def silent(stage: str, fraction: float) -> None:
    """Report nothing and never cancel."""


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def _in_control() -> Iterator[None]:
    """threadpoolctl obeys only the first thread to set OpenBLAS's limit, until told not to."""
    from threadpoolctl import OpenBLASController

    with _lock:
        OpenBLASController.clear_controlling_thread(force=True)
        yield
        OpenBLASController.clear_controlling_thread()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For as long as any thread is within this, since the setting is the whole process's."""
    with _in_control():
        _limits.append(None if _limits else _blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _in_control():
            if (limit := _limits.pop()) is not None:
                limit.restore_original_limits()


def threaded(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    stage: str,
    progress: Progress,
    at_once: float = THREADS,
) -> Iterator[Result]:
    """Yield ``work(item)`` in order, a few items ahead on threads, reporting after each.

    The memory has room for ``at_once`` items. More of them than threads keep all threads busy.
    """
    progress(stage, 0.0)
    if len(items) == 1:
        yield work(items[0])
        progress(stage, 1.0)
        return
    ahead = max(int(min(at_once, 4 * THREADS)), 1)
    with one_blas_thread():
        pool = ThreadPoolExecutor(min(THREADS, ahead))
        try:
            running: deque[Future[Result]] = deque(pool.submit(work, i) for i in items[:ahead])
            for done in range(len(items)):
                result = running.popleft().result()
                progress(stage, (done + 1) / len(items))
                if done + ahead < len(items):
                    running.append(pool.submit(work, items[done + ahead]))
                yield result
        finally:
            pool.shutdown(cancel_futures=True)
