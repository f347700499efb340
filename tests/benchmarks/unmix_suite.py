"""The cases of the unmixing benchmark. Half 0 chooses the design; half 1 is reported."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from napari_demix import Image
from napari_demix.simulate.dce import dce_series
from napari_demix.simulate.mixture import detect, texture

DATA = Path(os.environ.get("DEMIX_DATA", "DEMIX_DATA is not set"))


@dataclass
class Case:
    family: str
    name: str
    image: Image
    mixing: np.ndarray
    plain: np.ndarray
    """(channels, y, x) for the peers, with any pre-contrast baseline already removed."""


def ecoli_cases(half, per_count=4):
    spectra = pd.read_csv(DATA / "ecoli/spectra.csv")
    stacks = {dye: tifffile.imread(DATA / f"ecoli/{dye}.tif") for dye in spectra}
    for count in range(2, 9):
        combinations = list(itertools.combinations(spectra, count))
        order = np.random.default_rng(count).permutation(len(combinations))
        for index in order[half::2][:per_count] if count < 8 else [0]:
            dyes = list(combinations[index])
            parts = [stacks[dye].astype(np.uint16) for dye in dyes]
            if count == 8 and half == 0:  # there is one such combination: move its cells
                parts = [np.rot90(part, k, (1, 2)) for k, part in enumerate(parts)]
            data = sum(parts)
            name = "+".join(dye[2:] for dye in dyes)
            yield Case(
                f"E. coli, {count} dyes", name, Image(data, "CYX"), spectra[dyes].values, data
            )


def stain_fields():
    colon = np.stack([tifffile.imread(DATA / f"clean/human_HT29_d{k}.tif") for k in range(3)])
    return {"HT29": colon, "BBBC022": tifffile.imread(DATA / "clean/BBBC022_A02_s9.tif")}


def switched_off(stains, rng):
    """Turn each stain off in part of the field, since nested stains cannot be told apart.

    The parts are bands or blobs, redrawn until a tenth of each stain's energy lies where each other
    stain is off. Half of the cases keep the stains' own backgrounds, and so may have no dark pixel.
    """
    stains = stains.astype(float)
    signal = np.maximum(stains - np.percentile(stains, 20, (1, 2), keepdims=True), 0)
    stains = signal if rng.random() < 0.5 else stains
    n, height, width = stains.shape
    while True:
        if rng.random() < 0.5:
            bands = (np.arange(width) + rng.integers(width)) % width * (n + 1) // width
            on = np.tile(bands, (height, 1)) != rng.permutation(n + 1)[:n, None, None]
        else:
            on = np.stack([texture((height, width), 30, rng) > -0.5 for _ in stains])
        energy = signal**2 * on
        apart = np.einsum("iyx,jyx->ij", ~on, energy) / energy.sum(axis=(1, 2))
        if (apart + np.eye(n)).min() > 0.1 and (
            energy.sum((1, 2)) > 0.3 * (signal**2).sum((1, 2))
        ).all():
            return stains * on / np.percentile(stains, 99.9, (1, 2), keepdims=True)


def random_mixing(n_channels, n_sources, rng):
    """Random spectra, each brightest in a channel of its own."""
    mixing = rng.uniform(0, 0.6, (n_channels, n_sources))
    mixing[rng.permutation(n_channels)[:n_sources], range(n_sources)] = 1
    return mixing / mixing.sum(axis=0)


def stain_cases(half):
    fields = stain_fields()
    grid = itertools.product(fields, [(2, 2), (2, 4), (3, 3), (3, 8)], [100, 1000], [False, True])
    for index, (field, (n_sources, n_channels), photons, dim) in enumerate(grid):
        seed = 2 * index + 2001 * half
        rng = np.random.default_rng(seed)
        stains = photons * switched_off(fields[field][rng.permutation(3)[:n_sources]], rng)
        stains[0] /= 10 if dim else 1
        mixing = random_mixing(n_channels, n_sources, rng)
        data = detect(np.tensordot(mixing, stains, 1), rng).astype(np.float32)
        family = f"Stains, {photons} photons" + (", one dim" if dim else "")
        name = f"{field} {n_sources} in {n_channels}, seed {seed}"
        yield Case(family, name, Image(data, "CYX"), mixing, data)


def dce_cases(half):
    for index, (n_frames, noise) in enumerate(itertools.product([24, 120], [8, 25, 60])):
        seed = 2 * index + 2001 * half
        truth = dce_series(128, n_frames, noise, seed)
        data = truth.image.data[:, :, 0].T
        enhancement = data - data[truth.mixing.sum(axis=1) == 0].mean(axis=0)
        name = f"{n_frames} frames, noise {noise}, seed {seed}"
        yield Case("Simulated DCE", name, truth.image, truth.mixing, enhancement)


def cases(half):
    return itertools.chain(ecoli_cases(half), stain_cases(half), dce_cases(half))
