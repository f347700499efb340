"""The result of a group ICA, and of the tests on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from napari_demix.errors import InputError
from napari_demix.group.decomposition import Decomposition
from napari_demix.group.design import Design
from napari_demix.group.inference import contrast_statistics
from napari_demix.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class TestResult:
    """Maps of (components, x, y, z) that are NaN outside the mask.

    Attributes
    ----------
    name, meaning
        The term, and what a positive effect says, such as ``patient − control``.
    effect, standard_error
        In the study's units. None for an F test.
    z
        The normal score of the t or F statistic.
    p, p_fdr
        Two-sided p-values, and their Benjamini–Hochberg adjustment over all voxels of all
        components together.
    """

    __test__ = False  # pytest collects classes by their name

    name: str
    meaning: str
    effect: np.ndarray | None = field(repr=False)
    standard_error: np.ndarray | None = field(repr=False)
    z: np.ndarray = field(repr=False)
    p: np.ndarray = field(repr=False)
    p_fdr: np.ndarray = field(repr=False)

    def significant(self, level: float = 0.05) -> np.ndarray:
        """z where the false discovery rate is below ``level``, and NaN elsewhere."""
        return np.where(self.p_fdr < level, self.z, np.nan)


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
    decomposition: Decomposition = field(repr=False)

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

    def scan_maps(self, k: int) -> np.ndarray:
        """(components, x, y, z) maps of scan k, zero outside the mask."""
        return self._volumes(self.decomposition.scan_maps[k], 0)

    def time_courses(self, k: int) -> np.ndarray:
        """(frames, components) of scan k, each with mean 0 and standard deviation 1."""
        return self.decomposition.time_courses[k].copy()

    def test(
        self, term: str | Sequence[float] | np.ndarray, *, progress: Progress = silent
    ) -> TestResult:
        """Test a term of the formula, or weights on ``design.columns``, at every voxel.

        A term is averaged over the levels of the other factors, at the mean of the numeric
        covariates. Its sign is level minus reference. A term with several degrees of freedom, or
        several rows of weights, gets an F test.
        """
        if isinstance(term, str):
            found = self.design.term(term)
            name, meaning, contrast = found.name, found.meaning, found.contrast
        else:
            contrast = np.atleast_2d(np.asarray(term, float))
            name, meaning = "contrast", str(contrast.tolist())
            usable = np.isfinite(contrast).all() and contrast.any()
            if contrast.shape[1:] != (len(self.design.columns),) or not usable:
                raise InputError(
                    "A contrast needs one weight for each of "
                    f"{', '.join(self.design.columns)}, and not only zeros."
                )
        flat = contrast_statistics(self.decomposition.scan_maps, self.design, contrast, progress)
        maps: dict[str, Any] = {
            key: None if values is None else self._volumes(values, np.nan)
            for key, values in vars(flat).items()
        }
        return TestResult(name, meaning, **maps)

    def _volumes(self, values: np.ndarray, outside: float) -> np.ndarray:
        volumes = np.full((len(values), *self.mask.T.shape), outside, values.dtype)
        volumes[:, self.mask.T] = values
        return volumes.transpose(0, 3, 2, 1)
