"""What every simulated image is made of."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_demix.io import Image


@dataclass(frozen=True)
class Mixture:
    """An image, and the truth behind it."""

    image: Image
    mixing: np.ndarray
    """(channels, sources), with columns that sum to one."""
    sources: np.ndarray
    offset: np.ndarray


def texture(shape: tuple[int, ...], grain: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth random field with mean 0 and standard deviation 1."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), grain, mode="wrap")
    return (field - field.mean()) / field.std()


def detect(
    photons: np.ndarray,
    rng: np.random.Generator,
    gain: float = 1.0,
    read_noise: float = 2.0,
    offset: float | np.ndarray = 0.0,
) -> np.ndarray:
    """Counts of a detector with shot noise and read noise; channels come first."""
    counts = gain * rng.poisson(photons) + rng.normal(0, read_noise, photons.shape)
    return (counts.T + offset).T
