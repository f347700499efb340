"""Saved fits."""

import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from napari_demix import Dynamic, InputError, load_fit, unmix
from napari_demix.simulate.dce import bolus, dce_series

SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture(scope="module")
def fit(stains):
    return unmix(stains.image, 2, names=["=SUM(1)", "../<b>'"], known={"a": stains.mixing[:, 0]})


@pytest.fixture
def path(fit, tmp_path):
    return fit.save(tmp_path / "a.demix-fit")


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["demix.json"])
    change(document, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"demix.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    return path


def plain(fit):
    return fit.learnt() | {"bands": vars(fit.bands), "dynamic": fit.dynamic and vars(fit.dynamic)}


def test_a_fit_comes_back_whole_with_what_made_it(fit, path, stains):
    np.testing.assert_equal(plain(load_fit(path)), plain(fit))
    np.testing.assert_array_equal(load_fit(path).apply(stains.image), fit.sources)
    document = json.loads(zipfile.ZipFile(path).read("demix.json"))
    assert (document["package_version"], document["seed"]) == (version("napari-demix"), 0)
    assert document["fit"]["settings"]["n_sources"] == 2
    assert document["fit"]["inputs"] == ["two stains"]


def test_a_dynamic_fit_keeps_its_maps_for_its_own_series_only(tmp_path):
    image = dce_series(48).image
    plasma = bolus(image.times, 40)
    series = Dynamic(t1=np.full((48, 48), 1200), tr=5, flip_angle=30, arterial_input=plasma)
    fit = unmix(image, dynamic=series, warn=False)
    saved = load_fit(fit.save(tmp_path / "a.demix-fit"))
    np.testing.assert_equal(plain(saved), plain(fit))
    np.testing.assert_array_equal(saved.on(image).kinetics, fit.kinetics)
    with pytest.raises(InputError, match="T1 map of another image"):
        saved.apply(replace(image, name="next patient"))
    with pytest.raises(InputError, match="frames do not match"):
        unmix(image).apply(replace(image, name="slower", times=2 * image.times))


def test_version_1_opens():
    fit = load_fit(SAVED / "version-1.demix-fit")
    assert (fit.names, fit.method, fit.inputs) == (("DAPI", "tubulin"), "robust", ("two stains",))
    assert fit.settings == {"exclude": ["DIC"], "names": ["DAPI", "tubulin"]}
    assert fit.bands.used.tolist() == [True, True, False]
    assert fit.determined.all()
    pixels = np.array([[102 + 660, 97 + 340, 5], [102 + 32, 97 + 168, 5]]).T[..., None]
    np.testing.assert_allclose(
        fit.apply(pixels, channel_axis=0)[..., 0], [[1e3, 0], [0, 200]], atol=6
    )

    series, truth = load_fit(SAVED / "version-1-dynamic.demix-fit"), dce_series(48)
    assert (series.dynamic.baseline, series.dynamic.t1, series.dynamic.times[1]) == (5, 1200, 9)
    assert series.on(truth.image).kinetics["ktrans"].is_monotonic_decreasing


def _pickled(document, members):
    import io

    np.save(buffer := io.BytesIO(), np.array([print], object), allow_pickle=True)
    members["arrays/0.npy"] = buffer.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda d, _: d.update(version=2, package_version="9.1"),
            "version 2, from napari-demix 9.1",
        ),
        (lambda d, _: d.update(format="napari-demix study"), "study, not a fit"),
        (lambda d, _: d["fit"].pop("offset"), "offset"),
        (lambda d, _: d["fit"].update(names=["one"]), "damaged"),
        (_pickled, "Object arrays cannot be loaded"),
    ],
)
def test_other_files_are_refused_by_name(path, change, message):
    with pytest.raises(InputError, match=f"a.demix-fit.*{message}"):
        load_fit(rewritten(path, change))


def test_no_cut_or_changed_byte_gives_another_fit(fit, path, rng):
    whole = path.read_bytes()
    for place in rng.integers(len(whole), size=60):
        path.write_bytes(whole[:place])
        with pytest.raises(InputError, match=r"a\.demix-fit"):
            load_fit(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        try:
            found = load_fit(path)
        except InputError:
            continue
        np.testing.assert_equal(plain(found), plain(fit))


def test_only_a_fit_is_replaced_and_only_when_asked(fit, path, tmp_path):
    with pytest.raises(InputError, match="exists already"):
        fit.save(path)
    assert load_fit(fit.renamed("ab").save(path, overwrite=True)).names == ("a", "b")
    with zipfile.ZipFile(tmp_path / "table.xlsx", "w") as archive:
        archive.writestr("sheet", "mine")
    with pytest.raises(InputError, match="not replaced"):
        fit.save(tmp_path / "table.xlsx", overwrite=True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.parametrize(("action", "status"), [("SIG_IGN", 1), ("SIG_DFL", -25)])
def test_a_full_disk_or_a_kill_while_saving_leaves_the_earlier_fit(path, action, status):
    """Past the limit on a file's size, a write either fails or ends the process."""
    before = path.read_bytes()
    script = f"""
import resource, signal, napari_demix
fit = napari_demix.load_fit({str(path)!r}).renamed("ab")
signal.signal(signal.SIGXFSZ, signal.{action})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
fit.save({str(path)!r}, overwrite=True)"""
    assert subprocess.run([sys.executable, "-Bc", script], capture_output=True).returncode == status
    assert path.read_bytes() == before
    assert status < 0 or list(path.parent.iterdir()) == [path]
