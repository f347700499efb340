"""The result of a group ICA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from napari_demix.api.studies.results import TestResult
from napari_demix.errors import InputError, require_choice, require_count
from napari_demix.group.decomposition import Decomposition
from napari_demix.group.design import Design
from napari_demix.group.inference import Units, contrast_statistics
from napari_demix.group.permutation import family_wise_p
from napari_demix.group.settings import Model
from napari_demix.progress import Progress, silent

Hypothesis = str | Sequence[float] | np.ndarray


@dataclass(frozen=True, eq=False)
class Study:
    """A fitted hierarchical ICA. Maps are on the grid of the first scan, in ``units``.

    Attributes
    ----------
    scans, covariates
        The scans' names, and the row of covariates for each.
    mask, mean_image
        (x, y, z): the voxels analysed, and an underlay.
    notes
        What the user should know about this run.
    """

    scans: tuple[str, ...] = field(repr=False)
    covariates: pd.DataFrame = field(repr=False)
    design: Design = field(repr=False)
    mask: np.ndarray = field(repr=False)
    mean_image: np.ndarray = field(repr=False)
    affine: np.ndarray = field(repr=False)
    header: Any = field(repr=False)
    units: str
    notes: tuple[str, ...]
    method: str
    model: Model = field(repr=False)
    decomposition: Decomposition = field(repr=False)
    kept_frames: tuple[np.ndarray, ...] = field(repr=False)

    @property
    def n_components(self) -> int:
        return len(self.decomposition.population)

    @property
    def terms(self) -> tuple[str, ...]:
        """The names that ``test`` takes."""
        return tuple(term.name for term in self.design.terms)

    @property
    def converged(self) -> bool:
        return self.decomposition.converged

    @property
    def trace(self) -> np.ndarray:
        """The log-likelihood per scan, voxel and component after each iteration."""
        return self.decomposition.trace

    @cached_property
    def population(self) -> np.ndarray:
        """(components, x, y, z) maps of the average subject, zero outside the mask."""
        return self._volumes(self.decomposition.population, 0)

    @cached_property
    def membership(self) -> np.ndarray:
        """(components, x, y, z) probability that a voxel belongs to each network."""
        return self._volumes(self.decomposition.membership, 0)

    @cached_property
    def stability(self) -> np.ndarray:
        """For each component, its mean correlation with ten restarts on resampled scans.

        NaN for the comparison methods.
        """
        return self.decomposition.stability()

    def subgroup(self, values: Mapping[str, Any] | None = None, **more: Any) -> np.ndarray:
        """(components, x, y, z) mean maps at some covariate values, averaged over the others.

        For example ``subgroup(group="patient", visit=2)`` or ``subgroup({"Age (years)": 70})``.
        """
        row = self.design.cells.row({**(values or {}), **more})[None]
        found = contrast_statistics(self.decomposition.scan_maps, self.design, row, silent)
        assert found.effect is not None
        return self._volumes(found.effect, 0)

    def scan_maps(self, k: int) -> np.ndarray:
        """(components, x, y, z) maps of scan k, zero outside the mask."""
        return self._volumes(self.decomposition.scan_maps[k], 0)

    def time_courses(self, k: int) -> np.ndarray:
        """(frames, components) of scan k, with standard deviation 1, and NaN where censored."""
        courses = np.full((len(self.kept_frames[k]), self.n_components), np.nan)
        courses[self.kept_frames[k]] = self.decomposition.time_courses[k]
        return courses

    @cached_property
    def amplitudes(self) -> np.ndarray:
        """(scans, components) mean of each scan's map over the network, in ``units``."""
        found = self.decomposition
        weights = found.membership * np.abs(found.population) + np.float32(1e-20)
        return np.einsum("kqv,qv->kq", found.scan_maps, weights / weights.sum(axis=1)[:, None])

    @cached_property
    def connectivity(self) -> np.ndarray:
        """(scans, components, components) correlations between the networks' time courses."""
        return np.array([one.T @ one / len(one) for one in self.decomposition.time_courses])

    def test(
        self,
        term: Hypothesis,
        *,
        family: str = "all",
        permutations: int | None = None,
        cluster_p: float | None = None,
        shape_only: bool = False,
        variance: str | None = None,
        seed: int = 0,
        progress: Progress = silent,
    ) -> TestResult:
        """Test a term or a linear contrast at every voxel.

        A term is averaged over the levels of the other factors, at the mean of the numeric
        covariates. Its sign is level minus reference. Several degrees of freedom give an F test.

        Parameters
        ----------
        term
            One of ``terms``; a sum of cells, as ``"group[a]:visit[2] - group[b]:visit[2]"``; or
            rows of weights on ``design.columns``.
        family
            Correct over ``"all"`` components together, or over each ``"component"`` alone.
        permutations
            How many to run for ``p_fwe``, such as 1000.
        cluster_p
            Makes ``p_fwe`` that of each voxel's cluster, formed at this p, such as 0.001.
        shape_only
            Divide each scan's map by its network's relative amplitude first.
        variance
            ``"voxel"`` or ``"poster"``. By default, the model's.
        """
        variance = variance or self.model.variance
        require_choice("family", family, ("all", "component"))
        require_choice("variance", variance, ("voxel", "poster"))
        require_count("The number of permutations", permutations)
        if cluster_p is not None and not (permutations and 0 < cluster_p < 1):
            raise InputError("cluster_p must be between 0 and 1, and needs permutations.")
        name, meaning, contrast = self.design.hypothesis(term)
        maps = self.decomposition.scan_maps
        if shape_only:
            name = f"{name} (shape only)"
            relative = np.abs(self.amplitudes / self.amplitudes.mean(axis=0))
            maps = maps / np.maximum(relative, 0.1)[..., None]
        pooled = self.model if variance == "poster" else None
        flat = vars(contrast_statistics(maps, self.design, contrast, progress, pooled))
        if permutations:
            clusters = None if cluster_p is None else (self.mask, cluster_p)
            options = clusters, family == "component", permutations, seed, progress
            flat = flat | {"p_fwe": family_wise_p(maps, Units.of(self.design), contrast, *options)}
        volumes: dict[str, Any] = {
            key: None if values is None else self._volumes(values, np.nan)
            for key, values in flat.items()
        }
        return TestResult(name, meaning, family, **volumes)

    def test_amplitudes(self, term: Hypothesis) -> TestResult:
        """Test each whole network's amplitude; the arrays are (components,)."""
        return self._test_values(term, self.amplitudes, np.ones(self.n_components, bool))

    def test_connectivity(self, term: Hypothesis) -> TestResult:
        """Test the Fisher z of each pair's correlation; the values are above the diagonal."""
        pairs = np.triu(np.ones((self.n_components,) * 2, bool), 1)
        fisher = np.arctanh(self.connectivity[:, pairs].clip(-0.999999, 0.999999))
        return self._test_values(term, fisher, pairs)

    def _test_values(self, term: Hypothesis, values: np.ndarray, places: np.ndarray) -> TestResult:
        name, meaning, contrast = self.design.hypothesis(term)
        found = contrast_statistics(values[:, None], self.design, contrast, silent)
        arrays: dict[str, Any] = dict.fromkeys(vars(found))
        for key, flat in vars(found).items():
            if flat is not None:
                arrays[key] = np.full(places.shape, np.nan)
                arrays[key][places] = flat[0]
        return TestResult(name, meaning, "all", **arrays)

    def _volumes(self, values: np.ndarray, outside: float) -> np.ndarray:
        volumes = np.full((len(values), *self.mask.T.shape), outside, values.dtype)
        volumes[:, self.mask.T] = values
        return volumes.transpose(0, 3, 2, 1)
