"""Reductions that are kept on disk between runs."""

import errno
import os
import shutil
import sys
import threading
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from napari_demix import InputError, group_ica
from napari_demix.io.cache import DiskCache
from napari_demix.io.scans import Volume


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DEMIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("DEMIX_CACHE_GB")
    monkeypatch.setattr("napari_demix.io.cache._LEFT_FREE", 0)
    return tmp_path / "cache"


@pytest.fixture
def paths(study_folder, tmp_path):
    (tmp_path / "scans").mkdir()
    return [
        Path(shutil.copy(one, tmp_path / "scans")) for one in sorted(study_folder.glob("*.gz"))[:6]
    ]


@pytest.fixture
def reads(monkeypatch):
    names, read = [], Volume.read
    monkeypatch.setattr(Volume, "read", lambda self: names.append(self.name) or read(self))
    return names


def assert_as_without_the_cache(paths, **options):
    found = group_ica(paths, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEMIX_CACHE_GB", "0")
        expected = group_ica(paths, **options)
    np.testing.assert_array_equal(found.decomposition.scan_maps, expected.decomposition.scan_maps)
    np.testing.assert_array_equal(found.mean_image, expected.mean_image)


def test_the_same_content_is_not_read_again_wherever_it_lies(paths, reads):
    first = group_ica(paths)
    reads.clear()
    moved = [path.rename(path.with_name(f"new-{path.name}")) for path in paths]
    np.testing.assert_array_equal(group_ica(moved).scan_maps(3), first.scan_maps(3))
    assert not reads
    assert sorted(moved[0].parent.iterdir()) == moved


def test_an_interrupted_study_resumes(paths, reads):
    def interrupt(stage, fraction):
        if stage == "Reducing scans" and fraction >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        group_ica(paths, progress=interrupt)
    for thread in threading.enumerate():
        if thread.name == "demix-study":
            thread.join()
    reads.clear()
    group_ica(paths)
    assert len(reads) <= 3
    assert_as_without_the_cache(paths)


def test_a_changed_file_of_the_same_size_and_time_is_not_served_stale(paths):
    image, path = nib.load(paths[0]), paths[0].with_suffix("")
    image.to_filename(path)
    group_ica([path, *paths[1:]])
    before = path.stat()
    nib.Nifti1Image(np.asarray(image.dataobj)[..., ::-1], None, image.header).to_filename(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert_as_without_the_cache([path, *paths[1:]])


def test_a_file_that_changes_during_the_run_is_refused_and_not_kept(paths, monkeypatch, folder):
    read = Volume.read

    def replaced(self):
        shutil.copy(paths[1], paths[0])
        return read(self)

    monkeypatch.setattr(Volume, "read", replaced)
    with pytest.raises(InputError, match="changed while"):
        group_ica(paths[:1])
    assert not list(folder.glob("*"))


def test_other_fellow_scans_are_not_served_stale(paths):
    group_ica(paths[:3])
    assert_as_without_the_cache(paths[1:4])


def test_damaged_and_swapped_entries_are_made_again(paths, folder, reads):
    group_ica(paths)
    entries = sorted(folder.iterdir())
    entries[0].write_bytes(b"")
    entries[1].write_bytes(entries[1].read_bytes()[:-1])
    entries[2].write_bytes(entries[3].read_bytes())
    entries[4].write_bytes(entries[4].read_bytes().replace(b"a", b"b", 1))
    assert_as_without_the_cache(paths)
    reads.clear()
    group_ica(paths)
    assert not reads


def test_a_full_disk_or_an_unusable_folder_does_no_harm(paths, folder, monkeypatch):
    def full(handle, mode):
        os.close(handle)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fdopen", full)
        assert_as_without_the_cache(paths)
    assert not list(folder.iterdir())
    monkeypatch.setenv("DEMIX_CACHE", str(paths[0] / "below a file"))
    assert_as_without_the_cache(paths, memory=1e-6, warn=False)


def test_entries_are_private_and_tell_nothing_without_the_scan(paths, folder):
    group_ica([nib.load(path).get_fdata() for path in paths])
    assert not list(folder.glob("*"))
    group_ica(paths)
    for path in folder.iterdir():
        counts = np.bincount(np.frombuffer(path.read_bytes(), np.uint8), minlength=256)
        assert counts.max() < 3 * counts.mean()
        assert b"NUMPY" not in path.read_bytes()
        assert sys.platform == "win32" or not (path.stat().st_mode | folder.stat().st_mode) & 0o77


def test_the_size_is_bounded_by_dropping_the_oldest_of_earlier_runs(folder, monkeypatch):
    monkeypatch.setenv("DEMIX_CACHE_GB", "3.5e-4")
    entry, earlier = [np.zeros(100_000, np.uint8)], DiskCache()
    for name in "abcd":
        earlier.put(name, entry)
    assert [bool(earlier.get(name)) for name in "abcd"] == [True, True, True, False]
    (folder / "notes.txt").write_text("not ours")
    for path in folder.iterdir():
        os.utime(path, (time.time() - 60,) * 2)
    later = DiskCache()
    later.get("a")
    for name in "efg":
        later.put(name, entry)
    assert [name for name in "abcdefg" if later.get(name)] == ["a", "e", "f"]
    for path in folder.iterdir():
        os.utime(path, (time.time() - 31 * 86400,) * 2)
    DiskCache().put("small", [np.zeros(1)])
    assert sorted(path.suffix for path in folder.iterdir()) == [".demix-cache", ".txt"]
