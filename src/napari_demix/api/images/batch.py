"""Unmix many files into one folder, and go on from where an earlier run stopped."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from napari_demix.api.images.calibration import Calibration
from napari_demix.api.images.export import fit_files, fit_writers
from napari_demix.api.images.files import Item, list_items
from napari_demix.api.images.observed import Pool
from napari_demix.api.images.saved import SUFFIX, load_fit, save_fit, saved_job
from napari_demix.api.images.settings import Settings
from napari_demix.api.images.unmix import fit_pool
from napari_demix.cluster import client, spread
from napari_demix.errors import InputError, describe
from napari_demix.io import Image
from napari_demix.io.output import refuse_existing, stamp, write_files
from napari_demix.io.reading import PathLike
from napari_demix.progress import Progress, Result, silent

SHARED_FIT = f"all images{SUFFIX}"


@dataclass(frozen=True)
class Outcome:
    """What became of one image. It has either a fit or an error."""

    name: str
    fit: Calibration | None = None
    error: str | None = None
    paths: tuple[Path, ...] = ()
    """The files written; none if an earlier run had finished them."""


def unmix_files(
    files: Any,
    folder: PathLike,
    *,
    each: bool = False,
    fit: Calibration | PathLike | None = None,
    scene: int | str | None = None,
    suffix: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> list[Outcome]:
    """Unmix images and write their results. One that fails does not stop the others.

    Parameters
    ----------
    files
        A file, a folder or a glob pattern, or a list of them. A list within that list is one image
        with a file for each channel.
    folder
        For the results. Those that an identical earlier run has finished are kept and skipped.
    each
        Fit each image alone. By default all share one fit, so that their intensities compare.
    fit
        Apply this fit, or this saved fit, in place of making one.
    scene
        By default, every scene of every file.
    suffix, options
        As for ``Fit.export`` and for ``unmix``.
    """
    settings, folder = Settings(**options), Path(folder).expanduser().absolute()
    refuse_existing(folder, ())
    if fit is not None and (each or set(settings.record().values) - {"channel_axis", "mask"}):
        raise InputError("A saved fit is applied as it is, so it takes no options for fitting.")
    items = list_items(files, scene)
    batch = _Batch(folder, settings, suffix)
    failed: dict[str, Outcome] = {}
    shared = load_fit(fit) if isinstance(fit, str | os.PathLike) else fit
    if shared is None and not each and len(items) > 1:
        shared, failed = batch.shared_fit(items, progress)
    left = [item for item in items if item.name not in failed]
    finish = partial(batch.finish, shared=shared and Calibration(**shared.learnt()))
    if client() is not None and len(left) > 1:
        outcomes = list(spread(finish, left, "Unmixing", progress))
    else:  # one image keeps all cores busy, and can say how far it is
        outcomes = [finish(item, progress=_part(progress, left, k)) for k, item in enumerate(left)]
    by_name = failed | {outcome.name: outcome for outcome in outcomes}
    return [by_name[item.name] for item in items]


def _part(progress: Progress, items: list[Item], number: int) -> Progress:
    prefix = f"{items[number].name}: " * (len(items) > 1)
    return lambda stage, fraction: progress(prefix + stage, (number + fraction) / len(items))


def _attempt(item: Item, work: Callable[[], Result]) -> Result | Outcome:
    try:
        return work()
    except (InputError, OSError, MemoryError) as error:
        return Outcome(item.name, error=item.blame(describe(error)))


class _Batch:
    def __init__(self, folder: Path, settings: Settings, suffix: str | None) -> None:
        self._folder, self._settings, self._suffix = folder, settings, suffix
        record = settings.record()
        self._digest = _digest(record.values, [stamp(path) for path in record.paths])
        # Settings that are in memory cannot be compared with those of an earlier run.
        self._may_resume = record.is_complete

    def shared_fit(
        self, items: list[Item], progress: Progress
    ) -> tuple[Calibration, dict[str, Outcome]]:
        """The fit, and the images that failed to take part.

        An earlier run's fit still serves if all that went into it is here and unchanged.
        """
        if self._settings.mask is not None:
            raise InputError("A mask belongs to one image. Fit each alone, or apply a saved fit.")
        path, digests = self._folder / SHARED_FIT, [self._job(item, None) for item in items]
        if path.exists():
            if self._may_resume and set(saved_job(path) or [None]) <= set(digests):
                return load_fit(path), {}
            raise InputError(f"{path} is of other images or settings. Choose another folder.")
        pool, failed = self._pool(items, progress)
        fit = Calibration(**fit_pool(pool, progress).learnt())
        job = [one for item, one in zip(items, digests, strict=True) if item.name not in failed]
        save_fit(fit, path, False, job)
        return fit, failed

    def _pool(self, items: list[Item], progress: Progress) -> tuple[Pool, dict[str, Outcome]]:
        settings, failed, rest = self._settings, {}, list(items)

        def start() -> Pool:
            return Pool(self._read(first), settings, len(items))

        while rest and isinstance(pool := _attempt(first := rest.pop(0), start), Outcome):
            progress("Sampling", 0)
            failed[first.name] = pool
        if isinstance(pool, Outcome):
            raise InputError(f"No image could be used. {failed[items[0].name].error}")
        sampler = pool.sampler

        def sample(item: Item) -> Any:
            return _attempt(item, lambda: sampler(self._read(item), settings.channel_axis))

        for result in spread(sample, rest, "Sampling", progress):
            if isinstance(result, Outcome):
                failed[result.name] = result
            else:
                pool.add(*result)
        return pool, failed

    def _read(self, item: Item) -> Image:
        refuse_existing(self._folder, fit_files(item.name))
        return item.read()

    def finish(
        self, item: Item, shared: Calibration | None, progress: Progress = silent
    ) -> Outcome:
        return _attempt(item, lambda: self._write(item, shared, progress))

    def _write(self, item: Item, shared: Calibration | None, progress: Progress) -> Outcome:
        progress("Reading", 0)
        names, settings = fit_files(item.name), self._settings
        job = {"digest": _digest(self._job(item, shared), self._suffix)}
        saved = self._folder / names[-1]
        if self._may_resume and saved.exists():
            earlier = saved_job(saved)
            is_same = isinstance(earlier, dict) and earlier["digest"] == job["digest"]
            if is_same and all((self._folder / name).exists() for name in earlier["files"]):
                return Outcome(item.name, load_fit(saved))
        if shared is None:
            fit = fit_pool(Pool(self._read(item), settings), progress)
        else:
            fit = shared.on(
                self._read(item), channel_axis=settings.channel_axis, mask=settings.mask
            )
        paths = write_files(self._folder, fit_writers(fit, item.name, self._suffix, progress, job))
        return Outcome(item.name, Calibration(**fit.learnt()), paths=tuple(paths))

    def _job(self, item: Item, shared: Calibration | None) -> str:
        """Changes with the image's files, the settings and the fit that is applied."""
        applied: list[Any] = []
        if shared is not None:
            treatment = Settings(dynamic=shared.dynamic, nonnegative=shared.nonnegative).record()
            applied = [
                shared.mixing.tolist(),
                shared.offset.tolist(),
                shared.names,
                treatment.values,
            ]
        return _digest(item.name, item.stamps(), self._digest, applied)


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
