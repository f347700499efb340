"""Time a job in a process of its own, so that its peak memory is its own too."""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

_COMMAND = "import sys, napari_demix.cli as cli; sys.exit(cli.main())"


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.3g} s, {self.gigabytes:.2f} GB"


def measure(prepare, *arguments, runs=3):
    """The best of some runs of the function that ``prepare(*arguments)`` returns.

    ``prepare`` is a module's own function. If the job returns a float, that is its time. Memory is
    the peak of the process, or of its largest child if that is more.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measure, prepare, arguments, runs).result()


def _measure(prepare, arguments, runs):
    warnings.simplefilter("ignore")
    job, times = prepare(*arguments), []
    for _ in range(runs):
        start = time.perf_counter()
        own = job()
        times.append(own if isinstance(own, float) else time.perf_counter() - start)
        del own
    parts = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = max(resource.getrusage(part).ru_maxrss for part in parts)
    return Cost(min(times), peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024))


def python(*arguments):
    """For ``measure``: a new interpreter with these arguments."""
    return lambda: subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True
    )


def demix(*arguments):
    """For ``measure``: the command, with a new folder for its results each time."""

    def job():
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            python("-c", _COMMAND, *arguments, *["--out", out] * (arguments != ("--help",)))()
            return time.perf_counter() - start

    return job


def in_viewer():
    """A viewer with settings of its own, and what waits until a dock has nothing left to do."""
    import os

    os.environ["NAPARI_CONFIG"] = f"{tempfile.mkdtemp()}/settings.yaml"
    import napari
    from clock import Clock, until_idle

    viewer = napari.Viewer()
    clock = Clock(viewer)
    return viewer, clock, lambda dock: until_idle(dock, clock)
