"""The MNI152 template that nilearn ships."""

from importlib.util import find_spec
from pathlib import Path

_T1 = "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"


def template_path() -> Path:
    """The T1 image at 1 mm. Importing nilearn to ask for it would take seconds."""
    package = find_spec("nilearn")
    assert package is not None
    return Path(str(package.origin)).parent / _T1
