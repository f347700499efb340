"""Images as the fit sees them: one, or a pool of several."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from napari_demix.api.images.bands import Bands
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
    share: float = 1.0
    """Of the usual sample."""

    @classmethod
    def of(cls, image: Any, settings: Settings) -> "Observed":
        channels = as_channels(image, settings.channel_axis).without(settings.exclude)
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
        return self.survey(self.signal, self.region, self.share)

    def survey(self, signal: Any, region: np.ndarray | None, share: float = 1.0) -> Survey:
        return survey(signal, region, self.channels.used, self.baseline, share)


@dataclass(frozen=True)
class Sampler:
    """Samples further images as the first was. It holds no pixels, so it can go to a cluster."""

    bands: Bands
    dynamic: Dynamic | None
    is_baseline_given: bool
    share: float

    def __call__(self, image: Any, channel_axis: int | str | None) -> tuple[str, Survey]:
        channels, signal = like(self.bands, image, channel_axis)
        baseline = (self.dynamic.baseline or 0) if self.dynamic else 0
        if self.dynamic:
            self.dynamic.carried_over(channels, is_same_image=False)
            own = (
                baseline if self.is_baseline_given else Dynamic().resolved(channels, None).baseline
            )
            if own != baseline:
                raise InputError(
                    f"{channels.image.name} has {own} frames before the contrast agent arrives and "
                    f"the first series has {baseline}, so they cannot share time curves. "
                    "Fit each alone, or give the baseline."
                )
            signal = self.dynamic.enhancement(signal, self.bands.used)
        return channels.source, survey(signal, None, self.bands.used, baseline, self.share)


class Pool:
    """Images that are to share one fit. Each gives the same share of the sample, and is let go.

    The first sets the channels. Masks and regions refer to it alone.
    """

    def __init__(self, image: Any, settings: Settings, size: int = 1) -> None:
        self.settings, self.first = settings, (first := Observed.of(image, settings))
        is_given = getattr(settings.dynamic, "baseline", None) is not None
        self.sampler = Sampler(first.channels.bands, first.dynamic, is_given, 1 / size)
        seen = first.seen if size == 1 else first.survey(first.signal, first.region, 1 / size)
        self.names, self._surveys = [first.channels.source], [seen]

    def add(self, name: str, seen: Survey) -> None:
        """Take what the ``sampler`` gave."""
        self.names.append(name)
        self._surveys.append(seen)

    @cached_property
    def seen(self) -> Survey:
        if len(self.names) == 1:
            return self.first.seen
        return pooled(self._surveys, self.first.channels.used, self.first.baseline)
