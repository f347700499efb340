"""Passes over the scans' reduced data, which may be in memory, on disk or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd
from typing import Any, Protocol

import numpy as np

from napari_demix.cluster import spread
from napari_demix.progress import Progress, Result

_LEAST_BLOCK = 4  # scans
_MOST_BLOCKS = 32
_COPIES = 6  # of a scan's reduced data, that work on it takes at most

Held = Any
"""An array, or what stands for one on disk: it has a shape, and ``np.asarray`` gives its values."""
Maps = Any
"""(scans, components, voxels) values. They may be on disk, so take a scan or component at once."""
Group = list[tuple[Held, Any]]
"""For each of some scans, its basis and what else the work needs to know of it."""


class Memory(Protocol):
    """What decides where arrays wait until they are needed."""

    room: float
    """The bytes that are left for work in progress."""

    def fits(self, array: np.ndarray) -> bool:
        """Whether the array may stay in memory. If so, it counts for as long as it lives."""

    def keep(self, array: np.ndarray, kind: str) -> Held:
        """Arrays of a kind are dropped at about the same time."""

    def stack(self, parts: Iterable[np.ndarray], shape: tuple[int, ...]) -> Maps: ...

    def require_room(self, n_bytes: float, purpose: str) -> None: ...


@dataclass(frozen=True)
class Bases:
    """Each scan's (kept, voxels) principal maps, with orthogonal rows whose mean square is one."""

    held: list[Held]
    """On a cluster, futures."""
    sizes: list[int]
    n_voxels: int
    room: float

    def __len__(self) -> int:
        return len(self.held)

    def each(
        self,
        work: Callable[[np.ndarray, Any], Result],
        extras: Sequence[Any],
        stage: str,
        progress: Progress,
    ) -> Iterator[Result]:
        """Yield ``work(basis, extra)`` for each scan in turn."""
        items = list(zip(self.held, extras, strict=True))
        return spread(partial(_on_one, work), items, stage, progress, self._at_once)

    def total(
        self,
        work: Callable[[Group], Result],
        extras: Sequence[Any],
        stage: str,
        progress: Progress,
        groups: Sequence[np.ndarray] | None = None,
    ) -> Result:
        """The sum of ``work`` over groups of scans, by default of one scan each.

        The order of the additions depends on the study alone, so any computer gives the same sum.
        """
        size = max(_LEAST_BLOCK, len(self) // _MOST_BLOCKS)
        blocks: list[list[Group]] = [[]]
        for group in groups or np.arange(len(self))[:, None]:
            if sum(map(len, blocks[-1])) >= size:
                blocks.append([])
            blocks[-1].append([(self.held[k], extras[k]) for k in group])
        parts = spread(partial(_on_block, work), blocks, stage, progress, self._at_once)
        return reduce(_add, parts)

    @property
    def _at_once(self) -> float:
        return self.room / (_COPIES * 4 * max(self.sizes) * self.n_voxels)


def _on_one(work: Callable[[np.ndarray, Any], Result], item: tuple[Held, Any]) -> Result:
    return work(np.asarray(item[0]), item[1])


def _on_block(work: Callable[[Group], Result], block: list[Group]) -> Result:
    def opened(group: Group) -> Group:
        is_small = len(group) <= _LEAST_BLOCK
        return [(np.asarray(basis), extra) for basis, extra in group] if is_small else group

    return reduce(_add, (work(opened(group)) for group in block))


def _add(total: Any, part: Any) -> Any:
    """In place. Tuples are added item by item, and lists are joined."""
    return tuple(map(iadd, total, part)) if isinstance(total, tuple) else iadd(total, part)
