import numpy as np
import pytest
from qtpy.QtCore import QPointF, Qt

from napari_demix.gui.geometry import as_layers
from napari_demix.io import tiff


@pytest.fixture
def user(open_dock):
    return open_dock("Unmix")


def drag(user, edge, target):
    """Take an edge by its handle and move it to a point of the plot; return what lets go."""
    plot, qtbot = user.view.mixed, user.qtbot
    qtbot.wait(50)
    start, end = (
        plot.mapFromScene(plot.plane.mapViewToScene(QPointF(*point)))
        for point in (plot.handle_points[edge], target)
    )
    qtbot.mousePress(plot.viewport(), Qt.MouseButton.LeftButton, pos=start)
    for position in (start + (end - start) / 2, end):
        qtbot.wait(30)
        qtbot.mouseMove(plot.viewport(), position)
    user.wait()
    return lambda: (
        qtbot.mouseRelease(plot.viewport(), Qt.MouseButton.LeftButton, pos=end),
        user.wait(),
    )


def test_open_unmix_and_rerun(user, viewer, stains, tmp_path, monkeypatch):
    tiff.write(tmp_path / "cells.tif", stains.image)
    monkeypatch.setattr(user.view, "ask_for_files", lambda: [str(tmp_path / "cells.tif")])
    user.click(user.view.open_button)
    user.wait()
    for _ in range(2):
        user.run()
        names = [layer.name for layer in viewer.layers]
        assert names == [
            "cells nuclei",
            "cells microtubules",
            "nuclei unmixed",
            "microtubules unmixed",
        ]
    for channel, source, truth in zip(
        viewer.layers[:2], viewer.layers[2:], stains.sources, strict=True
    ):
        assert np.abs(source.data - truth).mean() < 15
        assert (source.colormap.name, source.units) == (channel.colormap.name, channel.units)
        np.testing.assert_array_equal(source.extent.world, channel.extent.world)
    fit = user.controller.fit
    before, after = fit.correlation_before[0, 1], fit.correlation_after[0, 1]
    assert f"{before:.2f} before, {after:.2f} after" in user.view.summary.text()
    assert user.view.mixed.image.image.max() > 0 < user.view.unmixed.image.image.max()


def test_dragging_previews_the_slice_and_releasing_does_the_rest(user, viewer, stains):
    viewer.add_image(np.stack([stains.image.data] * 3, axis=1), channel_axis=0)
    user.run()
    found, layer = user.controller.fit, viewer.layers[-1]
    automatic, summary = layer.data.copy(), user.view.summary.text()
    release = drag(user, 0, found.offset + np.array([1000, 200]))
    moved = user.controller.fit
    assert moved.mixing[1, 0] / moved.mixing[0, 0] == pytest.approx(0.2, abs=0.02)
    np.testing.assert_allclose(moved.mixing[:, 1], found.mixing[:, 1])
    np.testing.assert_allclose(layer.data[1], moved.sources[1, 1], atol=0.01)
    np.testing.assert_array_equal(layer.data[0], automatic[0])
    assert user.view.summary.text() != summary
    release()
    np.testing.assert_allclose(layer.data, moved.sources[1], atol=0.01)
    assert np.abs(layer.data - automatic).max() > 100
    user.click(user.view.reset_button)
    user.wait()
    np.testing.assert_array_equal(layer.data, automatic)


def test_an_edge_cannot_cross_the_other_and_a_deleted_source_stays_deleted(user, viewer, stains):
    viewer.add_image(stains.image.data)
    user.run()
    del viewer.layers[-1]
    drag(user, 0, [100, 1500])()
    assert np.linalg.det(user.controller.fit.mixing) > 0
    assert len(viewer.layers) == 2
    assert np.isfinite(viewer.layers[-1].data).all()


def test_4d_stack_keeps_its_geometry_once_the_axis_is_chosen(user, viewer, stains):
    data = np.broadcast_to(stains.image.data[:, None, None], (2, 2, 3, 192, 192))
    placing = {"scale": (1, 5, 2, 0.5, 0.4), "translate": (0, 1, 2, 30, 40), "rotate": 20}
    source = viewer.add_image(data, **placing)
    user.run()
    assert "Choose the axis" in user.message
    user.choose(user.view.axis, "axis 0")
    user.run()
    assert viewer.layers[-1].data.shape == (2, 3, 192, 192)
    np.testing.assert_allclose(
        viewer.layers[-1].data_to_world((1, 2, 70, 9)), source.data_to_world((0, 1, 2, 70, 9))[1:]
    )


@pytest.mark.parametrize("kind", ["multiscale", "rgb"])
def test_other_kinds_of_layer(user, viewer, spectral, kind):
    data = spectral.image.data
    viewer.add_image([data, data[:, ::2, ::2]] if kind == "multiscale" else data[[3, 9, 14]].T)
    user.run()
    assert [layer.data.shape for layer in viewer.layers[1:]] == [(192, 192)] * (
        4 if kind == "multiscale" else 3
    )


def test_any_pair_of_many_sources_can_be_adjusted(user, viewer, spectral):
    ((data, arguments, _),) = as_layers(spectral.image)
    viewer.add_image(data, **arguments)
    user.run()
    found = user.controller.fit
    user.choose(user.view.pair, "source 2 (525 nm) and source 3")
    drag(user, 1, user.view.mixed.handle_points.mean(axis=0))()
    changed = np.abs(user.controller.fit.mixing - found.mixing).max(axis=0) > 1e-9
    assert changed.tolist() == [False, False, True, False]


def test_bad_choices_are_explained(user, viewer, stains):
    viewer.add_image(stains.image.data[0], name="a")
    user.run()
    assert "a is one channel" in user.message
    viewer.add_image(stains.image.data[1, :100], name="b")
    user.tick(user.view.layers, 0)
    user.run()
    assert "must have one shape" in user.message


@pytest.mark.parametrize(
    ("sample", "count"), [("two_stains", 2), ("lambda_stack", 4), ("dce_series", 2)]
)
def test_samples_unmix_with_one_click(user, viewer, sample, count):
    inputs = viewer.open_sample("napari-demix", sample)
    user.run()
    assert len(viewer.layers) == len(inputs) + count
    assert user.controller.fit.determined.all()


def test_real_bleed_through(user, viewer, data):
    viewer.open(
        [str(data / "bleed/LMNB1.tiff"), str(data / "bleed/GFAP.tiff")], plugin="napari-demix"
    )
    user.run()
    mixing = viewer.layers["LMNB1 unmixed"].metadata["mixing"]
    assert 0.62 < mixing[1, 0] / mixing[0, 0] < 0.80
