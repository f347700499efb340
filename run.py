"""Set up napari-demix in ./.venv and start it. Needs nothing but Python.

python run.py                open napari with a sample already unmixed
python run.py test [ARGS]    run the tests; ARGS go to pytest
"""

import ctypes
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# What Qt and OpenGL load on Linux, and the Debian package of each.
LIBRARIES = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libGLX_mesa.so.0": "libglx-mesa0 libgl1-mesa-dri",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libfontconfig.so.1": "libfontconfig1 fonts-dejavu-core",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
}
VIRTUAL_DISPLAY = {"Xvfb": "xvfb", "xauth": "xauth"}


def loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def install_system_packages(programs: dict[str, str]) -> None:
    """Install what Linux lacks if that needs no password, or else say how."""
    missing = {name: package for name, package in LIBRARIES.items() if not loads(name)}
    missing |= {name: package for name, package in programs.items() if not shutil.which(name)}
    if not missing:
        return
    if not shutil.which("apt-get"):
        paths = (f"'*/{name}'" for name in missing)
        how = f"Run:\n\n  sudo dnf install -y {' '.join(paths)}" if shutil.which("dnf") else ""
        sys.exit(f"Qt needs {', '.join(missing)} from your system's package manager. {how}")
    steps = [
        "apt-get update",
        f"apt-get install -y --no-install-recommends {' '.join(missing.values())}",
    ]
    sudo = "" if os.geteuid() == 0 else "sudo -n "
    command = " && ".join(f"{sudo}env DEBIAN_FRONTEND=noninteractive {step}" for step in steps)
    print("Installing Qt's system libraries...", flush=True)
    if subprocess.run(command, shell=True, stdout=subprocess.DEVNULL).returncode:
        line = " && ".join(f"sudo {step}" for step in steps)
        sys.exit(f"Qt needs system libraries. Run this line, then try again:\n\n  {line}")


def install_project(extras: str) -> None:
    """Make the environment, unless it already matches the project's metadata."""
    metadata = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "napari.yaml"))
    wanted = hashlib.sha256(metadata + bytes(ROOT)).hexdigest()
    stamp = ENVIRONMENT / f"installed-{extras}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}; this takes a few minutes, once...", flush=True)
    run(sys.executable, "-m", "venv", ENVIRONMENT)
    run(PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".[{extras}]")
    stamp.write_text(wanted)


def run(*command: str | Path) -> None:
    if status := subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(status)


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this script meets any Python)
        sys.exit("napari-demix needs Python 3.11 or later.")
    testing = arguments[:1] == ["test"]
    if arguments and not testing:
        sys.exit(__doc__)
    if sys.platform == "linux":
        install_system_packages(VIRTUAL_DISPLAY if testing else {})
    install_project("all,dev" if testing else "all")
    if testing:
        run(PYTHON, "-m", "pytest", *arguments[1:])
    else:
        run(PYTHON.with_name("demix"), "--demo")


if __name__ == "__main__":
    main(sys.argv[1:])
