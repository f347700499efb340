import nibabel as nib
import numpy as np
import pytest

from napari_demix import Model


@pytest.fixture
def user(open_dock):
    return open_dock("Group ICA")


def test_the_sample_study_shows_its_planted_effect(user, viewer):
    viewer.open_sample("napari-demix", "fmri_study")
    user.run()
    planted, shown = viewer.layers["planted effect"], viewer.layers[-1]
    assert "z of group, FDR < 0.05" in shown.name
    np.testing.assert_allclose(shown.extent.world, planted.extent.world)
    truth, found = planted.data > 0, np.isfinite(shown.data)
    assert 2 * (truth & found).sum() / (truth.sum() + found.sum()) >= 0.5
    assert (found & ~truth).sum() <= 0.1 * found.sum()
    assert shown.data_to_world(np.argwhere(found).mean(axis=0))[2] < -35  # in the left hemisphere
    assert np.nanmedian(shown.data) < 0
    assert "patient − control" in user.view.summary.text()

    count = len(viewer.layers)
    user.choose(user.view.term, "age")
    user.choose(user.view.component, "3")
    assert (shown.name, len(viewer.layers)) == ("component 3 z of age, FDR < 0.05", count)
    assert "No voxel passes" in user.view.summary.text()


def test_a_study_from_a_table_to_exported_maps(
    user, viewer, study_folder, planted, qtbot, tmp_path, monkeypatch
):
    user.view.table.line_edit.value = str(study_folder / "study.csv")
    user.wait()
    assert user.view.scans_label.text() == "Scans (16)"
    assert user.view.formula.placeholderText() == "group + age"
    user.tick(user.view.scans, 0)
    qtbot.keyClicks(user.view.formula, "sex")
    user.run()
    assert "'sex', which is no column" in user.message
    user.view.formula.selectAll()
    qtbot.keyClicks(user.view.formula, "group")
    user.run()
    assert user.message.startswith("3 components in 15 scans")
    assert [layer.name.split()[-1] for layer in viewer.layers] == [
        "image",
        "population",
        "group",
        "0.05",
    ]

    affine = nib.load(study_folder / "sub-01.nii.gz").affine
    centre = nib.affines.apply_affine(affine, np.argwhere(planted.effect[0]).mean(axis=0))
    strongest = np.argwhere(viewer.layers[-1].data > 3.5).mean(axis=0)
    np.testing.assert_allclose(viewer.layers[-1].data_to_world(strongest)[::-1], centre, atol=1.5)

    monkeypatch.setattr(user.view, "ask_for_folder", lambda: str(tmp_path))
    user.click(user.view.export_button)
    user.wait()
    exported = np.moveaxis(nib.load(tmp_path / "group_z.nii.gz").get_fdata(), -1, 0)
    np.testing.assert_allclose(exported, user.controller.results[0].z, atol=1e-5)


def test_a_fit_that_did_not_converge_says_so(user, study_folder, monkeypatch):
    monkeypatch.setattr("napari_demix.api.studies.group_ica.Model", lambda: Model(max_iterations=1))
    user.view.table.line_edit.value = str(study_folder / "study.csv")
    user.wait()
    user.run()
    assert "did not converge" in user.message


def test_scans_as_layers_and_files_with_a_drawn_mask(user, viewer, study_folder, monkeypatch):
    paths = [str(path) for path in sorted(study_folder.glob("*.gz"))]
    first, *_ = viewer.open(paths[:2], plugin="napari-demix")
    monkeypatch.setattr(user.view, "ask_for_scans", lambda: paths[2:6])
    user.click(user.view.add_button)
    drawn = np.zeros(first.data.shape[1:], np.uint8)
    drawn[:, 1:, 3:] = 2
    viewer.add_labels(
        drawn,
        name="brain",
        scale=first.scale[1:],
        translate=first.translate[1:],
        units=first.units[1:],
    )
    user.choose(user.view.mask_choice, "brain")
    user.run()
    assert len(user.controller.study.scans) == 6
    np.testing.assert_array_equal(np.isfinite(viewer.layers[-1].data), drawn > 0)
