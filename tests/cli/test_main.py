import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_errors_are_one_line_and_nothing_is_lost(demix, cells, study_folder, tmp_path, capsys):
    (tmp_path / "cut.tif").write_bytes(cells.read_bytes()[:5000])
    (tmp_path / "cells_mixing.csv").write_text("mine")
    for arguments, message in [
        (["unmix", tmp_path / "none.tif"], "none.tif does not exist"),
        (["unmix", tmp_path / "cut.tif"], "cut.tif"),
        (["unmix", cells], "cells_mixing.csv exists already"),
        (["ica", study_folder / "study.csv", "--formula", "sex"], "'sex', which is no column"),
        (["ica", cells], "cells.tif"),
    ]:
        assert demix(*arguments, "--out", tmp_path) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "cells.tif",
        "cells_mixing.csv",
        "cut.tif",
    ]
    assert (tmp_path / "cells_mixing.csv").read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_the_installed_command_without_a_display(cells, tmp_path):
    def run(*arguments):
        command = [Path(sys.executable).with_name("demix"), *arguments]
        return subprocess.run(
            command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True
        )

    assert run("unmix", cells, "--out", tmp_path).returncode == 0
    for arguments, message in [([], "needs a display"), (["unmix", cells], "--out")]:
        result = run(*arguments)
        (line,) = result.stderr.splitlines()
        assert result.returncode != 0
        assert message in line
