"""Blind unmixing of one multichannel image or dynamic series."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_demix.api.images.channels import Channels, as_channels
from napari_demix.api.images.dynamic import Dynamic
from napari_demix.api.images.fit import Fit
from napari_demix.api.images.known import known_spectra
from napari_demix.api.images.survey import Survey, require_distinct_channels, survey
from napari_demix.errors import InputError, require_choice, require_count, warn_of
from napari_demix.progress import Progress, silent
from napari_demix.unmixing import comparison, robust
from napari_demix.unmixing.certainty import DETERMINED
from napari_demix.unmixing.closed_form import closed_form_mixing
from napari_demix.unmixing.robust import Estimate
from napari_demix.unmixing.subspace import MOST_SOURCES

METHODS = ("robust", "direct", "indirect", *comparison.METHODS)


def unmix(
    image: Any,
    n_sources: int | None = None,
    *,
    channel_axis: int | str | None = None,
    mask: Any = None,
    method: str = "robust",
    known: Any = None,
    autofluorescence: Any = None,
    offset: Any = None,
    dynamic: Dynamic | bool | None = None,
    nonnegative: bool = True,
    progress: Progress = silent,
    warn: bool = True,
) -> Fit:
    """Find the non-negative sources that are mixed in an image, and their spectra or time curves.

    Parameters
    ----------
    image
        An array, a ``read_image`` result or a path; or a list of them, one for each channel.
    n_sources
        By default, as many as the data show, and at least as many as are known.
    channel_axis
        An index or a letter. By default C, or else T, or else the one axis that can be meant.
    mask
        Limits the fit. The result still applies to the whole image.
    method
        ``"robust"``; the paper's ``"direct"`` and ``"indirect"``, for two noise-free channels; and
        for comparison ``"fastica"``, ``"nica"`` and ``"nmf"``.
    known
        Spectra to hold fixed: a table or a (channels, k) array; a folder of single-stain controls;
        or a dict from a source's name to its spectrum, its control image or a region of it alone.
    autofluorescence
        An unstained control, a region or a spectrum. It becomes the last known source, and is also
        taken out of the single-stain controls.
    offset
        The camera's offset, for all channels or for each. By default it is fitted.
    dynamic
        Whether the channels are the frames of a dynamic series, or its settings. By default they
        are if the channel axis is T.
    nonnegative
        False gives the plain linear inverse, whose noise is unbiased but can be negative.
    progress
        Called with a stage and its finished share. Raise from it to cancel.
    warn
        Whether to issue ``Fit.notes`` as warnings too.

    Raises
    ------
    InputError
        With the cause, such as identical channels or more sources than the data hold.

    Examples
    --------
    >>> from napari_demix.simulate.microscopy import two_stains
    >>> fit = unmix(two_stains(size=256).image)
    >>> fit.names, fit.sources.shape
    (('nuclei', 'microtubules'), (2, 256, 256))
    """
    require_choice("method", method, METHODS)
    require_count("The number of sources", n_sources)
    if method != "robust" and (known is not None or autofluorescence is not None):
        raise InputError("Only the robust method can hold known spectra fixed.")
    progress("Reading the image", 0.0)
    channels = as_channels(image, channel_axis)
    region = None if mask is None else channels.region(mask, "The mask")
    series = _series(dynamic, channels, region)
    signal = series.enhancement(channels.data) if series else channels.data
    seen = survey(signal, region, (series.baseline or 0) if series else 0)
    require_distinct_channels(seen, channels.labels)
    spectra = known_spectra(known, autofluorescence, channels, signal, seen)
    _check_count(n_sources, int(seen.fitted.sum()), len(spectra))

    fixed = _fixed_offset(0 if offset is None and seen.baseline else offset, seen)
    if method == "robust":
        columns = np.reshape(list(spectra.values()), (len(spectra), seen.fitted.sum())).T
        estimate = robust.fit_cone(seen.evidence, n_sources, columns, fixed, progress)
    else:
        estimate = _other_method(method, n_sources, signal, region, seen, fixed)

    mixing = np.zeros((len(signal), estimate.mixing.shape[1]))
    mixing[seen.fitted] = estimate.mixing / estimate.mixing.sum(axis=0)
    apex = seen.pixels[:, 0] * (not seen.baseline)
    apex[seen.fitted] = estimate.offset
    order = _order(mixing, len(spectra), series is not None)
    unknown = np.full(len(order), np.nan)
    fit = Fit(
        mixing=mixing[:, order],
        offset=apex,
        names=_names(mixing[:, order], list(spectra), channels, series is not None),
        method=method,
        nonnegative=nonnegative,
        uncertainty=unknown if estimate.uncertainty is None else estimate.uncertainty[order],
        support=unknown if estimate.support is None else estimate.support[order],
        strengths=estimate.strengths,
        saturation=seen.saturation,
        dynamic=series,
        channels=channels,
        signal=signal,
        sample=seen.pixels,
    )
    fit = replace(fit, notes=_notes(fit, seen))
    if series and series.arterial_input is not None:
        fit.kinetics  # noqa: B018 (a faulty arterial input is reported now, not later)
    if warn:
        warn_of(fit.notes)
    return fit


def _series(
    dynamic: Dynamic | bool | None, channels: Channels, region: np.ndarray | None
) -> Dynamic | None:
    if not (channels.letter == "T" if dynamic is None else dynamic):
        return None
    return (dynamic if isinstance(dynamic, Dynamic) else Dynamic()).resolved(channels, region)


def _check_count(n_sources: int | None, n_channels: int, n_known: int) -> None:
    if n_sources is not None and n_sources < n_known:
        raise InputError(f"{n_known} spectra are known, but only {n_sources} sources asked for.")
    if (wanted := n_sources or n_known) > n_channels:
        raise InputError(f"{n_channels} usable channels cannot separate {wanted} sources.")
    if wanted > MOST_SOURCES:
        raise InputError(f"At most {MOST_SOURCES} sources can be separated, not {wanted}.")


def _fixed_offset(offset: Any, seen: Survey) -> np.ndarray | None:
    if offset is None:
        return None
    offset = np.asarray(offset, float)
    if offset.shape not in ((), seen.fitted.shape) or not np.isfinite(offset).all():
        raise InputError(f"The offset must be one finite number, or {len(seen.fitted)} of them.")
    return np.broadcast_to(offset, seen.fitted.shape)[seen.fitted]


def _other_method(
    method: str,
    n_sources: int | None,
    signal: Any,
    region: np.ndarray | None,
    seen: Survey,
    offset: np.ndarray | None,
) -> Estimate:
    """These methods know no offset, so it is zero unless given."""
    offset = np.zeros(seen.fitted.sum()) if offset is None else offset
    if method in comparison.METHODS:
        n_sources = robust.source_count(seen.evidence.moments, None, n_sources, 0)
        pixels = seen.pixels[seen.fitted] - offset[:, None]
        return Estimate(comparison.METHODS[method](pixels, n_sources), offset)
    if len(offset) != 2 or n_sources not in (None, 2):
        raise InputError(
            f"The {method} method separates two sources in two channels only. Use the robust one."
        )
    pair = signal[np.flatnonzero(seen.fitted)] - offset.reshape(2, *[1] * (signal.ndim - 1))
    return Estimate(closed_form_mixing(pair, region, method), offset)


def _order(mixing: np.ndarray, n_known: int, is_dynamic: bool) -> np.ndarray:
    """Known sources as given, then the others by peak channel, or from fast to slow."""
    found = mixing[:, n_known:]
    centres = np.arange(len(found)) @ found
    order = np.argsort(centres) if is_dynamic else np.lexsort([centres, found.argmax(axis=0)])
    return np.concatenate([np.arange(n_known), n_known + order])


def _names(
    mixing: np.ndarray, known: list[str], channels: Channels, is_dynamic: bool
) -> tuple[str, ...]:
    peaks = mixing.argmax(axis=0)[len(known) :]
    names = [f"source {number + 1}" for number in range(len(known), mixing.shape[1])]
    if is_dynamic:
        names = ["fast", "slow"] if len(names) == 2 else names
    elif channels.names and len(mixing) == mixing.shape[1] and len(set(peaks)) == len(peaks):
        names = [channels.names[peak] for peak in peaks]
    elif channels.wavelengths is not None:
        nanometres = channels.wavelengths[peaks]
        names = [f"{name} ({peak:.0f} nm)" for name, peak in zip(names, nanometres, strict=True)]
    return (*known, *(f"{name} (found)" if name in known else name for name in names))


def _notes(fit: Fit, seen: Survey) -> tuple[str, ...]:
    notes = []
    if not seen.baseline and not seen.fitted.all():
        constant = ", ".join(np.array(fit.channels.labels)[~seen.fitted])
        notes.append(f"Left out of the fit as empty or constant: {constant}.")
    if fit.dynamic and not seen.baseline:
        notes.append("No pre-contrast baseline was removed from this series.")
    if doubtful := [n for n, u in zip(fit.names, fit.uncertainty, strict=True) if u > DETERMINED]:
        shape = "time curve" if fit.dynamic else "spectrum"
        notes.append(
            f"The data leave the {shape} open by more than {DETERMINED:g}° for "
            f"{', '.join(doubtful)}: too faint, too variable or too seldom alone."
        )
    return tuple(notes)
