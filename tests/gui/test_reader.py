import nibabel as nib
import numpy as np
import pytest
import tifffile
from scipy.spatial.transform import Rotation

from napari_demix.gui.geometry import as_volume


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
