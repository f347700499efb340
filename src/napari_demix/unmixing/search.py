"""Fit the cone from several starts, and keep the most likely."""

from dataclasses import dataclass

import numpy as np

from napari_demix.progress import Progress
from napari_demix.unmixing.cloud import Cloud
from napari_demix.unmixing.exact import exact_cone
from napari_demix.unmixing.faces import Cone, fit_faces
from napari_demix.unmixing.start import channel_cone, extreme_edges

# What a less likely apex must add to the log-likelihood of a point. A slightly tighter cone does
# not add this much; a face that has found its spike does.
_APEX_COST = 0.12
_NEGATIVITY_COST = 20.0
_MOST_NEGATIVITY = 0.03
_SHARP_CAUTION = 0.1


@dataclass(frozen=True)
class Search:
    """What is given: where the apex may be, and the (channels, k) known spectra."""

    anchors: list[np.ndarray]
    """Channel values. The first is the darkest place, or the given offset."""
    may_move: bool
    may_be_exact: bool
    """False for whole numbers, which line up on planes by chance."""
    known: np.ndarray
    progress: Progress

    def best(self, cloud: Cloud, sharp: bool) -> tuple[Cone, np.ndarray]:
        """The best cone, and the anchor from which it came.

        The darkest place is the apex if no source reaches it. Where some source is everywhere, the
        apex lies behind it, and only the faces can say where. A ``sharp`` search supposes that most
        of the measured noise is texture.
        """
        subspace = cloud.subspace
        known, caution = subspace.projector @ self.known, _SHARP_CAUTION if sharp else 1.0
        apexes = [subspace.projector @ (anchor - subspace.centre) for anchor in self.anchors]
        places = list(zip(self.anchors, apexes, strict=True))
        if np.linalg.norm(cloud.whitener @ (apexes[-1] - apexes[0])) < 1e-3:
            places = places[-1:]
        tries: list[tuple[float, Cone, np.ndarray]] = []

        def attempt(anchor: np.ndarray, apex: np.ndarray, edges: np.ndarray, move: bool) -> None:
            self.progress("Fitting the cone", min(len(tries) / (6 if sharp else 4), 1))
            # With spare channels, an offset would hardly leave zero in the subspace by chance.
            is_likely = not move and not anchor.any() and len(anchor) > len(apex)
            cost = _APEX_COST * (move - is_likely)
            rival = max((one[0] for one in tries), default=-np.inf) + cost
            cone = fit_faces(cloud, edges, apex, known.shape[1], move, caution, rival)
            tries.append((_score(cloud, cone) - cost, cone, anchor))

        for anchor, apex in places:
            attempt(anchor, apex, extreme_edges(cloud, apex, known, caution), False)
            if not known.size and len(known) > (1 if sharp else 2):
                attempt(anchor, apex, channel_cone(cloud), False)
        _, cone, anchor = max(tries, key=lambda one: one[0])
        for place, apex in reversed(places) if self.may_be_exact else ():
            if exact := exact_cone(cloud, cone, apex, known.shape[1]):
                return exact, place
        is_settled = sharp and is_sharp(cloud, cone) and np.median(cone.narrowing) < 1e-3
        if self.may_move and len(known) > 1 and not is_settled:
            attempt(anchor, cone.apex, np.linalg.inv(cone.demixing), True)
            behind = apexes[0] - 1.5 * (cloud.points @ cloud.weights - apexes[0])
            attempt(anchor, behind, extreme_edges(cloud, behind, known, caution), True)
        _, cone, anchor = max(tries, key=lambda one: one[0])
        if (impossible := _negativity(cloud, cone) > _MOST_NEGATIVITY).any():
            # No cone of real spectra holds these data, so settle for the purest points.
            edges = np.linalg.inv(cone.demixing)
            kept = np.hstack([known, edges[:, known.shape[1] :][:, ~impossible[known.shape[1] :]]])
            edges = extreme_edges(cloud, cone.apex, kept, caution)
            cone = fit_faces(cloud, edges, cone.apex, len(edges), False, caution)
        return cone, anchor


def _negativity(cloud: Cloud, cone: Cone) -> np.ndarray:
    """The share of each spectrum's energy that is below zero."""
    spectra = cloud.subspace.basis @ np.linalg.inv(cone.demixing)
    return (np.minimum(spectra, 0) ** 2).sum(axis=0) / (spectra**2).sum(axis=0)


def _score(cloud: Cloud, cone: Cone) -> float:
    """The log-likelihood of a point, less a price for spectra that are partly negative."""
    negativity = _negativity(cloud, cone)
    return float(np.nan_to_num(cone.log_likelihood - _NEGATIVITY_COST * negativity.sum(), nan=-1e9))


def is_sharp(cloud: Cloud, cone: Cone) -> bool:
    """Whether every face holds more points, more tightly, than chance or clipping at zero can."""
    others = 1 - np.eye(len(cloud.points))
    weights = others @ np.maximum(cone.amounts - 2 * cone.sigmas, 0) + 1e-30
    on_face = cone.absent * weights + 1e-30
    share = on_face.sum(axis=1) / weights.sum(axis=1)
    narrowing = np.average(cone.narrowing, axis=1, weights=on_face)
    clipped = on_face @ cloud.clipped / on_face.sum(axis=1)
    is_tight = (share > 0.005) & (narrowing < np.minimum(share, 0.15))
    return bool(is_tight.all() and clipped.min() < 0.5)
