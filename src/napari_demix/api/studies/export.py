"""A study as files for other programs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_demix.io import nifti
from napari_demix.io.output import Writers, file_name, write_files
from napari_demix.io.tables import write_table

if TYPE_CHECKING:
    from napari_demix.api.studies.results import TestResult
    from napari_demix.api.studies.study import Study


STUDY_FILES = (
    "population.nii.gz",
    "membership.nii.gz",
    "mask.nii.gz",
    "mean.nii.gz",
    "time_courses.csv",
)


def export_study(study: "Study", results: Sequence["TestResult"], folder: Path) -> list[Path]:
    """Write maps as (x, y, z, components) on the first scan's grid, and the time courses."""
    population, membership, mask, mean, courses = STUDY_FILES
    maps = {population: study.population, mask: study.mask.astype(np.uint8), mean: study.mean_image}
    maps[membership] = study.membership
    prefixes: list[str] = []
    for result in results:
        prefix = file_name(result.name.replace(":", "_x_").replace(" - ", " minus "))
        prefixes.append(f"{prefix}_{len(prefixes) + 1}" if prefix in prefixes else prefix)
        kinds = {"effect": result.effect, "z": result.z, "p": result.p, "p_fdr": result.p_fdr}
        kinds |= {"p_fwe": result.p_fwe}
        for kind, values in (kinds | {"significant": result.significant()}).items():
            if values is not None:
                maps[f"{prefixes[-1]}_{kind}.nii.gz"] = values.astype(np.float32)
    writers: Writers = {
        name: partial(
            nifti.write,
            data=np.moveaxis(values, 0, -1) if values.ndim == 4 else values,
            affine=study.affine,
            header=study.header,
        )
        for name, values in maps.items()
    }
    header = ["scan", "frame", *(f"component {c + 1}" for c in range(study.n_components))]
    rows = (
        [name, frame + 1, *values.round(5)]
        for k, name in enumerate(study.scans)
        for frame, values in enumerate(study.time_courses(k))
    )
    writers[courses] = partial(write_table, header=header, rows=rows)
    return write_files(folder, writers)
