"""The sample fMRI study: resting-state networks in the MNI152 template that nilearn ships."""

from functools import cache

import numpy as np

from napari_demix.io import read_image
from napari_demix.io.template import template_path
from napari_demix.simulate.fmri import SimulatedStudy

# Each network's nodes in the right hemisphere, as MNI x, y, z and radius in mm.
_NETWORKS = {
    "default mode": [(2, -54, 28, 17), (2, 52, 6, 16), (48, -62, 32, 16), (60, -14, -16, 10)],
    "visual": [(10, -84, 4, 20), (26, -88, 12, 14)],
    "sensorimotor": [(40, -22, 54, 16), (4, -16, 58, 13), (56, -8, 32, 11)],
    "auditory": [(56, -20, 6, 17)],
    "executive": [(42, 32, 28, 15), (34, 12, 54, 9), (40, -46, 48, 11)],
}
_LEFT_ANGULAR_GYRUS = (-48, -62, 32)
_STEP = 4


@cache
def sample_study(seed: int = 0) -> SimulatedStudy:
    """Ten controls, and ten patients with a weak left angular gyrus in the default mode network."""
    template = read_image(template_path())
    assert template.affine is not None
    fine = np.ascontiguousarray(template.data[:196, :232, :188], np.float32)
    blocks = [size for side in fine.shape for size in (side // _STEP, _STEP)]
    t1 = fine.reshape(blocks).mean(axis=(1, 3, 5))
    brain = (fine > 0).reshape(blocks).mean(axis=(1, 3, 5)) > 0.7
    t1 /= np.percentile(t1[brain], 99)
    affine = template.affine @ np.diag([_STEP, _STEP, _STEP, 1.0])
    affine[:3, 3] += (_STEP - 1) / 2
    world = np.moveaxis(np.indices(t1.shape), 0, -1) * _STEP + affine[:3, 3]

    grey = brain * np.clip((0.95 - t1) / 0.12, 0, 1)
    mirrored = np.concatenate([np.abs(world[..., :1]), world[..., 1:]], axis=-1)
    networks = np.zeros((len(_NETWORKS), *t1.shape))
    for network, nodes in zip(networks, _NETWORKS.values(), strict=True):
        for *centre, radius in nodes:
            distance = np.linalg.norm(mirrored - centre, axis=-1)
            np.maximum(network, 1.2 * grey * np.exp(-((distance / radius) ** 3)), out=network)
    effect = np.zeros_like(networks)
    effect[0] = -0.6 * (np.linalg.norm(world - _LEFT_ANGULAR_GYRUS, axis=-1) < 14) * (grey > 0.5)
    # In a T2*-weighted scan, fluid is bright and white matter is dark.
    anatomy = brain * 9000 * np.clip(1.45 - t1, 0.3, 0.95)
    return SimulatedStudy(
        networks, anatomy, affine, effect, amplitude_spread=0.1, n_artefacts=2, seed=seed
    )
