"""fMRI studies that follow the hierarchical model, with an effect planted in one group."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import ndimage

from napari_demix.io import Image
from napari_demix.simulate.mixture import texture


@dataclass(frozen=True, eq=False)
class SimulatedStudy:
    """Scans are made on demand. Maps are (components, x, y, z), in % of the mean signal.

    Half of the subjects are patients, whose maps have ``effect`` added; each later visit adds
    ``visit_effect``. The spreads are standard deviations, as numbers or as maps.
    """

    networks: np.ndarray = field(repr=False)
    anatomy: np.ndarray = field(repr=False)
    """(x, y, z) mean signal, zero outside the brain."""
    affine: np.ndarray = field(default_factory=lambda: np.diag([3.0, 3, 3, 1]), repr=False)
    effect: np.ndarray | float = field(default=0.0, repr=False)
    visit_effect: np.ndarray | float = field(default=0.0, repr=False)
    n_subjects: int = 20
    n_visits: int = 1
    n_frames: int = 100
    subject_spread: np.ndarray | float = 0.12
    scan_spread: np.ndarray | float = 0.08
    amplitude_spread: float = 0.0
    """Of the logarithm of a whole network's amplitude, from scan to scan."""
    noise: tuple[float, float] = (1.0, 1.0)
    """In controls and in patients."""
    smoothness: float = 0.0
    """The Gaussian σ of the noise and of the maps' variation, in voxels."""
    n_artefacts: int = 0
    """Sources that each scan has to itself."""
    artefact_power: float = 2.0
    """Of each, as a multiple of a network's."""
    patchy_artefacts: bool = False
    """Whether each is scattered over a tenth of the brain, or is one blob as wide as a network."""
    course_correlation: float = 0.0
    seed: int = 0

    frame_time = 2.0

    @cached_property
    def mask(self) -> np.ndarray:
        return self.anatomy > 0

    @cached_property
    def covariates(self) -> pd.DataFrame:
        subjects = np.repeat(np.arange(self.n_subjects), self.n_visits)
        ages = self._rng(0).integers(55, 85, self.n_subjects)
        table = pd.DataFrame({"subject": [f"sub-{number + 1:02d}" for number in subjects]})
        if self.n_visits > 1:
            table["visit"] = np.tile(np.arange(self.n_visits) + 1, self.n_subjects)
        return table.assign(group=np.where(subjects % 2, "patient", "control"), age=ages[subjects])

    def scan_maps(self, k: int) -> np.ndarray:
        subject, visit = divmod(k, self.n_visits)
        n, rng = len(self.networks), self._rng(2, k)
        maps = self.networks + self.effect * (subject % 2) + self.visit_effect * visit
        maps = maps + self.subject_spread * self._volumes(self._fields(n, self._rng(1, subject)))
        maps = maps + self.scan_spread * self._volumes(self._fields(n, rng))
        return maps * self.mask * np.exp(self.amplitude_spread * rng.standard_normal((n, 1, 1, 1)))

    def time_courses(self, k: int) -> np.ndarray:
        """(frames, components), as slow as the BOLD response, with unit standard deviation."""
        return self._courses(len(self.networks), self.course_correlation, self._rng(3, k))

    def scan(self, k: int) -> Image:
        """Scan k, with its own scanner gain and drift."""
        rng, inside = self._rng(4, k), self.mask.T
        percent = self.time_courses(k) @ self.scan_maps(k).transpose(0, 3, 2, 1)[:, inside]
        percent = percent.astype(np.float32)
        percent += self.noise[k // self.n_visits % 2] * self._fields(self.n_frames, rng)
        if self.n_artefacts:
            percent += self._courses(self.n_artefacts, 0, rng) @ self._artefacts(rng)
        baseline = self.anatomy.T[inside].astype(np.float32)
        drift = np.linspace(-1, 1, self.n_frames, dtype=np.float32) * rng.normal(0, 0.005)
        signal = baseline * (1 + drift[:, None]) + percent * (baseline.mean() / 100)
        data = np.zeros((self.n_frames, *inside.shape), np.int16)
        data[:, inside] = (signal * rng.uniform(0.8, 1.2)).round()
        scale = (*np.linalg.norm(self.affine[:3, :3], axis=0), self.frame_time)
        row = self.covariates.iloc[k]
        name = row["subject"] + (f"_ses-{row['visit']}" if self.n_visits > 1 else "")
        return Image(data.T, "XYZT", scale, ("mm", "mm", "mm", "s"), self.affine, name=name)

    def scans(self) -> list[Image]:
        return [self.scan(k) for k in range(len(self.covariates))]

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    def _fields(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, voxels in the brain) noise with unit variance."""
        if not self.smoothness:
            return rng.standard_normal((count, int(self.mask.sum())), np.float32)
        white = rng.standard_normal((count, *self.mask.T.shape), np.float32)
        smooth = ndimage.gaussian_filter(white, self.smoothness, mode="wrap", axes=(1, 2, 3))
        return smooth[:, self.mask.T] / smooth.std()

    def _volumes(self, fields: np.ndarray) -> np.ndarray:
        volumes = np.zeros((len(fields), *self.mask.T.shape), np.float32)
        volumes[:, self.mask.T] = fields
        return volumes.transpose(0, 3, 2, 1)

    def _courses(self, count: int, correlation: float, rng: np.random.Generator) -> np.ndarray:
        white = rng.standard_normal((self.n_frames, count + 1))
        white = np.sqrt(1 - correlation) * white[:, 1:] + np.sqrt(correlation) * white[:, :1]
        slow = ndimage.gaussian_filter1d(white, 1.2, axis=0)
        slow -= ndimage.gaussian_filter1d(slow, 12, axis=0)
        return (slow - slow.mean(axis=0)) / slow.std(axis=0)

    def _artefacts(self, rng: np.random.Generator) -> np.ndarray:
        """(artefacts, voxels in the brain) maps."""
        places = np.argwhere(self.mask.T)
        centres = places[rng.integers(len(places), size=self.n_artefacts)]
        width = 0.1 * max(self.mask.shape)
        blobs = np.exp(-((places - centres[:, None]) ** 2).sum(axis=2) / (2 * width**2))
        if self.patchy_artefacts:
            fields = np.stack([texture(self.mask.T.shape, 1.5, rng)[self.mask.T] for _ in blobs])
            blobs = np.maximum(fields - np.percentile(fields, 90, axis=1, keepdims=True), 0)
        power = (self.networks[:, self.mask] ** 2).sum(axis=1).mean()
        return blobs * np.sqrt(self.artefact_power * power / (blobs**2).sum(axis=1, keepdims=True))


def slab_study(shape: tuple[int, int, int] = (24, 24, 2), n_networks: int = 3) -> SimulatedStudy:
    """Round networks of height 1 that do not overlap, in a box that is all brain."""
    x, y, _ = np.indices(shape) / np.reshape(shape, (3, 1, 1, 1))
    angles = 2 * np.pi * np.arange(n_networks)[:, None, None, None] / n_networks
    distances = np.hypot(x - 0.5 - 0.3 * np.cos(angles), y - 0.5 - 0.3 * np.sin(angles))
    radius = min(0.17, 0.28 * np.sin(np.pi / max(n_networks, 2)))
    return SimulatedStudy((distances < radius).astype(float), np.full(shape, 5000.0))
