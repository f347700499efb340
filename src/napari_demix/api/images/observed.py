"""Images as the fit sees them: one, or a pool of several."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from napari_demix.api.images.channels import Channels, as_channels, like
from napari_demix.api.images.dynamic import Dynamic
from napari_demix.api.images.settings import Settings
from napari_demix.api.images.survey import Survey, pooled, survey
from napari_demix.errors import InputError


@dataclass(frozen=True, eq=False)
class Observed:
    """What all fits of one image share, however their spectra are adjusted."""

    channels: Channels
    region: np.ndarray | None
    dynamic: Dynamic | None

    @classmethod
    def of(cls, image: Any, channel_axis: int | str | None, settings: Settings) -> "Observed":
        channels = as_channels(image, channel_axis).without(settings.exclude)
        region = None if settings.mask is None else channels.region(settings.mask, "The mask")
        series = settings.dynamic
        if not (channels.letter == "T" if series is None else series):
            return cls(channels, region, None)
        series = series if isinstance(series, Dynamic) else Dynamic()
        return cls(channels, region, series.resolved(channels, region))

    @property
    def baseline(self) -> int:
        return (self.dynamic.baseline or 0) if self.dynamic else 0

    @cached_property
    def signal(self) -> Any:
        """(channels, *the other axes): what is unmixed."""
        return self.signal_of(self.channels.data)

    def signal_of(self, data: Any) -> Any:
        return self.dynamic.enhancement(data, self.channels.used) if self.dynamic else data

    @cached_property
    def seen(self) -> Survey:
        return self.survey(self.signal, self.region)

    def survey(self, signal: Any, region: np.ndarray | None, share: float = 1.0) -> Survey:
        return survey(signal, region, self.channels.used, self.baseline, share)


class Pool:
    """Images that are to share one fit. Each gives the same share of the sample, and is let go."""

    def __init__(self, settings: Settings, size: int) -> None:
        self.settings, self._size = settings, size
        self.names: list[str] = []
        self._surveys: list[Survey] = []
        self.first: Observed

    def add(self, image: Any, channel_axis: int | str | None) -> None:
        """The first image sets the channels. Masks and regions refer to it alone."""
        if not self.names:
            self.first = first = Observed.of(image, channel_axis, self.settings)
            channels, signal, region = first.channels, first.signal, first.region
        else:
            channels, data = like(self.first.channels.bands, image, channel_axis)
            self._require_same_timing(channels)
            signal, region = self.first.signal_of(data), None
        is_alone = self._size == 1
        seen = self.first.seen if is_alone else self.first.survey(signal, region, 1 / self._size)
        self._surveys.append(seen)
        self.names.append(channels.source)

    @cached_property
    def seen(self) -> Survey:
        if self._size == 1:
            return self.first.seen
        return pooled(self._surveys, self.first.channels.used, self.first.baseline)

    def _require_same_timing(self, channels: Channels) -> None:
        if (series := self.first.dynamic) is None:
            return
        series.carried_over(channels, is_same_image=False)
        is_found = getattr(self.settings.dynamic, "baseline", None) is None
        if is_found and (own := Dynamic().resolved(channels, None).baseline) != series.baseline:
            raise InputError(
                f"{channels.image.name} has {own} frames before the contrast agent arrives and "
                f"{self.first.channels.image.name} has {series.baseline}, so they cannot share "
                "time curves. Fit each alone, or give the baseline."
            )
