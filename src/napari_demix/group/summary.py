"""All that level 2 needs of the scans' maps, summed one subject at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Self

import numpy as np

from napari_demix.group.passes import Maps


@dataclass(frozen=True)
class Summary:
    """Sufficient statistics of the scans' maps. Subjects are classed by their number of scans."""

    sizes: np.ndarray
    """(classes,) scans per subject."""
    counts: np.ndarray
    """(classes,) subjects."""
    means: np.ndarray
    """(classes, components, voxels) mean of the subjects' means, as precise as the maps."""
    between: np.ndarray
    """(classes, components, components) scatter of the subjects' means about their mean."""
    within: np.ndarray
    """(components, components) scatter of the scans about their subject's mean."""

    @property
    def n_within(self) -> int:
        return int(self.counts @ (self.sizes - 1))

    @property
    def n_values(self) -> int:
        return int(self.counts @ self.sizes) * self.means[0].size

    @property
    def mean(self) -> np.ndarray:
        """Of all scans' maps."""
        shares = self.counts * self.sizes / (self.counts @ self.sizes)
        return np.tensordot(shares.astype(self.means.dtype), self.means, 1)

    def rotated(self, rotation: np.ndarray) -> Self:
        """The summary of the same maps after ``rotation @ maps``."""
        return replace(
            self,
            means=rotation.astype(self.means.dtype) @ self.means,
            between=rotation @ self.between @ rotation.T,
            within=rotation @ self.within @ rotation.T,
        )


@dataclass
class Sums:
    """Of some subjects' maps, about a centre near their mean, which keeps rounding small."""

    classes: dict[int, list]
    """For each number of scans: the subjects, and the sum and the scatter of their means."""
    within: np.ndarray

    @classmethod
    def of(cls, scans: Iterable[np.ndarray], centre: np.ndarray) -> Self:
        """Of one subject's (components, voxels) maps."""
        others = iter(scans)
        first, n, total = next(others), 1, np.zeros(())
        within, own = np.zeros((len(first),) * 2), first - centre
        for n, maps in enumerate(others, 2):
            step = maps - first
            within += _scatter(step)
            total = step if n == 2 else total + step
        if n > 1:
            within -= _scatter(total) / n
            own += total / n
        return cls({n: [1, own, _scatter(own)]}, within)

    def __iadd__(self, other: Self) -> Self:
        for size, parts in other.classes.items():
            known = self.classes.get(size)
            self.classes[size] = list(map(iadd, known, parts)) if known else parts
        self.within += other.within
        return self

    def summary(self, centre: np.ndarray) -> Summary:
        sizes = sorted(self.classes)
        rows = [self.classes[size] for size in sizes]
        counts = np.array([count for count, _, _ in rows])
        means = np.stack([centre + total / count for count, total, _ in rows])
        between = np.stack([scatter - _scatter(total) / count for count, total, scatter in rows])
        for scatter in (*between, self.within):  # rounding can leave equal maps a negative one
            np.fill_diagonal(scatter, scatter.diagonal().clip(0))
        return Summary(np.array(sizes), counts, means, between, self.within)


def members(subjects: np.ndarray) -> list[np.ndarray]:
    """For each subject, the indices of its scans."""
    return [np.flatnonzero(subjects == subject) for subject in np.unique(subjects)]


def summarise(maps: Maps, subjects: np.ndarray) -> Summary:
    """Summarise (scans, components, voxels) maps, given each scan's subject."""
    centre = maps[0]
    parts = (Sums.of((maps[k] for k in group), centre) for group in members(subjects))
    return reduce(iadd, parts).summary(centre)


def _scatter(maps: np.ndarray) -> np.ndarray:
    return (maps @ maps.T).astype(float)
