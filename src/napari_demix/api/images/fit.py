"""The result of unmixing."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_demix.api.images.channels import Channels
from napari_demix.api.images.dynamic import Dynamic
from napari_demix.api.images.known import like
from napari_demix.errors import InputError
from napari_demix.progress import Progress, silent
from napari_demix.unmixing import kinetics, metrics
from napari_demix.unmixing.abundances import Solver, float_type, map_pixels
from napari_demix.unmixing.certainty import DETERMINED

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Fit:
    """An image as ``offset + mixing @ sources``.

    Attributes
    ----------
    mixing
        (channels, sources). Columns sum to one, so a source is in the counts that it contributed.
    offset
        (channels,) the apex of the cone: the camera's offset and any even background.
    names
        Of the sources.
    uncertainty
        For each spectrum, the degrees by which it could turn without the data objecting. NaN where
        the method does not say.
    support
        For each source, the least share of its signal that lies where another source is absent.
    strengths
        The signal-to-noise ratio of each principal direction, from which the count is read.
    saturation
        For each channel, the value at which it clips, or infinity.
    dynamic
        For a dynamic series, its settings with the baseline and the frame times filled in.
    signal, sample
        What was unmixed, as (channels, *the other axes), and (channels, pixels) from the mask.
    notes
        What the user should know about this fit.
    """

    mixing: np.ndarray
    offset: np.ndarray
    names: tuple[str, ...]
    method: str
    nonnegative: bool
    uncertainty: np.ndarray
    support: np.ndarray = field(repr=False)
    strengths: np.ndarray | None = field(repr=False)
    saturation: np.ndarray = field(repr=False)
    dynamic: Dynamic | None
    channels: Channels = field(repr=False)
    signal: Any = field(repr=False)
    sample: np.ndarray = field(repr=False)
    notes: tuple[str, ...] = ()

    @property
    def n_sources(self) -> int:
        return self.mixing.shape[1]

    @property
    def demixing(self) -> np.ndarray:
        """(sources, channels): the linear inverse, to be applied after removing the offset."""
        return np.linalg.pinv(self.mixing)

    @cached_property
    def sources(self) -> Any:
        """(sources, *the other axes); lazy if the image is."""
        return self.separate(self.signal)

    def separate(self, signal: Any, progress: Progress = silent) -> Any:
        """The sources of any part of ``signal``, or of other (channels, ...) values like it."""
        solve = self._solver.sources
        return map_pixels(solve, signal, self.n_sources, float_type(signal), progress)

    def apply(
        self, other: Any, *, channel_axis: int | str | None = None, progress: Progress = silent
    ) -> Any:
        """The sources of another image that was taken with the same dyes and settings.

        Its channels are matched by wavelength or name, where both images have them.
        """
        signal = like(self.channels, other, channel_axis, "The other image")
        return self.separate(self.dynamic.enhancement(signal) if self.dynamic else signal, progress)

    def adjusted(self, mixing: Any, offset: Any = None) -> "Fit":
        """The same image under spectra, and perhaps an offset, that were set by hand."""
        mixing = np.asarray(mixing, float)
        offset = self.offset if offset is None else np.broadcast_to(offset, self.offset.shape)
        if mixing.shape != self.mixing.shape or not (mixing.sum(axis=0) > 0).all():
            raise InputError(f"Expected a {self.mixing.shape} matrix with positive column sums.")
        mixing = mixing / mixing.sum(axis=0)
        if np.linalg.cond(mixing) > 1e6:
            raise InputError("These spectra are too alike to tell the sources apart.")
        unknown = np.full(self.n_sources, np.nan)
        changes: dict[str, Any] = {"uncertainty": unknown, "support": unknown, "notes": ()}
        return replace(self, mixing=mixing, offset=offset, method="manual", **changes)

    @property
    def determined(self) -> np.ndarray:
        """For each spectrum, whether it is known, or the data fix it to within 5°."""
        return self.uncertainty <= DETERMINED

    @property
    def noise_gain(self) -> np.ndarray:
        """For each source, how many times noisier it is than if no other spectrum overlapped it."""
        return np.linalg.norm(self.demixing, axis=1) * np.linalg.norm(self.mixing, axis=0)

    @cached_property
    def correlation_before(self) -> np.ndarray:
        """(channels, channels) uncentred correlation above the offset: equation 8 of the paper."""
        return metrics.correlation(self.sample - self.offset[:, None])

    @cached_property
    def correlation_after(self) -> np.ndarray:
        """(sources, sources), measured in the same way."""
        return metrics.correlation(self.separate(self.sample))

    @cached_property
    def residual(self) -> Any:
        """(*the other axes) root mean square over the channels of what the sources leave."""
        return map_pixels(self._solver.residual, self.signal, 1, float_type(self.signal))[0]

    @cached_property
    def saturated(self) -> Any:
        """(*the other axes) True where a channel clips, so that the sources are not exact."""
        return (np.moveaxis(self.signal, 0, -1) >= self.saturation).any(axis=-1)

    @cached_property
    def curves(self) -> np.ndarray:
        """(channels, sources) spectra or time curves, as high as in each source's purest pixels."""
        amounts = self.separate(self.sample)
        heights = [np.median(own[kinetics.purest(amounts, k)]) for k, own in enumerate(amounts)]
        return self.mixing * heights

    @cached_property
    def kinetics(self) -> "pd.DataFrame | None":
        """For a dynamic series, a row for each source's curve.

        The columns are ``peak``, ``time_to_peak``, ``wash_in`` and ``wash_out``, in seconds or else
        frames; and with an arterial input, ``ktrans`` per minute and ``ve``.
        """
        if self.dynamic is None:
            return None
        plasma = self.dynamic.plasma(self.channels, lambda: self.sources)
        return self.dynamic.table(self.names, self.curves, plasma)

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self.mixing, self.offset, self.nonnegative)
