import pytest

from napari_demix.cli import main
from napari_demix.io import write_image


@pytest.fixture
def demix():
    """Run the command, and return its exit status."""
    return lambda *arguments: main([str(argument) for argument in arguments])


@pytest.fixture
def cells(stains, tmp_path):
    write_image(tmp_path / "cells.tif", stains.image)
    return tmp_path / "cells.tif"
