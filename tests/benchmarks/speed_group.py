"""The speed of group ICA through each interface, beside its peers."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from multiprocessing.util import Finalize

import numpy as np
import pandas as pd
from measuring import demix, in_viewer, measure, python

PLUGIN = "napari-demix"


def poster(n_scans=30):
    from napari_demix.simulate.fmri import slab_study

    return replace(slab_study((53, 63, 3), 10), n_subjects=n_scans, n_frames=200)


def whole_brain(n_scans=40, n_frames=150):
    """Twenty round networks, some overlapping, in an ellipsoid the size of a brain at 3 mm."""
    from napari_demix.simulate.fmri import SimulatedStudy

    shape = 61, 73, 61
    places = np.moveaxis(np.indices(shape, np.float32), 0, -1) - np.float32(shape) / 2
    radii = np.linalg.norm(places / (23, 29, 21), axis=-1)
    centres = np.random.default_rng(0).choice(places[radii < 0.8], 20)
    networks = np.stack([np.linalg.norm(places - one, axis=-1) < 6.5 for one in centres]) * 1.0
    return SimulatedStudy(networks, 5000.0 * (radii < 1), n_subjects=n_scans, n_frames=n_frames)


def written(folder, study):
    """The table of a study whose scans are now ``.nii.gz`` files."""
    from napari_demix.io import nifti

    folder = folder / f"{study.mask.sum()}-{study.n_subjects}"
    folder.mkdir()
    paths = [folder / f"{name}.nii.gz" for name in study.covariates["subject"]]
    with ThreadPoolExecutor(2) as pool:
        scans = range(len(paths))
        list(pool.map(lambda k: nifti.write(paths[k], study.scan(k).data, study.affine), scans))
    nifti.write(folder / "mask.nii.gz", study.mask.astype(np.uint8), study.affine)
    study.covariates[["subject", "group"]].assign(path=paths).to_csv(
        folder / "study.csv", index=False
    )
    return folder / "study.csv"


def from_python(table, q):
    from napari_demix import group_ica

    return lambda: uncached(lambda: group_ica(None, table, "group", n_components=q).test("group"))


def uncached(job, *arguments):
    """The time of a first run, which finds the cache empty and fills it."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DEMIX_CACHE"] = folder
        start = time.perf_counter()
        own = job(*arguments)
        return own if isinstance(own, float) else time.perf_counter() - start


def from_cache(table, q):
    from napari_demix import group_ica

    def job():
        group_ica(None, table, "group", n_components=q).test("group")

    os.environ["DEMIX_CACHE"] = str(table.with_name("cache"))
    job()
    return job


def from_command(table, q):
    job = demix("ica", table, "--formula", "group", "--components", q)
    return lambda: uncached(job)


def from_dock(table, q):
    """From the click on Run until the first test's layers are there."""
    from qtpy.QtTest import QTest

    viewer, clock, wait = in_viewer()
    dock = viewer.window.add_plugin_dock_widget(PLUGIN, "Group ICA")[1]

    def settle():
        QTest.qWait(700)
        wait(dock)

    def job():
        start = clock()
        dock.view.panel.run_button.click()
        wait(dock)
        assert len(viewer.layers), dock.view.panel.message.text()
        return clock() - start

    settle()
    dock.controller.take([str(table)])
    settle()
    dock.view.model.count.setValue(q)
    settle()
    return lambda: uncached(job)


def ending_joblib():
    """Its idle workers would keep this process for five minutes. Their memory is not counted."""
    from joblib.externals.loky import get_reusable_executor

    os.environ["PYTHONWARNINGS"] = "ignore"
    Finalize(None, lambda: get_reusable_executor(reuse=True).shutdown(), exitpriority=100)


def canica(table, q):
    """With its defaults, but for the mask, which it is spared finding. Imports are not timed."""
    from nilearn.decomposition import CanICA

    ending_joblib()
    paths, mask = list(pd.read_csv(table)["path"]), str(table.with_name("mask.nii.gz"))
    return lambda: CanICA(mask, q, n_jobs=2, random_state=0).fit(paths)


def only_reading(table, is_ours):
    """On two threads, by our reader or by nibabel's."""
    import nibabel as nib

    from napari_demix.io import nifti

    def read(path):
        image = nib.load(path)
        return (nifti.voxels(image) if is_ours else np.asarray(image.dataobj)).shape

    def job():
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(read, pd.read_csv(table)["path"]))

    return job


def em_iteration(table, q):
    """The median time between two values of the trace. It also saves the study."""
    from napari_demix import Model, group_ica

    def job():
        times, model = [], Model(max_iterations=12, tolerance=0)
        study = group_ica(
            table, n_components=q, model=model, on_trace=lambda _: times.append(time.perf_counter())
        )
        study.save(table.with_suffix(".demix-study"))
        return float(np.median(np.diff(times)))

    return lambda: uncached(job)


def permutations(path, by_nilearn):
    """Ours is the whole test, with its voxelwise statistics."""
    from nilearn.mass_univariate import permuted_ols

    from napari_demix import load_study

    study = load_study(path)
    if not by_nilearn:
        return lambda: study.test("group", permutations=1000)
    ending_joblib()
    maps = study.decomposition.scan_maps.reshape(len(study.scans), -1)
    tested = study.design.matrix[:, 1:]
    return lambda: permuted_ols(tested, maps, n_perm=1000, random_state=0, n_jobs=2)


def studies(folder):
    rows, ratios = {}, {}
    for study, runs in (poster(), 3), (whole_brain(), 1):
        table, q = written(folder, study), len(study.networks)
        name = f"{study.n_subjects} × {study.mask.sum():,} voxels × {study.n_frames}, q = {q}"
        rows[name] = row = {
            "Python": measure(from_python, table, q, runs=max(runs, 2)),
            "Python, from the cache": measure(from_cache, table, q, runs=runs),
            "Command": measure(from_command, table, q, runs=runs),
            "Dock": measure(from_dock, table, q, runs=1),
            "CanICA": measure(canica, table, q, runs=min(runs, 2)),
            "Importing CanICA": measure(python, "-c", "import nilearn.decomposition"),
            "Only reading": measure(only_reading, table, True, runs=runs),
            "Only reading, by nibabel": measure(only_reading, table, False, runs=runs),
            "One EM iteration": measure(em_iteration, table, q, runs=1),
        }
        path = table.with_suffix(".demix-study")
        row["1,000 permutations"] = measure(permutations, path, False, runs=runs)
        row["`permuted_ols`"] = measure(permutations, path, True, runs=1)
        pairs = [("CanICA", ours) for ours in ("Python", "Command", "Dock")]
        pairs += [("Python", "Only reading"), ("`permuted_ols`", "1,000 permutations")]
        ratios[name] = {f"{a} / {b}": row[a].seconds / row[b].seconds for a, b in pairs}
        script = row["CanICA"].seconds + row["Importing CanICA"].seconds
        ratios[name]["CanICA with its import / Command"] = script / row["Command"].seconds
    yield pd.DataFrame(rows).rename_axis("Files to p-values")
    yield pd.DataFrame(ratios).rename_axis("Ratio of times")


def whole_job(table, q, memory):
    """Fit, test, permute, save, reopen and test again. No cache, which would know the links."""
    from napari_demix import group_ica, load_study
    from napari_demix.io.spill import SpilledStack

    def job():
        os.environ |= {"DEMIX_CACHE": str(table.parent), "DEMIX_CACHE_GB": "0"}
        study = group_ica(None, table, "group", n_components=q, memory=memory)
        assert not study.notes
        assert isinstance(study.decomposition.scan_maps, SpilledStack)
        study.test("group", permutations=100)
        path = study.save(table.with_suffix(".demix-study"), overwrite=True)
        del study
        load_study(path, memory).test("group")

    return job


def many_scans(folder, memory=1):
    """The 400 files are links to 40, which saves making them. Maps must spill in both."""
    study = whole_brain(n_frames=100)
    few, q = written(folder, study), len(study.networks)
    rows = pd.concat([pd.read_csv(few)] * 10, ignore_index=True)
    paths = [few.with_name(f"{k}.nii.gz") for k in rows.index]
    for path, source in zip(paths, rows["path"], strict=True):
        path.hardlink_to(source)
    rows.assign(path=paths, subject=rows.index).to_csv(
        many := few.with_name("400.csv"), index=False
    )
    costs = {
        f"40 scans, budget {memory} GB": measure(whole_job, few, q, memory, runs=1),
        f"400 scans, budget {memory} GB": measure(whole_job, many, q, memory, runs=1),
    }
    few, many = (cost.seconds for cost in costs.values())
    costs["Ratio of times"] = f"{many / few:.1f}"
    yield pd.DataFrame({"Cost": costs}).rename_axis(f"{study.mask.sum():,} voxels × 100, q = {q}")


PARTS = {"studies": studies, "many": many_scans}
"""Each takes a scratch folder, and yields tables."""
