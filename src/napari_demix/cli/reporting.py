"""Progress and warnings in a terminal."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from napari_demix.progress import Progress


@contextmanager
def reporting() -> Iterator[Progress]:
    """A progress bar if there is a terminal, and a line for each warning if the job succeeds."""
    import logging

    from tqdm import tqdm

    # What these libraries log about a damaged file, the error says in one line.
    for library in ("tifffile", "nibabel"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    layout = "{desc} {percentage:3.0f}% |{bar}|"
    with (
        warnings.catch_warnings(record=True, action="default", category=UserWarning) as caught,
        tqdm(total=1, bar_format=layout, leave=False, disable=None) as bar,
    ):

        def progress(stage: str, fraction: float) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update(fraction - bar.n)

        yield progress
    for warning in caught or ():
        print(f"demix: note: {warning.message}", file=sys.stderr)
