"""The default method: a cone fit that withstands noise, offsets and bad pixels."""

from dataclasses import dataclass

import numpy as np

from napari_demix.errors import InputError
from napari_demix.progress import Progress
from napari_demix.unmixing import certainty
from napari_demix.unmixing.binning import pyramid
from napari_demix.unmixing.cloud import dark_point, draw_cloud, without_losses
from napari_demix.unmixing.noise import estimate_noise, has_texture
from napari_demix.unmixing.sampling import Tiles
from napari_demix.unmixing.search import Search, is_sharp
from napari_demix.unmixing.subspace import Moments

_FEWEST_BLOCKS = 8


@dataclass(frozen=True)
class Estimate:
    """Known spectra come first. Columns have any scale."""

    mixing: np.ndarray
    offset: np.ndarray
    uncertainty: np.ndarray | None = None
    support: np.ndarray | None = None


class Evidence:
    """What the tiles say before any cone is fitted."""

    def __init__(self, tiles: Tiles, shared_noise: float = 0.0) -> None:
        levels, details = pyramid(tiles)
        if details.means.shape[1] < _FEWEST_BLOCKS:
            raise InputError(
                f"Only {tiles.valid.sum()} pixels are usable, or they are too scattered. The fit "
                "needs a region of at least 6 × 6 pixels that are finite and not saturated."
            )
        if not details.means.any():
            raise InputError("The image is empty but for isolated pixels, which count as hot.")
        self.details = details
        self.noise = estimate_noise(details, shared_noise)
        self.moments = Moments(levels, details, self.noise)
        sides = levels if self.moments.is_smooth else [1]
        self.levels = {side: levels[side] for side in sides if len(levels[side].counts)}
        self.dark = dark_point(self.levels, self.noise)
        self.is_quantised = bool((levels[1].means[:, ::7] % 1 == 0).all())
        self.is_textured = not self.moments.is_smooth or has_texture(details)


def fit_cone(
    evidence: Evidence,
    n_sources: int | None,
    known: np.ndarray,
    offset: np.ndarray | None,
    progress: Progress,
) -> Estimate:
    """Find the spectra beside the (channels, k) known ones and, unless it is given, the offset."""
    moments, n_known = evidence.moments, known.shape[1]
    origin = np.zeros_like(moments.mean)
    if offset is None and n_sources and moments.is_level(n_sources):
        offset = origin
    centre = moments.mean if offset is None else offset
    strengths = moments.strengths(centre)
    n_sources = source_count(moments, offset, n_sources, n_known)
    could_be_zero = offset is None and moments.spans(origin, n_sources)
    subspace = moments.subspace(origin if could_be_zero else centre, n_sources, known)
    dark = evidence.dark if offset is None else offset
    noise = evidence.noise.without_texture(evidence.details, subspace.basis)
    levels = evidence.levels
    if noise.shared:
        levels = {side: without_losses(bins, dark, noise) for side, bins in levels.items()}
    anchors = [dark, origin] if could_be_zero else [dark]
    search = Search(anchors, offset is None, not evidence.is_quantised, known, progress)
    # Single pixels give the exact answer where there is little noise, and bins do elsewhere.
    for sharp in (True, False) if evidence.is_textured else (False,):
        cloud = draw_cloud({1: levels[1]} if sharp else levels, subspace, noise, dark)
        cone, anchor = search.best(cloud, sharp)
        if sharp and is_sharp(cloud, cone):
            break
    mixing = np.maximum(subspace.basis @ np.linalg.inv(cone.demixing), 0)
    mixing[:, :n_known] = known
    if not mixing.any(axis=0).all():
        raise InputError(f"The data do not form a cone of {n_sources} non-negative sources.")
    shift = subspace.basis @ (cone.apex - subspace.projector @ (anchor - subspace.centre))
    weakest = strengths[n_sources - 1] / moments.chance if moments.is_smooth else np.inf
    uncertainty = certainty.uncertainty(cloud, cone, weakest)
    uncertainty[:n_known] = 0
    return Estimate(mixing, anchor + shift, uncertainty, certainty.support(cloud, cone))


def source_count(
    moments: Moments, offset: np.ndarray | None, asked: int | None, n_known: int
) -> int:
    """The number asked for, if the data can hold it, or else the number that they show."""
    centre = moments.mean if offset is None else offset
    held = moments.most_sources(centre)
    if held == 0:
        raise InputError("The image holds nothing but noise, so there is nothing to unmix.")
    if asked is None:
        return max(moments.count(centre), n_known, 1)
    if asked > max(held, n_known):
        raise InputError(
            f"{asked} sources were asked for, but the data hold at most {held}: "
            "anything further is no stronger than the noise."
        )
    return asked
