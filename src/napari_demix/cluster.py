"""Work that moves to a Dask cluster while a ``distributed.Client`` is open, and else stays here."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import getitem
from typing import Any

from napari_demix.errors import InputError
from napari_demix.progress import THREADS, Item, Progress, Result, one_blas_thread, threaded

_PATIENCE = 0.2  # seconds between chances to cancel
_RECOUNT = 16  # items between looks at how many workers there are
_ANY_SIZE = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


def client() -> Any:
    """The user's client, or None. Work that is on a worker already stays there."""
    if "distributed" not in sys.modules:
        return None
    from distributed import default_client
    from distributed.worker import thread_state

    try:
        return None if hasattr(thread_state, "key") else default_client()
    except ValueError:
        return None


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Use the scheduler at an address, if one is given."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A cluster needs another library. Run: pip install distributed") from None
    try:
        opened = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with opened:
        yield


def spread(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    stage: str,
    progress: Progress,
    at_once: float = THREADS,
) -> Iterator[Result]:
    """Yield ``work(item)`` in order, from the cluster's workers or else from threads.

    ``work`` is sent once, with all that it refers to. Items may hold futures, in lists and tuples,
    which the work gets as values. What a lost worker had is done again, so ``work`` must bear being
    repeated. This computer's memory has room for ``at_once`` items.
    """
    if client() is None:
        return threaded(work, items, stage, progress, at_once)
    return (result for result, _ in _there(work, items, stage, progress, False))


def spread_leaving(
    work: Callable[[Item], tuple[Result, Any]],
    items: Sequence[Item],
    stage: str,
    progress: Progress,
    at_once: float,
    keep: Callable[[Any], Any],
) -> Iterator[tuple[Result, Any]]:
    """``spread`` for work that gives a result, and something large for later items to hold.

    That stays on its worker, and a future stands for it. With no cluster, ``keep`` takes it.
    """
    if client() is None:
        pairs = threaded(work, items, stage, progress, at_once)
        return ((result, keep(large)) for result, large in pairs)
    return _there(work, items, stage, progress, True)


def _there(
    work: Callable[[Any], Any],
    items: Sequence[Any],
    stage: str,
    progress: Progress,
    is_leaving: bool,
) -> Iterator[tuple[Any, Any]]:
    import dask
    from distributed import wait

    def submit(item: Any) -> tuple[Any, Any]:
        with dask.config.set(_ANY_SIZE):
            whole = cluster.submit(_call, shared, item, pure=False)
        if not is_leaving:
            return whole, None
        return cluster.submit(getitem, whole, 0), cluster.submit(getitem, whole, 1)

    cluster = client()
    progress(stage, 0.0)
    # As a task, not as scattered data, which would be lost with the worker that holds it.
    with dask.config.set(_ANY_SIZE):
        shared = cluster.submit(_Sealed(work), pure=False)
    running: deque[tuple[Any, Any]] = deque()
    try:
        for done in range(len(items)):
            if done % _RECOUNT == 0:
                ahead = 2 * max(sum(cluster.nthreads().values()), 1)
            while len(running) < min(ahead, len(items) - done):
                running.append(submit(items[done + len(running)]))
            while not running[0][0].done():
                progress(stage, done / len(items))
                with suppress(TimeoutError):
                    wait(running[0][0], _PATIENCE)
            result, left = running.popleft()
            result = result.result()
            progress(stage, (done + 1) / len(items))
            yield result, left
    finally:
        running.clear()  # Dask drops the tasks that no future refers to


class _Sealed:
    """A task that gives the work itself, which Dask must not look into."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._work = work

    def __call__(self) -> Callable[[Any], Any]:
        return self._work


def _call(work: Callable[[Item], Result], item: Item) -> Result:
    with one_blas_thread():  # as on this computer, so that the results are equal
        return work(item)
