"""Spectra that the user knows: from a table, from control images, or from regions."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_demix.api.images.channels import Channels, as_channels, is_image
from napari_demix.api.images.survey import Survey, survey
from napari_demix.errors import InputError
from napari_demix.io import SUFFIXES, Image, read_image
from napari_demix.io.reading import stem
from napari_demix.progress import silent
from napari_demix.unmixing.robust import fit_cone

AUTOFLUORESCENCE = "autofluorescence"


def known_spectra(
    known: Any, autofluorescence: Any, channels: Channels, signal: Any, seen: Survey
) -> dict[str, np.ndarray]:
    """Each known source's spectrum over the fitted channels, with a sum of one."""
    measure = _Measurer(channels, signal, seen)
    last = {}
    if autofluorescence is not None:
        last[AUTOFLUORESCENCE] = measure.background = measure(AUTOFLUORESCENCE, autofluorescence)
    spectra = {name: measure(name, one) for name, one in _entries(known, channels).items()} | last
    if spectra:
        _, singular, right = np.linalg.svd(np.column_stack(list(spectra.values())))
        if len(spectra) > len(singular) or singular[-1] < 1e-4 * singular[0]:
            alike = [
                name for name, part in zip(spectra, right[-1], strict=True) if abs(part) > 0.01
            ]
            raise InputError(
                f"The spectra of {', '.join(alike)} cannot be told apart in "
                f"{seen.fitted.sum()} channels. Leave one out."
            )
    return spectra


def _entries(known: Any, channels: Channels) -> Mapping[str, Any]:
    """The sources by name, whichever way they were given."""
    if known is None or isinstance(known, Mapping):
        return {str(name): one for name, one in (known or {}).items()}
    if isinstance(known, str | os.PathLike):
        path = Path(known).expanduser()
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        controls = [f for f in files if f.name.lower().endswith(SUFFIXES) and f.name[0] != "."]
        if controls:
            return {stem(file): file for file in controls}
        if path.is_dir():
            raise InputError(f"{path} holds no control images.")
    elif not hasattr(known, "columns"):
        matrix = np.asarray(known, float)
        columns = matrix.reshape(len(matrix), -1).T
        return {f"known {index + 1}": column for index, column in enumerate(columns)}
    from napari_demix.io.spectra import read_spectra

    spectra, wavelengths, names = read_spectra(known)
    n_rows = len(next(iter(spectra.values())))
    rows = match_channels(channels, n_rows, wavelengths, names, "The table of spectra")
    return {name: values[rows] for name, values in spectra.items()}


def match_channels(
    channels: Channels,
    count: int,
    wavelengths: np.ndarray | None,
    names: tuple[str, ...] | None,
    what: str,
) -> np.ndarray:
    """For each of the image's channels, the index of the same one among ``count`` others.

    They are matched by wavelength or else by name; by position only if one side has neither.
    """
    own = channels.wavelengths
    if own is not None and wavelengths is not None and len(set(own)) == len(own):
        distances = np.abs(own[:, None] - wavelengths)
        missed = distances.min(axis=1) > max(np.diff(np.sort(own)).min() / 4, 0.51)
        if missed.any():
            listed = ", ".join(f"{value:.0f}" for value in own[missed])
            raise InputError(f"{what} has nothing at {listed} nm, where the image has channels.")
        return distances.argmin(axis=1)
    theirs = [name.strip().lower() for name in names or ()]
    options = [
        [one.strip().lower() for one in each] for each in (channels.labels, channels.names or ())
    ]
    is_generic = theirs == [f"channel {index + 1}" for index in range(count)]
    for ours in filter(None, options):
        if len(set(theirs)) == count and set(ours) <= set(theirs) and len(set(ours)) == len(ours):
            return np.array([theirs.index(name) for name in ours])
    if names and channels.names and not is_generic:
        raise InputError(
            f"{what} has the channels {', '.join(names)}; "
            f"the image has {', '.join(channels.names)}."
        )
    if count != len(channels.labels):
        raise InputError(f"{what} has {count} channels; the image has {len(channels.labels)}.")
    return np.arange(count)


def like(channels: Channels, other: Any, channel_axis: int | str | None, what: str) -> Any:
    """The data of another image of this kind, with its channels first and in the same order."""
    if channel_axis is None and getattr(other, "ndim", None) == channels.image.data.ndim:
        channel_axis = channels.axis
    if isinstance(other, str | os.PathLike):
        other = read_image(other)
    if channel_axis is None and isinstance(other, Image) and other.axes == channels.image.axes:
        channel_axis = channels.axis
    found = as_channels(other, channel_axis)
    order = match_channels(channels, len(found.data), found.wavelengths, found.names, what)
    return found.data if np.array_equal(order, range(len(found.data))) else found.data[order]


class _Measurer:
    """Turns a list of values, a region or a control image into a spectrum."""

    def __init__(self, channels: Channels, signal: Any, seen: Survey) -> None:
        self._channels, self._signal, self._seen = channels, signal, seen
        self.background: np.ndarray | None = None

    def __call__(self, name: str, given: Any) -> np.ndarray:
        is_array = not is_image(given)
        if is_array and np.ndim(given) == 1 and np.asarray(given).dtype != bool:
            spectrum = np.asarray(given, float)
            match_channels(self._channels, len(spectrum), None, None, f"The spectrum of {name}")
            spectrum = spectrum[self._seen.fitted]
        elif is_array and np.ndim(given) < self._signal.ndim:
            region = self._channels.region(given, f"The region of {name}")
            spectrum = self._above_dark(name, self._survey(self._signal, region))
        else:
            control = like(self._channels, given, None, f"The control of {name}")
            spectrum = self._from_control(name, self._survey(control, None))
        if (
            not np.isfinite(spectrum).all()
            or spectrum.min() < -0.1 * spectrum.max()
            or not spectrum.any()
        ):
            raise InputError(f"The spectrum of {name} must be finite, and positive on the whole.")
        return np.maximum(spectrum, 0) / np.maximum(spectrum, 0).sum()

    def _survey(self, data: Any, mask: np.ndarray | None) -> Survey:
        found = survey(data, mask, self._seen.baseline)
        saturation = found.saturation if mask is None else self._seen.saturation
        return replace(found, saturation=saturation, fitted=self._seen.fitted)

    def _above_dark(self, name: str, part: Survey) -> np.ndarray:
        """The mean of some pixels, less the darkest place of the image."""
        pixels = part.pixels[:, (part.saturation > part.pixels.T).all(axis=1)][part.fitted]
        if not pixels.size:
            raise InputError(f"Every pixel of {name} is saturated.")
        evidence = self._seen.evidence
        spectrum = pixels.mean(axis=1) - (0 if self._seen.baseline else evidence.dark)
        noise = np.sqrt(evidence.noise.floor.sum() * (1 / pixels.shape[1] + 1 / 64))
        if spectrum.sum() < 3 * noise:
            raise InputError(f"The pixels of {name} are no brighter than the image's background.")
        return spectrum

    def _from_control(self, name: str, control: Survey) -> np.ndarray:
        """A control has its own offset and, beside its stain, any autofluorescence."""
        evidence = control.evidence
        held = evidence.moments.most_sources(evidence.moments.mean)
        if held == 0:
            return self._above_dark(name, control)
        known = np.empty((control.fitted.sum(), 0))
        if self.background is not None and held > 1:
            known = self.background[:, None]
        return fit_cone(evidence, known.shape[1] + 1, known, None, silent).mixing[:, -1]
