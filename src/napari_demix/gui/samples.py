"""File > Open Sample."""

from dataclasses import replace
from functools import cache

import numpy as np

from napari_demix.gui.camera import follow_current_viewer
from napari_demix.gui.geometry import LayerData, as_layers, placed
from napari_demix.io import Image
from napari_demix.simulate import dce, microscopy


def two_stains() -> list[LayerData]:
    return as_layers(microscopy.two_stains().image)


def lambda_stack() -> list[LayerData]:
    return as_layers(microscopy.lambda_stack().image)


def dce_series() -> list[LayerData]:
    follow_current_viewer()
    return as_layers(dce.dce_series().image)


def fmri_study() -> list[LayerData]:
    """A lazy layer for each scan, with its covariates, and the planted effect to compare with."""
    import dask.array

    from napari_demix.simulate.brain import sample_study

    follow_current_viewer()
    study = sample_study()
    first, layers = study.scan(0), []

    @cache
    def in_brain(k: int) -> np.ndarray:
        return study.scan(k).data[study.mask]

    def voxels(k: int) -> np.ndarray:
        data = np.zeros_like(first.data)
        data[study.mask] = in_brain(k)
        return data

    for k, row in enumerate(study.covariates.to_dict("records")):
        scan = dask.delayed(voxels)(k)
        lazy = dask.array.from_delayed(scan, first.data.shape, first.data.dtype)
        name = f"{row['subject']} {row['group']}"
        data, arguments = placed(replace(first, data=lazy if k else first.data, name=name))
        arguments["metadata"]["covariates"] = row
        look = {"visible": k == 0, "contrast_limits": (0, 1.2 * study.anatomy.max())}
        layers.append((data, arguments | look, "image"))
    planted = np.any(study.effect, axis=0).astype(np.uint8)
    data, arguments = placed(Image(planted, "XYZ", affine=study.affine, name="planted effect"))
    del arguments["rgb"]
    return [*reversed(layers), (data, arguments | {"visible": False}, "labels")]
