"""Work that moves to a Dask cluster while a ``distributed.Client`` is open, and else stays here."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import call
from typing import Any

from napari_demix.errors import InputError
from napari_demix.progress import Item, Progress, Result, threaded

_PATIENCE = 0.2  # seconds between chances to cancel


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
    work: Callable[[Item], Result], items: Sequence[Item], stage: str, progress: Progress
) -> Iterator[Result]:
    """Yield ``work(item)`` in order, from the cluster's workers or else from threads.

    ``work`` is sent once, with all that it refers to. Items may hold futures, which the work gets
    as values. What a lost worker had is done again, so ``work`` must bear being repeated.
    """
    if (cluster := client()) is None:
        yield from threaded(work, items, stage, progress)
        return
    from dask import delayed
    from distributed import wait

    progress(stage, 0.0)
    # As a task, not as scattered data, which would be lost with the worker that holds it.
    shared = cluster.compute(delayed(work, pure=False, traverse=False))
    ahead = 2 * max(sum(cluster.nthreads().values()), 1)
    running: deque[Any] = deque()
    try:
        for done in range(len(items)):
            for item in items[done + len(running) : done + ahead]:
                running.append(cluster.submit(call, shared, item, pure=False))
            while not running[0].done():
                progress(stage, done / len(items))
                try:
                    wait(running[0], _PATIENCE)
                except TimeoutError:
                    continue
            result = running.popleft().result()
            progress(stage, (done + 1) / len(items))
            yield result
    finally:
        running.clear()  # Dask drops the tasks that no future refers to
