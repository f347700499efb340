"""A last step that lets networks overlap.

Orthonormal A_k makes a scan's maps uncorrelated. Where networks overlap, or a scan differs from
the population, each map then holds a little of the others, and an effect in one network shows in
all. The condition here is instead that, where network i is absent, map i does not follow any other
network. An effect inside a network does not enter that condition at all.
"""

import numpy as np

_CORE = 0.4  # of a network's typical height
_RIDGE = 0.02


def _cores(population: np.ndarray) -> np.ndarray:
    squares = population * population
    return squares > _CORE**2 * ((squares * squares).sum(axis=1) / squares.sum(axis=1))[:, None]


class Decoupler:
    """Finds each row t, with tᵢ = 1, for which Σ (t · u) sⱼ = 0 outside core i for all j ≠ i."""

    def __init__(self, population: np.ndarray) -> None:
        cores = _cores(population)
        self._instruments = (population * cores).astype(np.float32)
        self._cores = [np.flatnonzero(core) for core in cores]
        self._inside = [self._instruments[:, core] for core in self._cores]

    def __call__(self, maps: np.ndarray) -> np.ndarray:
        """The (components, components) matrix to apply to these maps."""
        whole = (self._instruments @ maps.T).astype(float)
        # Two components with the same core cannot be told apart, and are left as they are.
        ridge = np.diag(_RIDGE * np.abs(np.diag(whole)) + 1e-12)
        result = np.eye(len(maps))
        for i, (core, inside) in enumerate(zip(self._cores, self._inside, strict=True)):
            outside, others = whole - inside @ maps[:, core].T, np.arange(len(maps)) != i
            system = (outside + ridge)[np.ix_(others, others)]
            result[i, others] = -np.linalg.solve(system, outside[others, i])
        return result


def decoupled_population(population: np.ndarray) -> np.ndarray:
    """The population's own maps under that condition, which also sharpens their cores."""
    for _ in range(3):
        population = Decoupler(population)(population).astype(np.float32) @ population
    return population
