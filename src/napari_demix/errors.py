"""Errors and warnings whose message is meant for the user."""

import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral


class InputError(ValueError):
    """The input cannot be processed. The message names the cause and, where it can, the cure."""


def describe(error: BaseException) -> str:
    """Put any error into one line for the user."""
    text = " ".join(str(error).split())
    if isinstance(error, InputError | OSError):
        return text
    if isinstance(error, MemoryError):
        return f"Not enough memory. {text}"
    return f"Unexpected error ({type(error).__name__}): {text}"


def warn_of(notes: Iterable[str]) -> None:
    """Issue a public function's notes as warnings at the line that called it."""
    for note in notes:
        warnings.warn(note, stacklevel=3)


def require_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {name} {value!r}; choose from {', '.join(map(str, choices))}.")


def require_count(name: str, value: object) -> None:
    """Refuse anything but a positive whole number, or None for automatic."""
    if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
        raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}.")


def require_memory(n_bytes: float, purpose: str) -> None:
    """Refuse a job that is larger than this computer's memory."""
    import psutil

    total = psutil.virtual_memory().total
    if n_bytes > total:
        raise InputError(
            f"{purpose} needs {n_bytes / 1e9:,.1f} GB of memory; "
            f"this computer has {total / 1e9:.1f} GB."
        )
