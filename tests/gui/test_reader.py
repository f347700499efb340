import os
from pathlib import Path

import dask.array as da
import nibabel as nib
import numpy as np
import pytest
import tifffile
from napari.errors import ReaderPluginError
from napari.settings import get_settings
from napari.utils.notifications import notification_manager
from npe2 import PluginManifest
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent
from scipy.spatial.transform import Rotation

from napari_demix import Image, read_scenes, write_image
from napari_demix.gui.geometry import as_image, as_layers, as_volume
from napari_demix.gui.reader import read
from napari_demix.io import SUFFIXES


@pytest.mark.parametrize("codes", ["RAS", "LAS", "PIL", "oblique"])
def test_a_voxel_shows_at_its_world_position(viewer, tmp_path, codes):
    data, affine = np.zeros((9, 11, 7, 5), np.float32), np.diag([2.0, 3, 4, 1])
    data[2, 8, 4, 3], affine[:3, 3] = 1, (-10, 20, 5)
    if codes == "oblique":
        affine[:3] = Rotation.from_euler("x", 4, degrees=True).as_matrix() @ affine[:3]
    turn = nib.orientations.axcodes2ornt("LAS" if codes == "oblique" else codes)
    volume = nib.Nifti1Image(data, affine).as_reoriented(turn)
    volume.header.set_xyzt_units("mm", "sec")
    volume.header.set_zooms((*volume.header.get_zooms()[:3], 2.5))
    volume.to_filename(tmp_path / "a.nii.gz")

    (layer,) = viewer.open(tmp_path / "a.nii.gz", plugin="napari-demix")
    world = nib.affines.apply_affine(affine, [2, 8, 4])
    shown = layer.data_to_world(np.argwhere(layer.data)[0])
    np.testing.assert_allclose(shown, [7.5, *world[::-1]], atol=1 if codes == "oblique" else 1e-4)
    assert (viewer.dims.not_displayed, layer.axis_labels) == ((0, 1), ("t", "z", "y", "x"))
    np.testing.assert_allclose(as_volume(layer).affine, affine, atol=1e-4)
    assert viewer.scene.camera.orientation2d == ("up", "right")
    viewer.layers.clear()
    assert viewer.scene.camera.orientation2d == ("down", "right")


def test_channels_become_named_layers_and_a_narrow_image_is_not_rgb(viewer, tmp_path, rng):
    data = rng.integers(99, size=(5, 2, 8, 4), dtype=np.uint8)
    metadata = {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    metadata |= {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    tifffile.imwrite(tmp_path / "a.ome.tif", data, photometric="minisblack", metadata=metadata)
    layers = viewer.open(tmp_path / "a.ome.tif", plugin="napari-demix")
    assert [layer.name for layer in layers] == ["a DAPI", "a GFP"]
    np.testing.assert_array_equal(layers[1].data, data[:, 1])
    assert (layers[1].scale.tolist(), str(layers[1].units[0])) == ([2, 0.5, 0.5], "micrometer")


def drop(viewer, path):
    """As from a file manager, with this plugin chosen for every file."""
    get_settings().plugins.extension2reader = {
        "*": "napari-demix",
        f"{path}{os.sep}": "napari-demix",
    }
    content = QMimeData()
    content.setUrls([QUrl.fromLocalFile(str(path))])
    held = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    event = QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, content, *held)
    viewer.window._qt_viewer.dropEvent(event)
    return list(viewer.layers)


def test_a_multiscale_zarr_folder_becomes_multiscale_layers(viewer, tmp_path, rng):
    data = rng.integers(99, size=(2, 30, 2100), dtype=np.uint8)
    write_image(tmp_path / "a.ome.zarr", Image(data, "CYX", channel_names=("DAPI", "GFP")))
    layers = drop(viewer, tmp_path / "a.ome.zarr")
    assert [(layer.name, len(layer.data)) for layer in layers] == [("a DAPI", 3), ("a GFP", 3)]
    np.testing.assert_array_equal(as_image(layers[1]).data, data[1])


def test_every_real_file_and_scene_opens_by_a_drop(viewer, data):
    for path in [*(data / "vendor").iterdir(), data / "dce/qiba_dicom"]:
        viewer.layers.clear()
        layers, images = drop(viewer, path), read_scenes(path)
        total = sum(np.asarray(as_image(layer).data).sum() for layer in layers)
        assert total == sum(np.asarray(image.data).sum() for image in images)
        shown = {layer.metadata.get("scene", images[0].scene) for layer in layers if layer.visible}
        assert shown == {images[0].scene}


def test_a_drop_that_fails_says_why(viewer, tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(notification_manager, "dispatch", shown.append)
    (tmp_path / "a.lif").write_bytes(b"p")
    with pytest.raises(ReaderPluginError):
        drop(viewer, tmp_path / "a.lif")
    assert "a.lif: not a Leica image file" in shown[0].message


def test_dicom_files_that_are_chosen_together_are_one_series(data):
    ((values, look, _),) = read([str(path) for path in (data / "dce/qiba_dicom").iterdir()])
    assert (values.shape, look["name"]) == ((61, 1, 80, 50), "qiba_dicom")


def test_files_that_are_opened_as_a_stack_are_channels(viewer, tmp_path):
    paths = [tmp_path / f"cell_{name}.tif" for name in ("DAPI", "GFP")]
    for path in paths:
        tifffile.imwrite(path, np.ones((5, 6), np.uint8))
    layers = viewer.open(paths, stack=True, plugin="napari-demix")
    assert [layer.metadata["channel"] for layer in layers] == ["DAPI", "GFP"]


def test_a_single_sagittal_slice_faces_the_viewer(viewer, tmp_path):
    nib.Nifti1Image(np.ones((1, 8, 9, 5), "f4"), np.eye(4)).to_filename(tmp_path / "a.nii")
    viewer.open(tmp_path / "a.nii", plugin="napari-demix")
    assert [viewer.dims.axis_labels[axis] for axis in viewer.dims.displayed] == ["z", "y"]


def test_a_lazy_image_is_not_loaded_for_its_contrast():
    read = []

    def plane(block_id):
        read.append(block_id)
        return np.arange(400.0).reshape(1, 1, 20, 20)

    data = da.map_blocks(plane, chunks=((1,) * 9, (1,) * 50, 20, 20), meta=np.empty((0,) * 4))
    ((_, look, _),) = as_layers(Image(data, "CZYX"))
    assert len(read) <= 8
    assert look["contrast_limits"] == pytest.approx((0, 399), abs=1)


def test_the_manifest_lists_every_suffix():
    manifest = PluginManifest.from_file(Path(__file__).parents[2] / "napari.yaml")
    assert set(manifest.contributions.readers[0].filename_patterns) == {f"*{s}" for s in SUFFIXES}
