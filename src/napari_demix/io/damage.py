"""Refuse a damaged file with a message that names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_demix.errors import InputError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report whatever a library raises on a bad file as an InputError with the file's name."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).rstrip(".") or type(error).__name__
        is_clear = isinstance(error, PermissionError | FileNotFoundError) or "requires" in cause
        hint = "" if is_clear else " It may be truncated or damaged."
        raise InputError(f"Cannot read {path}: {cause}.{hint}") from error


def size_text(n_bytes: float) -> str:
    """A size as people read it.

    >>> size_text(352), size_text(2.5e6), size_text(8e12)
    ('352 bytes', '2.5 MB', '8,000.0 GB')
    """
    for unit, factor in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if n_bytes >= factor:
            return f"{n_bytes / factor:,.1f} {unit}"
    return f"{n_bytes:.0f} bytes"


def require_stored(path: object, needed: float, stored: float) -> None:
    """Refuse a file that has fewer bytes than its header needs."""
    if needed > stored:
        raise truncated(path, needed)


def truncated(path: object, needed: float) -> InputError:
    return InputError(
        f"{path} is truncated or damaged: it does not hold the {size_text(needed)} "
        "that its header needs."
    )
