import subprocess
import sys


def test_import_loads_neither_qt_nor_napari():
    code = """
import sys, napari_demix
assert "numpy" not in sys.modules
for name in napari_demix.__all__:
    getattr(napari_demix, name)
print(*(name for name in ("napari", "qtpy", "PyQt6", "PySide6") if name in sys.modules))
"""
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == ""
