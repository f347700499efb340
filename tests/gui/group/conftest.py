from dataclasses import replace

import numpy as np
import pytest
from napari.components import ViewerModel
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication

from napari_demix.gui.dialogs import Dialogs
from napari_demix.gui.group.dock import GroupDock
from napari_demix.gui.jobs import Jobs
from napari_demix.io.nifti import to_nifti

LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class Researcher:
    """Works the Group ICA dock with mouse and keys, and waits for it after each step."""

    def __init__(self, qtbot, viewer, dock, monkeypatch):
        self.qtbot, self.viewer, self.dock, self.view = qtbot, viewer, dock, dock.view
        self._answers = []
        monkeypatch.setattr(Dialogs, "_ask", lambda *_: self._answers.pop(0))
        dock.controller.planning.pause.setInterval(0)
        qtbot.waitUntil(self.view.isVisible)

    @property
    def message(self):
        return self.view.panel.message.text()

    @property
    def study(self):
        return self.dock.controller.study

    def layer(self, key):
        return self.dock.controller.layers.get(key)

    def wait(self):
        runners, pause = self.dock.findChildren(Jobs), self.dock.controller.planning.pause
        self.qtbot.waitUntil(
            lambda: not (pause.isActive() or any(jobs.busy for jobs in runners)), timeout=120_000
        )

    def click(self, widget, *paths, at=None, keys=NO_KEYS, wait=True):
        """``paths`` answer the file dialog that then opens."""
        self.reveal(widget)
        self._answers[:] = [list(map(str, paths))]
        self.qtbot.mouseClick(widget, LEFT, keys, at or widget.rect().center())
        if wait:
            self.wait()

    def reveal(self, widget):
        tabs = self.view.tabs
        for index in range(tabs.count()):
            if tabs.widget(index).isAncestorOf(widget):
                self.qtbot.mouseClick(
                    tabs.tabBar(), LEFT, pos=tabs.tabBar().tabRect(index).center()
                )
        QApplication.processEvents()
        assert widget.isVisible()

    def toggle(self, box):
        self.click(box, at=box.rect().topLeft() + QPointF(8, box.height() / 2).toPoint())

    def unfold(self, section):
        if not section.isExpanded():
            self.click(section.toggleButton())

    def click_cell(self, table, row, column=0, keys=NO_KEYS, box=False):
        self.reveal(table)
        table.scrollTo(index := table.model().index(row, column))
        at = table.visualRect(index).center()
        if box:
            at.setX(table.visualRect(index).left() + 10)
        self.click(table.viewport(), at=at, keys=keys)

    def type(self, field, text):
        self.reveal(field)
        field.selectAll()
        self.qtbot.keyClick(field, Qt.Key.Key_Delete)
        self.qtbot.keyClicks(field, text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)
        self.wait()

    def choose(self, menu, text, *paths):
        self.reveal(menu)
        self._answers[:] = [list(map(str, paths))]
        row = menu.findText(text, Qt.MatchFlag.MatchStartsWith)
        assert row >= 0
        menu.showPopup()
        menu.view().setCurrentIndex(menu.model().index(row, 0))
        self.qtbot.keyClick(menu.view(), Qt.Key.Key_Return)
        self.wait()

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        at, rest = QPointF(50, 200), (Qt.DropAction.CopyAction, data, LEFT, NO_KEYS)
        QApplication.sendEvent(self.view, QDragEnterEvent(at.toPoint(), *rest))
        QApplication.sendEvent(self.view, QDropEvent(at, *rest))
        self.wait()

    def run(self, *paths):
        if paths:
            self.drop(*paths)
        self.click(self.view.panel.run_button)
        return self.study

    @staticmethod
    def cells(table):
        """A table's text, by the headers of its columns."""
        return {
            table.horizontalHeaderItem(x).text(): [
                table.item(y, x).text() for y in range(table.rowCount())
            ]
            for x in range(table.columnCount())
        }


@pytest.fixture
def user(qtbot, monkeypatch):
    """At a dock of 400 × 800 px whose viewer has no canvas, which is far quicker."""
    viewer = ViewerModel()
    qtbot.addWidget(dock := GroupDock(viewer))
    dock.resize(400, 800)
    dock.show()
    return Researcher(qtbot, viewer, dock, monkeypatch)


@pytest.fixture
def user_in_napari(qtbot, viewer, monkeypatch):
    dock = viewer.window.add_plugin_dock_widget("napari-demix", "Group ICA")[1]
    return Researcher(qtbot, viewer, dock, monkeypatch)


@pytest.fixture(scope="session")
def write_study():
    def write(folder, study, change=None, name="{subject}.nii"):
        """Scans and ``study.csv``. ``change(k, data, affine)`` gives the image that is saved."""
        table = study.covariates.copy()
        table.insert(0, "path", [name.format(**row) for row in table.to_dict("records")])
        for k, path in enumerate(table["path"]):
            data = study.scan(k).data
            image = change(k, data, study.affine) if change else None
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (image or to_nifti(data, study.affine, seconds=2.0)).to_filename(folder / path)
        table.to_csv(folder / "study.csv", index=False)
        return table

    return write


@pytest.fixture(scope="session")
def visits(planted):
    """Twelve subjects at three visits, over which the second network grows."""
    growth = np.zeros_like(planted.networks)
    growth[1] = 0.3 * planted.networks[1]
    return replace(planted, n_subjects=12, n_visits=3, n_frames=40, visit_effect=growth)


@pytest.fixture(scope="session")
def visits_folder(visits, write_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    write_study(folder, visits, name="{subject}_ses-{visit}.nii")
    return folder
