"""The choices within the hierarchical model."""

from dataclasses import dataclass, replace
from typing import Self

from napari_demix.errors import require_choice, require_count


@dataclass(frozen=True)
class Model:
    """The defaults depart from the published method where that gives wrong answers.

    Attributes
    ----------
    n_states
        Gaussians in each population map: 2 for background and network, 3 to add a negative one.
    e_step
        ``"exact"``; ``"subspace"``, which allows one active component per voxel; or
        ``"stochastic"``, which fixes the states that the poster's rule F decides.
    max_iterations, tolerance
        The EM has converged when the log-likelihood per scan, voxel and component changes by less.
    kept_per_component
        The principal components that each scan keeps, as a multiple of the number of networks.
    centre_frames
        Whether each frame's mean over voxels is removed.
    align_with_covariates
        Whether scans are also fitted toward the covariate effects that are then tested.
    oblique
        Whether a last step lets overlapping networks have correlated maps.
    data_units
        Whether maps are in the units of the data, or have a mean square of one in every scan.
    variance
        Of effects: ``"voxel"``, or the ``"poster"``'s, which is pooled over voxels.
    """

    n_states: int = 2
    e_step: str = "exact"
    max_iterations: int = 500
    tolerance: float = 1e-5
    kept_per_component: int = 3
    centre_frames: bool = False
    align_with_covariates: bool = False
    oblique: bool = True
    data_units: bool = True
    variance: str = "voxel"

    def __post_init__(self) -> None:
        require_choice("e_step", self.e_step, ("exact", "subspace", "stochastic"))
        # Rule F is defined for two states.
        require_choice("n_states", self.n_states, (2,) if self.e_step == "stochastic" else (2, 3))
        require_choice("variance", self.variance, ("voxel", "poster"))
        require_count("max_iterations", self.max_iterations)
        require_count("kept_per_component", self.kept_per_component)

    def as_published(self) -> Self:
        """The same model without any of the remedies."""
        return replace(
            self,
            kept_per_component=1,
            centre_frames=True,
            align_with_covariates=True,
            oblique=False,
            data_units=False,
            variance="poster",
        )
