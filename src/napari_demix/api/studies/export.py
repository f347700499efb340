"""A study as files for other programs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_demix.api.studies.hypotheses import SHAPE_ONLY, Hypothesis
from napari_demix.api.studies.interruptible import interruptible
from napari_demix.api.studies.results import TestResult
from napari_demix.api.studies.study import Study
from napari_demix.errors import InputError
from napari_demix.io import nifti
from napari_demix.io.output import Writers, file_name, write_files
from napari_demix.io.tables import write_table
from napari_demix.progress import Progress, silent

_MAPS = ("population.nii.gz", "membership.nii.gz", "mask.nii.gz", "mean.nii.gz")
_TABLES = ("scans.csv", "components.csv", "time_courses.csv", "amplitudes.csv", "connectivity.csv")
STUDY_FILES = _MAPS + _TABLES
_STATISTICS = ("effect", "standard_error", "z", "p", "p_fdr")

Threshold = Callable[[TestResult], np.ndarray]
Table = tuple[list[str], Any]
"""A header and its rows."""


def export_study(
    study: Study,
    results: Sequence[TestResult],
    folder: Path,
    progress: Progress = silent,
    *,
    terms: Sequence[Hypothesis] | None = None,
    significant: Threshold = TestResult.significant,
    more: Writers | None = None,
) -> list[Path]:
    """Write maps as (x, y, z, components) on the first scan's grid, and CSV tables.

    ``terms`` are what the results tested, if their names do not say. ``significant`` thresholds a
    result, and ``more`` files are written along with the others.
    """
    study.measure_stability(progress)
    writers = study_writers(study)
    names = [result.name for result in results]
    asked = terms or [name.removesuffix(SHAPE_ONLY) for name in names]
    for result, term, prefix in zip(results, asked, prefixes(names), strict=True):
        writers |= result_writers(study, result, term, prefix, significant)
    writers |= more or {}
    return interruptible(
        lambda report: write_files(Path(folder), reported(writers, report)), progress
    )


def reported(writers: Writers, progress: Progress) -> Writers:
    def write(done: int, name: str, path: Path) -> None:
        progress("Writing files", done / len(writers))
        writers[name](path)
        progress("Writing files", (done + 1) / len(writers))

    return {name: partial(write, done, name) for done, name in enumerate(writers)}


def prefixes(names: Sequence[str]) -> list[str]:
    """What the files of each test start with, distinct even where case does not count."""
    found: list[str] = []
    for name in names:
        prefix = file_name(name.replace(":", "_x_").replace(" - ", " minus "))
        while prefix.casefold() in map(str.casefold, found):
            prefix += f"_{len(found) + 1}"
        found.append(prefix)
    return found


def study_writers(study: Study) -> Writers:
    maps = study.population, study.membership, study.mask.astype(np.uint8), study.mean_image
    tables = _scans, _components, _time_courses, _amplitudes, _connectivity
    writers = [partial(_write_maps, study, values) for values in maps]
    writers += [partial(_write_rows, partial(table, study)) for table in tables]
    return dict(zip(STUDY_FILES, writers, strict=True))


def result_files(prefix: str, has_effect: bool, has_fwe: bool) -> dict[str, str]:
    """The names of a test's files, by their kind."""
    maps = ["z", "p", "p_fdr", "significant", *["effect"] * has_effect, *["p_fwe"] * has_fwe]
    tables = {kind: f"{prefix}_{kind}.csv" for kind in ("amplitudes", "connectivity")}
    return {kind: f"{prefix}_{kind}.nii.gz" for kind in maps} | tables


def result_writers(
    study: Study,
    result: TestResult,
    term: Hypothesis,
    prefix: str,
    significant: Threshold = TestResult.significant,
) -> Writers:
    """A test's maps and, if the study knows its term, the same test of whole networks."""
    tests = {"amplitudes": study.test_amplitudes, "connectivity": study.test_connectivity}

    def write(kind: str, path: Path) -> None:
        if kind in tests:
            _write_rows(lambda: _tests(study, tests[kind](term)), path)
        else:
            values = significant(result) if kind == "significant" else getattr(result, kind)
            _write_maps(study, values.astype(np.float32), path)

    files = result_files(prefix, result.effect is not None, result.p_fwe is not None)
    try:
        study.design.hypothesis(term)
    except InputError:
        files = {kind: name for kind, name in files.items() if kind not in tests}
    return {name: partial(write, kind) for kind, name in files.items()}


def _write_maps(study: Study, values: np.ndarray, path: Path) -> None:
    data = np.moveaxis(values, 0, -1) if values.ndim == 4 else values
    nifti.write(path, data, study.affine, study.header)


def _write_rows(make: Callable[[], Table], path: Path) -> None:
    header, rows = make()
    write_table(path, header, ([_cell(value) for value in row] for row in rows))


def _cell(value: Any) -> Any:
    if pd.isna(value):
        return ""
    return f"{value:.7g}" if isinstance(value, np.floating) else value


def _titles(study: Study) -> list[str]:
    """Each component's number and any name, which need not be unique."""
    numbers = (f"component {k + 1}" for k in range(study.n_components))
    return [a if a == b else f"{a} ({b})" for a, b in zip(numbers, study.names, strict=True)]


def _components(study: Study) -> Table:
    columns = study.names, study.is_noise, study.variance_explained, study.stability
    rows = zip(range(1, study.n_components + 1), *columns, strict=True)
    return ["component", "name", "noise", "variance_explained", "stability"], rows


def _time_courses(study: Study) -> Table:
    rows = (
        [name, frame + 1, *values.round(5)]
        for k, name in enumerate(study.scans)
        for frame, values in enumerate(study.time_courses(k))
    )
    return ["scan", "frame", *_titles(study)], rows


def _per_scan(study: Study, header: list[str], values: np.ndarray) -> Table:
    table = study.covariates.drop(columns="path", errors="ignore")
    rows = zip(study.scans, table.to_numpy(object).tolist(), values, strict=True)
    return ["scan", *table, *header], ([name, *row, *own] for name, row, own in rows)


def _scans(study: Study) -> Table:
    counts = np.array([(len(kept), (~kept).sum()) for kept in study.kept_frames])
    return _per_scan(study, ["frames", "censored_frames"], counts)


def _amplitudes(study: Study) -> Table:
    return _per_scan(study, _titles(study), study.amplitudes)


def _connectivity(study: Study) -> Table:
    pairs = [f"{a} with {b}" for a, b in combinations(_titles(study), 2)]
    return _per_scan(study, pairs, study.connectivity[:, *np.triu_indices(study.n_components, 1)])


def _tests(study: Study, result: TestResult) -> Table:
    """A row for each component, or each pair, that was tested."""
    titles = _titles(study)
    columns = [getattr(result, name) for name in _STATISTICS]

    def rows() -> Iterator[list[Any]]:
        for place in map(tuple, np.argwhere(np.isfinite(result.p))):
            values = (None if column is None else column[place] for column in columns)
            yield [*(titles[k] for k in place), result.meaning, *values]

    return [*["component", "with"][: result.p.ndim], "meaning", *_STATISTICS], rows()
