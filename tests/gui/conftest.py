from threading import Event

import pytest
from qtpy.QtCore import Qt

from napari_demix.gui.dialogs import Dialogs
from napari_demix.gui.jobs import Jobs


@pytest.fixture
def viewer(make_napari_viewer):
    """A real viewer on screen, with settings of its own."""
    from npe2 import PluginManager, PluginManifest

    viewer = make_napari_viewer(show=True)
    if "napari-demix" not in PluginManager.instance():
        PluginManager.instance().register(PluginManifest.from_distribution("napari-demix"))
    viewer.window.resize(1300, 900)
    return viewer


class User:
    """Works a dock with the mouse."""

    def __init__(self, qtbot, viewer, name, answers):
        self.qtbot, self._answers = qtbot, answers
        self.dock = viewer.window.add_plugin_dock_widget("napari-demix", name)[1]
        self.view, self.controller = self.dock.view, self.dock.controller
        qtbot.waitUntil(self.view.isVisible)

    @property
    def message(self):
        return self.view.panel.message.text()

    def click(self, button, *answers):
        """``answers`` are for the file dialogs that then open: each a path, or a list of them."""
        assert button.isVisible()
        self._answers[:] = answers
        self.qtbot.mouseClick(button, Qt.MouseButton.LeftButton)

    def tick(self, ticks, row):
        position = ticks.visualItemRect(ticks.item(row)).center()
        self.qtbot.mouseClick(ticks.viewport(), Qt.MouseButton.LeftButton, pos=position)

    def choose(self, menu, text):
        self.qtbot.keyClick(menu, Qt.Key.Key_Home)
        for _ in range(menu.findText(text, Qt.MatchFlag.MatchStartsWith)):
            self.qtbot.keyClick(menu, Qt.Key.Key_Down)
        assert menu.currentText().startswith(text)

    def wait(self):
        runners = self.dock.findChildren(Jobs)
        self.qtbot.waitUntil(lambda: not any(jobs.busy for jobs in runners), timeout=120_000)

    def run(self):
        self.click(self.view.panel.run_button)
        self.wait()


@pytest.fixture
def open_dock(qtbot, viewer, monkeypatch):
    answers = []

    def answer(*_):
        paths = answers.pop(0)
        return [str(path) for path in (paths if isinstance(paths, list) else [paths])]

    monkeypatch.setattr(Dialogs, "_ask", answer)
    return lambda name: User(qtbot, viewer, name, answers)


@pytest.fixture
def hold(monkeypatch):
    """Make the real function of a dock pause at its first report, until it is released."""

    def patch(module, name):
        real = getattr(module, name)
        started, release, ended = Event(), Event(), Event()
        ended.outcome = "running"

        def paused(*arguments, progress, **options):
            def report(stage, fraction):
                started.set()
                release.wait(60)
                progress(stage, fraction)

            try:
                ended.outcome = "stopped"
                result = real(*arguments, progress=report, **options)
                ended.outcome = "finished"
                return result
            finally:
                ended.set()

        monkeypatch.setattr(module, name, paused)
        return started, release, ended

    return patch
