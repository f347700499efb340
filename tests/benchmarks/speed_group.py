"""Print the speed table of docs/benchmarks.md: each interface beside its peer, best of two runs.

python tests/benchmarks/speed.py    (under xvfb-run, if there is no display)
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.decomposition import CanICA
from qtpy.QtTest import QTest
from scipy.optimize import nnls
from sklearn.decomposition import FastICA
from tables import show

from napari_demix import Image, group_ica, unmix
from napari_demix.gui.launch import PLUGIN, open_viewer
from napari_demix.io import nifti, write_image
from napari_demix.simulate.brain import sample_study
from napari_demix.simulate.fmri import slab_study
from napari_demix.simulate.mixture import detect, texture


def seconds(work):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    with warnings.catch_warnings(action="ignore"):
        return min(once(), once())


def command(*arguments):
    with tempfile.TemporaryDirectory() as out:
        demix = Path(sys.executable).with_name("demix")
        subprocess.run([demix, *map(str, arguments), "--out", out], check=True, capture_output=True)


def press_run(dock):
    dock.view.panel.run_button.click()
    while dock.view.panel.jobs.busy:
        QTest.qWait(20)


def unmixing(viewer, folder, n_channels, n, size):
    rng = np.random.default_rng(size)
    sources = np.stack([np.maximum(texture((size, size), 5, rng) - 0.5, 0) for _ in range(n)])
    distances = np.abs(np.arange(n_channels)[:, None] - np.linspace(0, n_channels - 1, n))
    photons = np.tensordot(np.exp(-distances * n / n_channels), 300 * sources, 1)
    image = detect(photons, rng, offset=100).astype(np.uint16)
    write_image(folder / "image.tif", Image(image, "CYX"))
    viewer.layers.clear()
    viewer.open(folder / "image.tif", plugin=PLUGIN)
    pixels, fit = image.reshape(n_channels, -1).T, unmix(image, n, warn=False)
    some = pixels[:20_000] - fit.offset
    per_pixel = seconds(lambda: [nnls(fit.mixing, pixel) for pixel in some]) / len(some)
    ratio = per_pixel * len(pixels) / seconds(lambda: fit.apply(image))
    print(f"{n} sources: abundances {ratio:.0f} times as fast as scipy.optimize.nnls")
    return {
        "Job": f"Unmix {n_channels} × {size}², {n} sources",
        "Python": seconds(lambda: unmix(image, n).sources),
        "Command": seconds(lambda: command("unmix", folder / "image.tif", "--sources", n)),
        "Dock": seconds(lambda: press_run(viewer.window.dock_widgets[f"Unmix ({PLUGIN})"])),
        "Peer": seconds(lambda: FastICA(n, random_state=0).fit_transform(pixels.astype("f4"))),
    }


def grouping(viewer, folder, study, q):
    paths = [str(folder / f"{q}-{k}.nii.gz") for k in range(len(study.covariates))]
    for k, path in enumerate(paths):
        nifti.to_nifti(study.scan(k).data, study.affine, seconds=2.0).to_filename(path)
    table = folder / f"{q}.csv"
    study.covariates.assign(path=paths).to_csv(table, index=False)
    viewer.layers.clear()
    dock = viewer.window.dock_widgets[f"Group ICA ({PLUGIN})"]
    dock.controller.take([str(table)])
    QTest.qWait(1000)
    dock.controller.planning.formula.write("group")
    dock.view.model.count.setValue(q)
    QTest.qWait(1000)
    mask = nifti.to_nifti(study.mask.astype(np.uint8), study.affine)
    options = "--formula", "group", "--components", q
    return {
        "Job": f"ICA, {len(paths)} × {study.mask.sum():,} voxels × {study.n_frames}, q = {q}",
        "Python": seconds(lambda: group_ica(None, table, "group", n_components=q).test("group")),
        "Command": seconds(lambda: command("ica", table, *options)),
        "Dock": seconds(lambda: press_run(dock)),
        "Peer": seconds(lambda: CanICA(mask, q, n_jobs=2, random_state=0).fit(paths)),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["NAPARI_CONFIG"] = f"{name}/settings.yaml"
        viewer, folder = open_viewer(demo=False), Path(name)
        sizes = [(2, 2, 512), (3, 3, 2048), (32, 6, 1024)]
        rows = [unmixing(viewer, folder, *size) for size in sizes]
        slab = replace(slab_study((53, 63, 3), 10), n_subjects=30, n_frames=200)
        rows += [grouping(viewer, folder, slab, 10), grouping(viewer, folder, sample_study(1), 7)]
        viewer.close()
    show(pd.DataFrame(rows).set_index("Job"))
