"""Cultured cells with four stains, as a camera and a spectral detector see them."""

import numpy as np
from scipy import ndimage, spatial

from napari_demix.io import Image
from napari_demix.simulate.mixture import Mixture, detect, texture

STAINS = ("nuclei", "microtubules", "mitochondria", "membrane")
_PIXEL_SIZE = 0.25  # µm
_CELL_SPACING = 125  # pixels


def cells(size: int, rng: np.random.Generator) -> np.ndarray:
    """(stains, size, size) concentrations near 1 where bright, in the order of ``STAINS``."""
    shape = (size, size)
    n_across = max(round(size / _CELL_SPACING), 2)
    centres = np.indices((n_across, n_across)).reshape(2, -1).T + 0.5
    centres = (centres + rng.uniform(-0.3, 0.3, centres.shape)) * size / n_across
    centres = centres[rng.permutation(len(centres))[: max(int(0.8 * len(centres)), 3)]]
    radius = 0.52 * size / n_across

    grid = np.moveaxis(np.indices(shape), 0, -1)
    warped = grid + 0.13 * radius * np.stack([texture(shape, radius / 3.5, rng) for _ in "yx"], -1)
    distances, nearest = spatial.KDTree(centres).query(warped, 2)
    cell = nearest[..., 0]
    depth = np.minimum(radius - distances[..., 0], (distances[..., 1] - distances[..., 0]) / 2 - 1)
    body = depth > 0

    turn = np.exp(1j * rng.uniform(0, np.pi, len(centres)))[cell]
    local = ((grid - centres[cell]) @ [1, 1j]) * turn / radius
    nucleus = (np.hypot(local.real / 0.42, local.imag / 0.3) < 1) & body
    chromatin = np.exp(0.22 * texture(shape, 1.5, rng)) * (1 - 0.6 * (texture(shape, 3, rng) > 1.9))

    stains = [
        nucleus * chromatin,
        _fibres(shape, centres, 70, 1.1 * radius, 0.05, 0.12 * radius, rng) * ~nucleus,
        _fibres(shape, centres, 45, 9, 0.3, 0.5 * radius, rng) * ~nucleus,
        np.exp(-np.abs(depth) / 2) * np.exp(0.4 * texture(shape, 5, rng)),
    ]
    expression = rng.uniform(0.55, 1, (len(stains), len(centres)))[:, cell]
    blurred = ndimage.gaussian_filter(np.stack(stains) * body * expression, (0, 1, 1))
    return blurred / np.percentile(blurred, 99.7, axis=(1, 2), keepdims=True)


def _fibres(
    shape: tuple[int, int],
    centres: np.ndarray,
    per_cell: int,
    length: float,
    bend: float,
    scatter: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Persistent random walks that start around each cell's centre."""
    n = per_cell * len(centres)
    starts = np.repeat(centres @ [1, 1j], per_cell) + rng.normal(0, scatter, (n, 2)) @ [1, 1j]
    headings = rng.uniform(0, 2 * np.pi, n) + rng.normal(0, bend, (int(2 * length), n)).cumsum(0)
    points = (starts + 0.5 * np.exp(1j * headings).cumsum(axis=0)).ravel()
    density = np.histogram2d(points.real, points.imag, shape, [[0, side] for side in shape])[0]
    return density**0.7


def _record(
    concentrations: np.ndarray,
    mixing: np.ndarray,
    photons: float,
    offset: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """12-bit counts, and the counts that each source contributed."""
    gain = 2.0
    counts = detect(np.tensordot(mixing, photons * concentrations, 1), rng, gain, 3.0, offset)
    return counts.round().clip(0, 4095).astype(np.uint16), gain * photons * concentrations


def two_stains(size: int = 512, seed: int = 0) -> Mixture:
    """Nuclei and microtubules, each of which bleeds into the other's channel."""
    rng = np.random.default_rng(seed)
    mixing, offset = np.array([[0.66, 0.16], [0.34, 0.84]]), np.array([102.0, 97.0])
    data, sources = _record(cells(size, rng)[:2], mixing, 900, offset, rng)
    scale, units = (1, _PIXEL_SIZE, _PIXEL_SIZE), (None, "µm", "µm")
    image = Image(data, "CYX", scale, units, channel_names=STAINS[:2], name="two stains")
    return Mixture(image, mixing, sources, offset)


def lambda_stack(size: int = 384, seed: int = 0) -> Mixture:
    """Four dyes with overlapping emission, in 24 bands of 10 nm."""
    rng = np.random.default_rng(seed)
    wavelengths = 435.0 + 10 * np.arange(24)
    # Emission is near log-normal: a steep blue side and a long red tail.
    shifted = np.maximum(1 + (wavelengths[:, None] - [470, 520, 570, 612]) / [95, 60, 55, 65], 1e-9)
    mixing = np.exp(-0.5 * (np.log(shifted) / 0.33) ** 2)
    mixing /= mixing.sum(axis=0)
    offset = np.full(len(wavelengths), 20.0)
    data, sources = _record(cells(size, rng), mixing, 700, offset, rng)
    scale, units = (1, _PIXEL_SIZE, _PIXEL_SIZE), (None, "µm", "µm")
    image = Image(data, "CYX", scale, units, wavelengths=wavelengths, name="lambda stack")
    return Mixture(image, mixing, sources, offset)
