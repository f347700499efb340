"""Dynamic contrast-enhanced MRI of a tumour with fast and slow perfusion."""

import numpy as np
from scipy import ndimage, special

from napari_demix.io import Image
from napari_demix.simulate.mixture import Mixture, texture
from napari_demix.unmixing.tofts import tissue_curve


def bolus(seconds: np.ndarray, arrival: float, width: float = 8.0) -> np.ndarray:
    """Plasma concentration in mM: a gamma-variate first pass, then recirculation and clearance."""
    t = np.maximum(seconds - arrival, 0) / width
    return 6 * t**2 * np.exp(2 * (1 - t)) + 1.2 * (1 - np.exp(-((t / 3) ** 2))) * np.exp(-t / 70)


def perfusion_maps(size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A breast slice before contrast, and (2, size, size) maps of fast and slow perfusion."""
    shape = (size, size)
    x, y = np.indices(shape) / size

    def inside(margin: np.ndarray) -> np.ndarray:
        return special.expit(margin * 60)

    outline = np.hypot((x - 0.5) / 0.36, (y - 0.15) / 0.72) + 0.01 * texture(shape, size / 12, rng)
    body = np.maximum(inside(2 * (1 - outline)), inside(4 * (0.2 - y)))
    muscle = inside(3 * (0.11 - y + 0.2 * (x - 0.5) ** 2))
    gland = inside(0.1 * (texture(shape, size / 70, rng) + 3.0 - 5 * outline)) * inside(y - 0.22)
    skin = np.exp(-(((outline - 0.98) / 0.015) ** 2)) * (y > 0.2)
    anatomy = body * (
        0.3 + 0.04 * texture(shape, 1.5, rng) + 0.45 * gland + 0.4 * muscle + skin / 3
    )

    centre = rng.uniform([0.42, 0.42], [0.58, 0.55])
    reach = np.hypot(x - centre[0], y - centre[1]) / 0.13 + 0.09 * texture(shape, size / 35, rng)
    tumour = inside(0.5 * (1 - reach))
    rim = np.clip(2.6 * reach - 1.1 + 0.25 * texture(shape, size / 60, rng), 0, 1)
    vigour = np.exp(0.15 * texture(shape, size / 80, rng))
    fast = tumour * rim * vigour
    slow = tumour * (1 - rim) * vigour + 0.25 * gland * body * (1 - tumour)
    return anatomy + tumour * (0.65 - anatomy), ndimage.gaussian_filter([fast, slow], (0, 0.6, 0.6))


def dce_series(size: int = 192, n_frames: int = 40, noise: float = 8.0, seed: int = 0) -> Mixture:
    """One slice over six minutes, with Rician noise. The bolus comes after an eighth of that."""
    rng = np.random.default_rng(seed)
    step = 360 / n_frames
    fine = np.linspace(0, 360, 20 * n_frames, endpoint=False)
    plasma = bolus(fine, arrival=45 - step / 2)
    kinetics = rng.uniform(0.8, 1.2, (2, 2)) * [[0.7, 0.3], [0.08, 0.55]]  # Ktrans per minute, ve
    curves = np.stack([tissue_curve(fine, plasma, *row)[::20] for row in kinetics], axis=1)
    curves *= [700, 450] / curves.max(axis=0)
    anatomy, maps = perfusion_maps(size, rng)
    signal = 600 * anatomy[..., None] + np.einsum("tn,nxy->xyt", curves, maps)
    data = np.hypot(signal + rng.normal(0, noise, signal.shape), rng.normal(0, noise, signal.shape))
    affine = np.diag([0.9, 0.9, 3.0, 1.0])
    scale, units = (0.9, 0.9, 3.0, step), ("mm", "mm", "mm", "s")
    image = Image(data[:, :, None].astype(np.float32), "XYZT", scale, units, affine, name="DCE")
    totals = curves.sum(axis=0)
    sources = (maps * totals[:, None, None])[..., None]
    return Mixture(image, curves / totals, sources, np.zeros(n_frames))


def first_pass(size: int = 96, n_frames: int = 50, noise: float = 10.0, seed: int = 0) -> Mixture:
    """A short-axis heart slice, a frame a second: right chamber, left chamber and myocardium."""
    rng = np.random.default_rng(seed)
    seconds = np.arange(float(n_frames))
    left_input = 0.75 * bolus(seconds, 12, 5)
    curves = [bolus(seconds, 6, 3.5), left_input, tissue_curve(seconds, left_input, 1.6, 0.3)]
    mixing = 150 * np.stack(curves, axis=1)
    x, y = np.indices((size, size)) / size + 0.008 * texture((2, size, size), size / 15, rng)
    from_left = np.hypot(x - 0.6, y - 0.5)
    right = (np.hypot((x - 0.42) / 0.24, (y - 0.5) / 0.2) < 1) & (from_left > 0.19)
    left, wall = from_left < 0.11, (from_left >= 0.11) & (from_left <= 0.19)
    # A tenth of the myocardium is blood, so no voxel of it is pure tissue.
    maps = ndimage.gaussian_filter(np.stack([right, left + 0.1 * wall, wall]), (0, 1, 1))
    signal = 120 + 15 * texture((size, size), 4, rng) + np.tensordot(mixing, maps, 1)
    data = (signal + rng.normal(0, noise, signal.shape)).astype(np.float32)
    image = Image(data, "TYX", (1, 2, 2), ("s", "mm", "mm"), name="first pass")
    totals = mixing.sum(axis=0)
    return Mixture(image, mixing / totals, maps * totals[:, None, None], np.zeros(n_frames))
