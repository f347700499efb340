"""Unmixing on a cluster gives what it gives here, also when a worker is lost."""

import os
import signal

import numpy as np
import pytest

from napari_demix import Image, read_image, unmix, unmix_files, write_image
from napari_demix.cli import main
from napari_demix.simulate.microscopy import two_stains


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """Images, one of them damaged, with their results from this machine."""
    folder = tmp_path_factory.mktemp("images")
    for k in range(8):
        write_image(folder / f"in/{k}.tif", two_stains(96, k).image)
    (folder / "in/cut.tif").write_bytes((folder / "in/0.tif").read_bytes()[:999])
    unmix_files(folder / "in", folder / "out")
    planes = np.stack([two_stains(96, k).image.data for k in range(8)], axis=1)
    write_image(folder / "stack.ome.zarr", Image(np.tile(planes, (1, 25, 1, 1)), "CZYX"))
    unmix(folder / "stack.ome.zarr").export(folder / "out")
    return folder


def killing(cluster, stage):
    """A progress callback that ends a worker as soon as some of a stage is done."""
    victims = [min(cluster.run(os.getpid).values())]

    def progress(name, fraction):
        if name == stage and 0 < fraction < 1 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    progress.victims = victims
    return progress


def require_same(folder, local, count):
    results = list(folder.glob("*_sources.ome.tif"))
    assert len(results) == count
    for path in results:
        expected = read_image(local / "out" / path.name).data
        np.testing.assert_allclose(read_image(path).data, expected, atol=1e-2)


def test_a_batch(local, cluster, tmp_path):
    progress = killing(cluster, "Unmixing")
    outcomes = unmix_files(local / "in", tmp_path, progress=progress)
    assert [one.name for one in outcomes if one.error] == ["cut"]
    assert not progress.victims
    require_same(tmp_path, local, 8)


def test_the_chunks_of_one_image(local, cluster, tmp_path):
    progress = killing(cluster, "Writing")
    image = read_image(local / "stack.ome.zarr")
    fit = unmix(Image(image.data.rechunk({1: 20}), image.axes, name="stack"))
    fit.export(tmp_path, progress=progress)
    assert not progress.victims
    require_same(tmp_path, local, 1)


def test_the_command_takes_a_scheduler(local, workers, tmp_path):
    def tasks():
        return workers.scheduler.n_tasks

    before, options = tasks(), ["--scheduler", workers.scheduler_address, "--out", str(tmp_path)]
    assert (
        main(
            [
                "unmix",
                str(local / "in/[0-7].tif"),
                "--fit",
                str(local / "out/0.demix-fit"),
                *options,
            ]
        )
        == 0
    )
    assert tasks() >= before + 8
    require_same(tmp_path, local, 8)
