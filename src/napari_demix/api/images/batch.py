"""Unmix many files into one folder, and go on from where an earlier run stopped."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_demix.api.images.calibration import Calibration
from napari_demix.api.images.export import fit_files, fit_writers
from napari_demix.api.images.files import Item, list_items
from napari_demix.api.images.observed import Pool
from napari_demix.api.images.saved import SUFFIX, load_fit, save_fit, saved_job
from napari_demix.api.images.settings import Settings
from napari_demix.api.images.unmix import fit_pool
from napari_demix.errors import InputError, describe
from napari_demix.io.output import refuse_existing, stamp, write_files
from napari_demix.io.reading import PathLike
from napari_demix.progress import Progress, silent

SHARED_FIT = f"all images{SUFFIX}"
_FAULTS = (InputError, OSError, MemoryError)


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
    settings, folder = Settings(**options), Path(folder).expanduser()
    refuse_existing(folder, ())
    if fit is not None and (each or set(settings.record().values) - {"channel_axis", "mask"}):
        raise InputError("A saved fit is applied as it is, so it takes no options for fitting.")
    items = list_items(files, scene)
    batch = _Batch(folder, settings, suffix, progress, len(items))
    shared = load_fit(fit) if isinstance(fit, str | os.PathLike) else fit
    if shared is None and not each and len(items) > 1:
        shared = batch.shared_fit(items)
    return [batch.finish(item, shared, number) for number, item in enumerate(items)]


class _Batch:
    def __init__(
        self, folder: Path, settings: Settings, suffix: str | None, progress: Progress, size: int
    ) -> None:
        self._folder, self._settings, self._suffix = folder, settings, suffix
        self._progress, self._size = progress, size
        self._errors: dict[str, str] = {}
        record = settings.record()
        self._digest = _digest(record.values, [stamp(path) for path in record.paths])
        # Settings that are in memory cannot be compared with those of an earlier run.
        self._may_resume = record.is_complete

    def shared_fit(self, items: list[Item]) -> Calibration:
        """An earlier run's fit still serves if all that went into it is here and unchanged."""
        if self._settings.mask is not None:
            raise InputError("A mask belongs to one image. Fit each alone, or apply a saved fit.")
        path, digests = self._folder / SHARED_FIT, [self._job(item, None) for item in items]
        if path.exists():
            if self._may_resume and set(saved_job(path) or [None]) <= set(digests):
                return load_fit(path)
            raise InputError(f"{path} is of other images or settings. Choose another folder.")
        pool, job = Pool(self._settings, len(items)), []
        for number, (item, digest) in enumerate(zip(items, digests, strict=True)):
            self._progress(f"Sampling {item.name}", number / len(items))
            try:
                refuse_existing(self._folder, fit_files(item.name))
                pool.add(item.read(), self._settings.channel_axis)
                job.append(digest)
            except _FAULTS as error:
                self._errors[item.name] = item.blame(describe(error))
        if not job:
            raise InputError(f"No image could be used. {next(iter(self._errors.values()))}")
        fit = Calibration(**fit_pool(pool, self._progress).learnt())
        save_fit(fit, path, False, job)
        return fit

    def finish(self, item: Item, shared: Calibration | None, number: int) -> Outcome:
        def progress(stage: str, fraction: float) -> None:
            label = f"{item.name}: {stage}" if self._size > 1 else stage
            self._progress(label, (number + fraction) / self._size)

        if item.name in self._errors:
            return Outcome(item.name, error=self._errors[item.name])
        try:
            return self._write(item, shared, progress)
        except _FAULTS as error:
            return Outcome(item.name, error=item.blame(describe(error)))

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
        refuse_existing(self._folder, names)
        if shared is None:
            pool = Pool(settings, 1)
            pool.add(item.read(), self._settings.channel_axis)
            fit = fit_pool(pool, progress)
        else:
            fit = shared.on(item.read(), channel_axis=settings.channel_axis, mask=settings.mask)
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
