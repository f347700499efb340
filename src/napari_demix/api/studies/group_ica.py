"""Hierarchical ICA of a group of scans."""

from typing import Any

import numpy as np
import pandas as pd

from napari_demix.api.studies.preparation import Preparation, PreparedScans
from napari_demix.api.studies.study import Study
from napari_demix.errors import InputError, require_choice, require_count, warn_of
from napari_demix.group.decomposition import decompose
from napari_demix.group.design import build_design
from napari_demix.group.reduction import reduce_study
from napari_demix.group.settings import Model
from napari_demix.io.covariates import load_covariates, rows_for
from napari_demix.io.scans import Scans, list_scans, open_volume
from napari_demix.progress import Progress, silent

METHODS = ("hierarchical", "published", "tc-gica", "single")


def group_ica(
    scans: Any,
    covariates: Any = None,
    formula: str | None = None,
    *,
    n_components: int | None = None,
    mask: Any = None,
    method: str = "hierarchical",
    grouping: str | None = None,
    preparation: Preparation | None = None,
    model: Model | None = None,
    seed: int = 0,
    progress: Progress = silent,
    warn: bool = True,
) -> Study:
    """Find the networks that a group of fMRI scans share, and each scan's version of them.

    Parameters
    ----------
    scans
        Paths, nibabel images or (x, y, z, t) arrays, all in one space; or a folder or a glob
        pattern; or None for the scans in the covariates' path column.
    covariates
        A DataFrame or a CSV, TSV or ``.xlsx`` file with one row per scan. Columns named
        ``subject`` and ``visit`` define the hierarchy, and a ``path`` column names the scans.
    formula
        Such as ``"group * visit + age"``. By default, the sum of all covariates.
    n_components
        By default, those that stand out of a typical scan's noise and recur, at most 30.
    mask
        A path, an image or a boolean array. By default, the voxels with signal in every scan.
    method
        ``"hierarchical"``; and for comparison ``"published"``, the same without its remedies,
        ``"tc-gica"`` with dual regression, and ``"single"``-scan ICA with matching.
    grouping
        The column that has the random effect, such as a family, in place of ``subject``.
    preparation, model
        Smoothing, filters, confounds and censoring; the mixture, the E-step and the remedies.
    seed
        Seeds the starting maps. The same inputs and seed give the same result.
    progress
        Called with a stage and its finished share. Raise from it to cancel.
    warn
        Whether to issue ``Study.notes`` as warnings too.

    Raises
    ------
    InputError
        With the file, column or cell at fault.
    """
    require_choice("method", method, METHODS)
    require_count("The number of components", n_components)
    model = (model or Model()).as_published() if method == "published" else model or Model()
    opened, table = _open_study(scans, covariates)
    design = build_design(table, formula, opened.names, grouping)
    notes: list[str] = []
    region = None if mask is None else _read_mask(mask, opened, notes)
    prepared = PreparedScans(opened, preparation or Preparation())

    reduced = reduce_study(
        prepared.read, opened.names, prepared.nuisances, region, n_components, model, progress
    )
    result = decompose(reduced, design, method, model, seed, progress)
    units = "% of the mean signal" if reduced.in_percent else "units of the scans"
    if not result.converged:
        notes.append(
            f"The fit did not converge in {len(result.trace) - 1} iterations. Try fewer components."
        )
    if warn:
        warn_of(notes)
    return Study(
        scans=tuple(opened.names),
        covariates=table,
        design=design,
        mask=reduced.mask.reshape(opened.shape, order="F"),
        mean_image=reduced.anatomy.reshape(opened.shape, order="F").astype(np.float32),
        affine=opened.affine,
        header=opened.header,
        units=units if model.data_units else "whitened units",
        notes=tuple(notes),
        method=method,
        model=model,
        decomposition=result,
        kept_frames=prepared.kept,
    )


def _open_study(scans: Any, covariates: Any) -> tuple[Scans, pd.DataFrame]:
    """The scans, and the covariates' row for each."""
    table = None if covariates is None else load_covariates(covariates)
    if scans is None:
        if table is None or "path" not in table:
            raise InputError("No scans are given, and the covariate table has no 'path' column.")
        return Scans(list(table["path"])), table
    opened = Scans(list_scans(scans))
    if table is None:
        return opened, pd.DataFrame(index=range(len(opened.names)))
    return opened, rows_for(table, opened.names, all(one.is_named for one in opened.volumes))


def _read_mask(mask: Any, scans: Scans, notes: list[str]) -> np.ndarray:
    volume = open_volume(mask, "The mask")
    values = scans.on_grid(volume)
    is_fractional = values.max() < 1.001 and ((values > 1e-3) & (values < 0.999)).any()
    if is_fractional:
        notes.append(f"{volume.name} has values between 0 and 1, and was thresholded at 0.5.")
    region = values >= 0.5 if is_fractional else values > 1e-3
    if not region.any():
        raise InputError(f"{volume.name} is empty within the scans' field of view.")
    return region
