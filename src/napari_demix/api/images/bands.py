"""What identifies an image's channels, and how they are found again in another image or a table."""

from dataclasses import dataclass

import numpy as np

from napari_demix.errors import InputError


@dataclass(frozen=True, eq=False)
class Bands:
    """The channels of an image, without its pixels."""

    labels: tuple[str, ...]
    names: tuple[str, ...] | None
    wavelengths: np.ndarray | None
    used: np.ndarray
    """False for the channels that are left out, and passed through."""
    axes: str
    axis: int

    def match(
        self, count: int, wavelengths: np.ndarray | None, names: tuple[str, ...] | None, what: str
    ) -> np.ndarray:
        """For each used channel, the index of the same one among ``count`` others.

        They are matched by wavelength or else by name; by position only if one side has neither.
        """
        own = self.wavelengths
        if own is not None and wavelengths is not None and len(set(own)) == len(own):
            distances = np.abs(own[self.used, None] - wavelengths)
            missed = distances.min(axis=1) > max(np.diff(np.sort(own)).min() / 4, 0.51)
            if missed.any():
                listed = ", ".join(f"{value:.0f}" for value in own[self.used][missed])
                raise InputError(f"{what} has nothing at {listed} nm, where the fit has channels.")
            return distances.argmin(axis=1)
        theirs, used = [name.strip().lower() for name in names or ()], np.flatnonzero(self.used)
        for option in filter(None, (self.labels, self.names)):
            ours = [option[index].strip().lower() for index in used]
            if len(set(theirs)) == count and len(set(ours) & set(theirs)) == len(ours):
                return np.array([theirs.index(name) for name in ours])
        if names and self.names and theirs != [f"channel {index + 1}" for index in range(count)]:
            raise InputError(
                f"{what} has the channels {', '.join(names)}; "
                f"the fit has {', '.join(self.names[index] for index in used)}."
            )
        if count not in (len(self.labels), len(used)):
            raise InputError(f"{what} has {count} channels; the fit has {len(self.labels)}.")
        return used if count == len(self.labels) else np.arange(count)
