"""A memory budget changes where things wait, and nothing else."""

import errno
import os
import tracemalloc
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from napari_demix import InputError, group_ica, load_study
from napari_demix.api.studies import budget
from napari_demix.api.studies.plan import StudyPlan
from napari_demix.cli import main
from napari_demix.io.scans import Volume
from napari_demix.io.spill import SpilledStack, SpillFile
from napari_demix.simulate.fmri import slab_study

NOTHING = 1e-6


@pytest.mark.parametrize("method", ["hierarchical", "published", "tc-gica", "single"])
def test_spilling_changes_no_result(planted, method, tmp_path):
    truth = replace(planted, n_subjects=6, n_visits=2)
    given = truth.scans()[:-1], truth.covariates[:-1], "group + visit"
    held = group_ica(*given, n_components=3, method=method)
    with pytest.warns(UserWarning, match="exceeds the memory budget"):
        spilled = group_ica(*given, n_components=3, method=method, memory=NOTHING)
    reopened = load_study(spilled.save(tmp_path / "spilled"), NOTHING)
    assert isinstance(
        load_study(tmp_path / "spilled.demix-study").decomposition.scan_maps, np.ndarray
    )
    options = {"permutations": 30, "cluster_p": 0.05, "shape_only": True}
    for study in spilled, reopened:
        assert isinstance(study.decomposition.scan_maps, SpilledStack)
        np.testing.assert_array_equal(study.decomposition.scan_maps, held.decomposition.scan_maps)
        np.testing.assert_array_equal(study.population, held.population)
        np.testing.assert_array_equal(study.subgroup(visit=2), held.subgroup(visit=2))
        found, expected = (one.test("group", **options) for one in (study, held))
        np.testing.assert_array_equal([found.z, found.p_fwe], [expected.z, expected.p_fwe])
    assert not any(budget.cache_folder().iterdir())


def test_memory_does_not_follow_the_number_of_scans(tmp_path):
    scans = replace(slab_study((48, 48, 4), 6), n_subjects=48, n_frames=30).scans()
    group_ica(scans[:2], n_components=6).save(tmp_path / "imports")

    def peak(n):
        tracemalloc.start()
        study = group_ica(scans[:n], n_components=6, memory=NOTHING, warn=False)
        load_study(study.save(tmp_path / str(n)), NOTHING).amplitudes.sum()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    maps_of_a_scan = 4 * 6 * 48 * 48 * 4
    assert peak(48) - peak(16) < 0.25 * 32 * maps_of_a_scan


def test_a_spilled_stack_is_indexed_like_an_array(tmp_path, rng):
    whole, file = rng.random((5, 3, 7), np.float32), SpillFile(tmp_path)
    stack = SpilledStack([file.append(part) for part in whole])
    for index in np.s_[2], np.s_[-1, 1], np.s_[:, 2], np.s_[:, 1, 4], np.s_[1:3], [4, 0], np.s_[:0]:
        np.testing.assert_array_equal(stack[index], whole[index], strict=True)


def test_spilled_maps_outlive_their_file_and_damage_is_still_found(study_folder, tmp_path):
    study = group_ica(study_folder, n_components=3)
    reopened = load_study(path := study.save(tmp_path / "a"), NOTHING)
    reopened.save(path, overwrite=True)
    np.testing.assert_array_equal(reopened.scan_maps(15), load_study(path).scan_maps(15))
    with zipfile.ZipFile(path) as archive:
        maps = max(archive.filelist, key=lambda one: one.file_size)
    content = bytearray(path.read_bytes())
    content[maps.header_offset + maps.file_size // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="CRC"):
        load_study(path, NOTHING)


def test_a_study_that_fits_nowhere_is_refused_before_it_is_read(study_folder, monkeypatch):
    monkeypatch.setattr(Volume, "read", None)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=500_000))
    with pytest.raises(InputError, match=r"16 scans of about 1,152 voxels .* DEMIX_CACHE"):
        StudyPlan(study_folder, n_components=3, memory=NOTHING)
    StudyPlan(study_folder, n_components=3)


def test_a_disk_that_fills_up_is_named(study_folder, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    file = SimpleNamespace(seek=int, write=full, close=int)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: file)
    with pytest.raises(OSError, match=r"No space.* Raise the budget"):
        group_ica(study_folder, memory=NOTHING)


@pytest.mark.parametrize("memory", [0, -1, np.nan, "4GB"])
def test_a_budget_must_be_a_positive_number(study_folder, memory):
    with pytest.raises(InputError, match="gigabytes above 0"):
        group_ica(study_folder, memory=memory)


def test_the_command_and_the_environment_set_the_budget(
    study_folder, tmp_path, capsys, monkeypatch
):
    options = "--memory", "0.01", "--out", str(tmp_path)
    assert main(["ica", str(study_folder / "study.csv"), "--report", *options]) == 0
    assert "memory budget of 0.01 GB" in capsys.readouterr().err
    assert main(["test", str(tmp_path), "--permutations", "20", *options]) == 0
    monkeypatch.setenv("DEMIX_MEMORY_GB", "0.5")
    assert StudyPlan(study_folder).memory == 0.5e9
    monkeypatch.setenv("DEMIX_MEMORY_GB", "lots")
    with pytest.raises(InputError, match="DEMIX_MEMORY_GB"):
        StudyPlan(study_folder)
