"""The pictures of the Group ICA dock."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QPainter, QPixmap
from qtpy.QtTest import QTest

from napari_demix.gui.jobs import Jobs
from napari_demix.gui.launch import PLUGIN
from napari_demix.io.nifti import to_nifti
from napari_demix.simulate.brain import sample_study

IMAGES = Path(__file__).parent / "images"


def wait(dock: Any) -> None:
    QTest.qWait(500)
    while any(jobs.busy for jobs in dock.findChildren(Jobs)):
        QTest.qWait(500)


def tab(dock: Any, page: Any) -> QPixmap:
    dock.view.tabs.setCurrentWidget(page)
    wait(dock)
    return dock.grab()


def side_by_side(name: str, *pictures: QPixmap) -> None:
    step = pictures[0].width() + 12
    sheet = QPixmap(step * len(pictures) - 12, pictures[0].height())
    sheet.fill(Qt.GlobalColor.transparent)
    with QPainter(sheet) as painter:
        for index, picture in enumerate(pictures):
            painter.drawPixmap(index * step, 0, picture)
    sheet.save(str(IMAGES / name))


def two_groups(viewer: Any, dock: Any) -> None:
    view, controller = dock.view, dock.controller
    viewer.open_sample(PLUGIN, "fmri_study")
    wait(dock)
    view.model.preview.click()
    wait(dock)
    side_by_side("group-setup.png", tab(dock, view.study), tab(dock, view.model))
    controller.run()
    wait(dock)
    view.components.name.setText("default mode")
    view.components.name.editingFinished.emit()
    view.underlay.setCurrentIndex(1)
    tab(dock, view.components)
    viewer.screenshot(str(IMAGES / "group-components.png"), canvas_only=False, flash=False)
    tab(dock, view.effects)
    viewer.screenshot(str(IMAGES / "group-ica.png"), canvas_only=False, flash=False)
    view.dialogs.new_file = lambda *_: str(IMAGES / "group-figure.png")
    view.saving.figure.click()
    wait(dock)


def three_visits(dock: Any, folder: Path) -> None:
    sample, view = sample_study(), dock.view
    study = replace(sample, n_subjects=12, n_visits=3, visit_effect=-0.4 * sample.effect)
    table = study.covariates.assign(path=[f"scan{k + 1:02d}.nii" for k in range(36)])
    for k, name in enumerate(table["path"]):
        to_nifti(study.scan(k).data, study.affine, seconds=2.0).to_filename(folder / name)
    table.to_csv(folder / "study.csv", index=False)
    dock.controller.take([str(folder)])
    wait(dock)
    dock.controller.planning.formula.write("visit + group + age + visit:group")
    view.model.design_section.expand()
    model = tab(dock, view.model)
    dock.controller.run()
    wait(dock)
    side_by_side("group-visits.png", model, tab(dock, view.effects))


def draw(viewer: Any, folder: Path) -> None:
    holder, dock = viewer.window.add_plugin_dock_widget(PLUGIN, "Group ICA")
    holder.parent().resizeDocks([holder], [400], Qt.Orientation.Horizontal)
    two_groups(viewer, dock)
    three_visits(dock, folder)
