"""Hierarchical ICA of a group of scans."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from napari_demix.api.study import Study
from napari_demix.errors import InputError, warn_of
from napari_demix.group.decomposition import decompose
from napari_demix.group.design import build_design
from napari_demix.group.preparation import drift_basis
from napari_demix.group.reduction import reduce_study
from napari_demix.io.covariates import load_covariates, rows_for
from napari_demix.io.scans import Scans, list_scans, open_volume
from napari_demix.progress import Progress, silent

METHODS = ("hierarchical",)


def group_ica(
    scans: Any,
    covariates: Any = None,
    formula: str | None = None,
    *,
    n_components: int | None = None,
    mask: Any = None,
    method: str = "hierarchical",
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
        By default, the number that stands out of the noise in a typical scan, at most 30.
    mask
        A path, an image or a boolean array. By default, the voxels with signal in every scan.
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
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}; choose from {', '.join(METHODS)}.")
    if n_components is not None and (not isinstance(n_components, Integral) or n_components < 1):
        raise InputError(f"The number of components must be 1 or more, not {n_components!r}.")
    opened, table = _open_study(scans, covariates)
    design = build_design(table, formula, opened.names)
    notes: list[str] = []
    region = None if mask is None else _read_mask(mask, opened, notes)

    drifts = [drift_basis(*scan) for scan in zip(opened.frames, opened.frame_times, strict=True)]
    reduced = reduce_study(opened.read, opened.names, drifts, region, n_components, progress)
    result = decompose(reduced, design.subjects, seed, progress)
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
        units="% of the mean signal" if reduced.in_percent else "units of the scans",
        notes=tuple(notes),
        decomposition=result,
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
