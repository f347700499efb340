"""The poster's two approximate E-steps, as restrictions of the exact state probabilities.

Each takes log πⱼN(ŝ₀; μⱼ, ·) as (components, states, voxels), with the background first, and
returns the states' probabilities and the log of the probability that they sum over.
"""

import numpy as np

_UNCERTAINTY = 0.5  # ε of rule F


def exact(log_joint: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, float]:
    peak = log_joint.max(axis=1, keepdims=True)
    states = np.exp(log_joint - peak)
    evidence = states.sum(axis=1, keepdims=True)
    return states / evidence, float((peak + np.log(evidence)).sum())


def subspace(log_joint: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Only the 1 + q(m − 1) joint states in which at most one component is active."""
    n_components, _, n_voxels = log_joint.shape
    odds = (log_joint[:, 1:] - log_joint[:, :1]).reshape(-1, n_voxels)
    joint, log_evidence = exact(np.vstack([np.zeros(n_voxels), odds])[None], scores)
    active = joint[0, 1:].reshape(n_components, -1, n_voxels)
    background = np.maximum(1 - active.sum(axis=1, keepdims=True), 0)
    return np.concatenate([background, active], axis=1), log_evidence + log_joint[:, 0].sum()


def stochastic(log_joint: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Only the states that rule F leaves open, given each state's z score of ŝ₀."""
    z1, z2 = scores[:, 0], scores[:, 1]
    background = (z2 < 0) & (z1 <= (1 - _UNCERTAINTY) * -z2)
    network = (z1 > 0) & (z1 >= (1 + _UNCERTAINTY) * -z2)
    return exact(np.where(np.stack([network, background], axis=1), -np.inf, log_joint), scores)


E_STEPS = {"exact": exact, "subspace": subspace, "stochastic": stochastic}
