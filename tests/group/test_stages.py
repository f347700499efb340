"""A run in stages: previews, reuse, the live trace and cancelling."""

import shutil
import threading

import nibabel as nib
import numpy as np
import pytest

from napari_demix import Model, Preparation, group_ica
from napari_demix.api.studies.plan import Cache, StudyPlan
from napari_demix.io.scans import Volume


def run(cache, *arguments, **options):
    """The study, and the stages that it went through."""
    stages = set()
    study = StudyPlan(*arguments, **options).run(lambda stage, _: stages.add(stage), cache)
    return study, stages


def test_the_preview_shows_the_mask_and_the_count_and_the_run_goes_on_from_it(study_folder):
    cache, table = Cache(), study_folder / "study.csv"
    plan = StudyPlan(table)
    preview = plan.preview(cache=cache)
    assert (preview.scree > preview.noise_level).sum() == preview.n_components == 3
    assert preview.scree.sum() == pytest.approx(1, abs=0.05)
    study, stages = run(cache, table)
    assert "Reading scans" not in stages
    np.testing.assert_array_equal(preview.mask, study.mask)
    np.testing.assert_array_equal(study.population, group_ica(None, table).population)


def test_another_formula_needs_no_fit_and_another_model_no_reading(study_folder):
    cache, table = Cache(), study_folder / "study.csv"
    first, _ = run(cache, None, table, "group")
    study, stages = run(cache, None, table, "group * age")
    assert not stages & {"Reading scans", "Fitting the model"}
    expected = group_ica(None, table, "group * age").test("group:age").z
    np.testing.assert_array_equal(study.test("group:age").z, expected)
    np.testing.assert_array_equal(first.with_formula("group * age").test("group:age").z, expected)
    for options in ({"model": Model(n_states=3)}, {"seed": 1}, {"method": "tc-gica"}):
        study, stages = run(cache, None, table, **options)
        assert "Reading scans" not in stages
        np.testing.assert_array_equal(study.population, group_ica(table, **options).population)
    run(cache, None, table, "group", method="published")
    assert "Fitting the model" in run(cache, None, table, "age", method="published")[1]


@pytest.mark.parametrize(
    "change",
    [
        {"n_components": 2},
        {"mask": np.indices((24, 24, 2))[0] > 1},
        {"preparation": Preparation(smoothing=4)},
        {"preparation": Preparation(high_pass=0.02)},
        {"preparation": Preparation(censored=[[3], [], []])},
        {"model": Model(kept_per_component=2)},
        {"model": Model(centre_frames=True)},
    ],
)
def test_other_settings_are_never_served_from_a_cache(study_folder, change, tmp_path, monkeypatch):
    cache, scans = Cache(), sorted(study_folder.glob("*.gz"))[:3]
    expected = group_ica(scans, **change)
    monkeypatch.setenv("DEMIX_CACHE", str(tmp_path))
    monkeypatch.setenv("DEMIX_CACHE_GB", "1")
    run(cache, scans)
    np.testing.assert_array_equal(run(cache, scans, **change)[0].population, expected.population)


def test_changed_files_and_arrays_are_read_again(study_folder, tmp_path):
    sources = sorted(study_folder.glob("*.gz"))
    cache, paths = Cache(), [shutil.copy(path, tmp_path) for path in sources[:3]]
    run(cache, paths)
    shutil.copy2(sources[5], paths[0])
    assert "Reading scans" in run(cache, paths)[1]
    arrays = [nib.load(path).get_fdata() for path in paths]
    run(cache, arrays)
    assert "Reading scans" not in run(cache, arrays)[1]
    arrays[1][3, 3, 0, 7] += 1
    assert "Reading scans" in run(cache, arrays)[1]


def test_the_trace_arrives_during_the_fit_on_the_callers_thread(study_folder):
    seen = []
    study = group_ica(
        study_folder, on_trace=lambda trace: seen.append((trace, threading.current_thread()))
    )
    assert [len(trace) for trace, _ in seen] == list(range(2, len(study.trace) + 1))
    np.testing.assert_array_equal(seen[-1][0], study.trace)
    assert {thread for _, thread in seen} == {threading.current_thread()}


def test_cancelling_does_not_wait_for_a_slow_step(study_folder, monkeypatch):
    began, release, read = threading.Event(), threading.Event(), Volume.read

    def slow(self):
        began.set()
        assert release.wait(30)
        return read(self)

    def cancel(stage, fraction):
        if began.is_set():
            raise KeyboardInterrupt

    monkeypatch.setattr(Volume, "read", slow)
    with pytest.raises(KeyboardInterrupt):
        group_ica(study_folder, progress=cancel)
    (worker,) = [one for one in threading.enumerate() if one.name == "demix-study"]
    release.set()
    worker.join()


def test_variance_explained_is_the_planted_share(planted):
    study = group_ica(planted.scans(), n_components=3)
    power = np.mean([planted.scan_maps(k) ** 2 for k in range(16)], axis=0)
    shares = (power / (power.sum(axis=0) + 1)).mean(axis=(1, 2, 3))
    np.testing.assert_allclose(study.variance_explained, np.sort(shares)[::-1], atol=0.02)
    assert study.frame_times == (2.0,) * 16


def test_noise_components_stay_out_of_tests_and_corrections(study_folder):
    study = group_ica(study_folder / "study.csv", formula="group")
    whole = study.test("group")
    study.label(1, "veins", noise=True)
    assert study.names == ("component 1", "veins", "component 3")
    result = study.test("group", permutations=20)
    assert np.isnan([result.p[1], result.p_fwe[1]]).all()
    np.testing.assert_array_equal(result.z[[0, 2]], whole.z[[0, 2]])
    assert np.nanmin(result.p_bonferroni) == pytest.approx(np.nanmin(whole.p_bonferroni) * 2 / 3)
    assert np.isnan(study.test_amplitudes("group").p).tolist() == [False, True, False]
    assert np.argwhere(np.isfinite(study.test_connectivity("group").p)).tolist() == [[0, 2]]
    np.testing.assert_array_equal(study.test("group", skip_noise=False).z, whole.z)
