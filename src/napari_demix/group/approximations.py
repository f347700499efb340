"""The poster's two approximate E-steps, as restrictions of the exact state probabilities.

Each takes log πⱼN(ŝ₀; μⱼ, ·) as (components, states, voxels), with the background first, and
returns the states' probabilities and the log of the probability that they sum over.
"""

import numpy as np

_UNCERTAINTY = 0.5  # ε of rule F


def exact(log_joint: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, float]:
    peak = log_joint.max(axis=1, keepdims=True)
    states = log_joint - peak
    np.exp(states, out=states)
    evidence = states.sum(axis=1, keepdims=True)
    states /= evidence
    return states, float((peak + np.log(evidence)).sum(axis=-1).sum(dtype=float))


def subspace(log_joint: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Only the 1 + q(m − 1) joint states in which at most one component is active."""
    n_components, _, n_voxels = log_joint.shape
    odds = (log_joint[:, 1:] - log_joint[:, :1]).reshape(-1, n_voxels)
    joint, log_evidence = exact(np.vstack([np.zeros_like(odds[0]), odds])[None], scores)
    active = joint[0, 1:].reshape(n_components, -1, n_voxels)
    background = np.maximum(1 - active.sum(axis=1, keepdims=True), 0)
    log_evidence += log_joint[:, 0].sum(dtype=float)
    return np.concatenate([background, active], axis=1), log_evidence


def stochastic(log_joint: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Only the states that rule F leaves open, given each state's z score of ŝ₀."""
    z1, z2 = scores[:, 0], scores[:, 1]
    background = (z2 < 0) & (z1 <= (1 - _UNCERTAINTY) * -z2)
    network = (z1 > 0) & (z1 >= (1 + _UNCERTAINTY) * -z2)
    return exact(np.where(np.stack([network, background], axis=1), -np.inf, log_joint), scores)


E_STEPS = {"exact": exact, "subspace": subspace, "stochastic": stochastic}
