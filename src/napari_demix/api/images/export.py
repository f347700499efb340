"""A fit as files for other programs."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_demix.io import Image, nifti, tiff
from napari_demix.io.output import Writers, file_name, write_files
from napari_demix.io.tables import write_table
from napari_demix.progress import Progress, silent

if TYPE_CHECKING:
    from napari_demix.api.images.fit import Fit


def fit_files(image: Image) -> tuple[str, str, str]:
    """The names of the sources' file, the mixing matrix's and the kinetic values'."""
    name = file_name(image.name)
    suffix = "ome.tif" if image.affine is None else "nii.gz"
    return f"{name}_sources.{suffix}", f"{name}_mixing.csv", f"{name}_kinetics.csv"


def export_fit(fit: "Fit", folder: Path, progress: Progress = silent) -> list[Path]:
    """Write the sources with the input's geometry, and the mixing matrix."""
    image, axis = fit.channels.image, fit.channels.axis
    sources = np.asarray(fit.separate(fit.signal, progress), np.float32)
    sources_file, mixing_file, kinetics_file = fit_files(image)
    writers: Writers = {}
    if (affine := image.affine) is None:
        others = [index for index in range(image.data.ndim) if index != axis]
        stack = Image(
            sources,
            "C" + "".join(image.axes[index] for index in others).replace("C", "Q"),
            (1.0, *(image.scale[index] for index in others)),
            (None, *(image.units[index] for index in others)),
            channel_names=fit.names,
        )
        writers[sources_file] = partial(tiff.write, image=stack)
    else:
        volumes = np.moveaxis(sources, 0, -1)
        volumes = np.expand_dims(volumes, axis) if axis < 3 else volumes
        writers[sources_file] = lambda path: nifti.write(path, volumes, affine, image.header)
    rows = [[label, *row] for label, row in zip(fit.channels.labels, fit.mixing, strict=True)]
    writers[mixing_file] = partial(write_table, header=["channel", *fit.names], rows=rows)
    if (table := fit.kinetics) is not None:
        header = ["source", *table.columns]
        writers[kinetics_file] = partial(write_table, header=header, rows=table.itertuples())
    return write_files(folder, writers)
