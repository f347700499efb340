"""The order and the names of the sources."""

import numpy as np

from napari_demix.api.images.bands import Bands
from napari_demix.api.images.calibration import Calibration
from napari_demix.unmixing.metrics import angle

_SAME_SOURCE = 10.0  # degrees


def source_order(mixing: np.ndarray, n_known: int, is_dynamic: bool) -> np.ndarray:
    """Known sources as given, then the others by peak channel, or from fast to slow."""
    found = mixing[:, n_known:]
    centres = np.arange(len(found)) @ found
    order = np.argsort(centres) if is_dynamic else np.lexsort([centres, found.argmax(axis=0)])
    return np.concatenate([np.arange(n_known), n_known + order])


def source_names(
    mixing: np.ndarray, known: list[str], bands: Bands, is_dynamic: bool
) -> tuple[str, ...]:
    peaks = mixing.argmax(axis=0)[len(known) :]
    names = [f"source {number + 1}" for number in range(len(known), mixing.shape[1])]
    if is_dynamic:
        names = ["fast", "slow"] if len(names) == 2 else names
    elif bands.names and bands.used.sum() == mixing.shape[1] and len(set(peaks)) == len(peaks):
        names = [bands.names[peak] for peak in peaks]
    elif bands.wavelengths is not None:
        nanometres = bands.wavelengths[peaks]
        names = [f"{name} ({peak:.0f} nm)" for name, peak in zip(names, nanometres, strict=True)]
    return (*known, *(f"{name} (found)" if name in known else name for name in names))


def names_kept(earlier: Calibration, fit: Calibration) -> tuple[str, ...]:
    """A new fit's names, but those that the user gave to sources that it has found again."""
    if "names" not in earlier.settings or len(earlier.mixing) != len(fit.mixing):
        return fit.names
    n = fit.n_sources
    angles = angle(np.hstack([fit.mixing, earlier.mixing]).T)[:n, n:]
    names = list(fit.names)
    for new, old in enumerate(angles.argmin(axis=1)):
        is_same = angles[:, old].argmin() == new and angles[new, old] < _SAME_SOURCE
        if is_same and fit.uncertainty[new] != 0 and earlier.names[old] not in names:
            names[new] = earlier.names[old]
    return tuple(names)
