"""Allow for a group that is noisier than the others.

Least squares pools the groups' variances by their sizes, but an effect owes most of its variance to
the small groups. With σ²_g for group g, the effect's variance is c = Σ α_g σ²_g / Σ β_g σ²_g times
what least squares says, where α and β are the groups' shares of its squared weights and of the
residual degrees of freedom. Groups of equal size have α = β, and so c = 1.

A small group tells little about its variance at one voxel, so c comes from a whole zone of voxels.
For a zone of one value, or of voxels that all err together, the result is Welch's test.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from napari_demix.errors import InputError
from napari_demix.group.mixed import Estimate
from napari_demix.group.strata import Units, averaging, stratum_of

_NEGLIGIBLE = 1.1  # a c below this leaves the test as it is
_LOUDEST = 90  # the percentile of variance above which voxels weigh no more


@dataclass(frozen=True)
class _Excess:
    """A contrast of several rows has a c for each of as many directions."""

    factor: float
    """The largest c."""
    root: np.ndarray
    """The covariance V of the rows' estimates is really ``root @ V @ root.T``."""
    doubt: float
    """What is added to one over the degrees of freedom."""


class UnequalVariances:
    """Of an (h, columns) contrast of full rank."""

    def __init__(self, units: Units, contrast: np.ndarray) -> None:
        try:
            self._parts = [(slice(None), _Groups(units, contrast))]
        except InputError:  # some rows compare subjects and some compare their visits
            rows = [slice(k, k + 1) for k in range(len(contrast))]
            self._parts = [(row, _Groups(units, contrast[row])) for row in rows]

    def widened(self, estimate: Estimate, values: np.ndarray, zones: np.ndarray) -> Estimate:
        """The estimate from these (units, voxels) values, with the uncertainty it really has."""
        covariance, dof = estimate.covariance.copy(), estimate.dof.copy()
        for rows, inside, excess in self._excesses(values, zones):
            root = np.eye(len(dof))
            root[rows, rows] = excess.root
            covariance[..., inside] = np.einsum(
                "ai,ijv,bj->abv", root, covariance[..., inside], root
            )
            dof[rows, inside] = 1 / (1 / dof[rows, inside] + excess.doubt)
        return Estimate(estimate.effect, covariance, dof)

    def factors(self, values: np.ndarray, zones: np.ndarray) -> np.ndarray:
        """For each voxel, the largest c."""
        factors = np.ones(len(zones))
        for _, inside, excess in self._excesses(values, zones):
            factors[inside] = np.maximum(factors[inside], excess.factor)
        return factors

    def _excesses(
        self, values: np.ndarray, zones: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, _Excess]]:
        for rows, groups in self._parts:
            for zone in np.unique(zones) if groups.memberships else ():
                if excess := groups.excess(values[:, zones == zone]):
                    yield rows, zones == zone, excess


class _Groups:
    """The groupings by which a contrast's variance could be underrated."""

    def __init__(self, units: Units, contrast: np.ndarray) -> None:
        stratum = stratum_of(units, contrast)
        inverse = np.linalg.pinv(stratum.design)
        space = stratum.combine if stratum.n_lost else np.eye(len(stratum.design))
        residual = space - stratum.design @ inverse
        self._residuals, self._free = residual @ stratum.combine, np.diag(residual)
        self._weights = stratum.contrast @ inverse
        self.memberships = []
        for labels in units.groupings:
            if not stratum.n_lost:
                labels = labels[averaging(units.subjects).argmax(axis=1)]
            belongs = np.unique(labels)[:, None] == labels
            # A group of one has no variance of its own to go by, and counts as average.
            belongs = belongs[belongs @ self._free > 0.5]
            if any(self._directions(one * 1.0)[0][-1] > _NEGLIGIBLE for one in belongs):
                self.memberships.append(belongs)

    def excess(self, values: np.ndarray) -> _Excess | None:
        """By the grouping that gives the largest c, unless that is negligible."""
        residuals = self._residuals.astype(values.dtype) @ values
        squares = np.einsum("uv,uv->v", residuals, residuals)
        if not (loudest := np.percentile(squares, _LOUDEST)) > 0:
            return None
        residuals /= np.sqrt(np.maximum(squares, loudest))
        products = (residuals @ residuals.T).astype(float)
        sums = products.diagonal()

        def variances(belongs: np.ndarray) -> np.ndarray:
            own = (belongs @ sums / (belongs @ self._free)) @ belongs
            return np.where(belongs.any(axis=0), own, sums.sum() / self._free.sum())

        belongs = max(self.memberships, key=lambda one: self._directions(variances(one))[0][-1])
        factors, vectors = self._directions(variances(belongs))
        if factors[-1] < _NEGLIGIBLE:
            return None
        sizes = np.sqrt(np.where(factors < _NEGLIGIBLE, 1, factors))
        # Satterthwaite's 1 / dof, of the pooled variance and of the effect's own.
        pooled, own = (
            ((belongs @ part) ** 2 / (belongs @ self._free)).sum() / part.sum() ** 2
            for part in variances(belongs) * [self._free, (vectors[:, -1] @ self._weights) ** 2]
        )
        # One over the number of voxels that err independently, from how alike the units' maps are.
        likeness = (products**2).sum() / sums.sum() ** 2
        dependence = np.clip((likeness - pooled) / max(1 - pooled, 1e-9), 0, 1)
        doubt = max(pooled + dependence * (own - pooled) - 1 / self._free.sum(), 0)
        return _Excess(factors[-1], np.linalg.solve(vectors.T, (vectors * sizes).T), doubt)

    def _directions(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each c, in rising order, and the combination of the contrast's rows that has it."""
        relative = variances * self._free.sum() / (variances @ self._free)
        return linalg.eigh(
            self._weights * relative @ self._weights.T, self._weights @ self._weights.T
        )
