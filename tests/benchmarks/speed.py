"""Print the tables of docs/performance.md: time and peak memory, beside the peers.

python tests/benchmarks/speed.py [PART ...]    (under xvfb-run, if there is no display)
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import speed_group
import speed_unmix
from tables import show


def script(name):
    """A part that prints its own tables."""

    def run(folder):
        subprocess.run([sys.executable, Path(__file__).with_name(name)], check=True)
        return []

    return run


PARTS = {
    "start": speed_unmix.start_up,
    "images": speed_unmix.images,
    "large": speed_unmix.beyond_memory,
    **speed_group.PARTS,
    "unmix-dock": script("unmix_dock.py"),
    "group-dock": script("group_dock.py"),
    "files": script("files.py"),
}
"""Each takes a scratch folder, and yields tables."""

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            for table in PARTS[part](Path(folder)):
                show(table)
