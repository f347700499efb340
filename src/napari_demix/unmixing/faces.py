"""Fit the faces of the cone to the cloud, and let noise cross them.

Source i is absent on face i. With y = W(z − apex) and t = yᵢ/σᵢ, the density of yᵢ is

    π φ(t)/σ + (1 − π) exp(σ²/2μ² − y/μ) Φ(t − σ/μ)/μ,

a spike for points that lack the source and an exponential slab for those that have it, both
blurred by noise. Without noise and spike, its maximum is the paper's: the tightest cone that holds
the data, with the sources normalised as in Remark 2.
"""

from dataclasses import dataclass

import numpy as np

from napari_demix.unmixing.cloud import Cloud

_ITERATIONS = 20
_OUTLIER = 6.0  # σ outside a face, beyond which a point pulls no harder
_SPECTRAL_DRIFT = 0.003  # the most that a spectrum may vary from place to place, in radians
_FULL_SUPPORT = 0.1  # the spike at which a face counts as seen
_LONGEST_STEP = 0.15
_BASE_WEIGHT = 0.04


@dataclass(frozen=True)
class Cone:
    """In the cloud's subspace. The last four are (sources, points)."""

    demixing: np.ndarray
    apex: np.ndarray
    log_likelihood: float
    amounts: np.ndarray
    sigmas: np.ndarray
    absent: np.ndarray
    """The probability that a point lies on a source's face."""
    narrowing: np.ndarray
    """Each σ² over what the measured noise would make it."""


class _Widths:
    """σ² of each face at each point: read noise, shot noise and spectral drift, each with a factor.

    The factors follow what the spike shows, but never exceed the measured noise. A face that was
    free to widen would sink into the data.
    """

    def __init__(self, cloud: Cloud, caution: float) -> None:
        self._cloud = cloud
        self._factors = np.full((3, len(cloud.points), 1), caution**2, np.float32)

    def variance(self, demixing: np.ndarray, apex: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        cloud, subspace = self._cloud, self._cloud.subspace
        edges, rows = np.linalg.inv(demixing), demixing @ subspace.projector
        others = 1 - np.eye(len(edges))
        gains = cloud.noise.gain[:, None] * np.maximum(subspace.basis @ edges, 0)
        self._read = rows @ cloud.noise.covariance(subspace.centre + subspace.basis @ apex) @ rows.T
        self._shot = (rows[:, None] * rows) @ gains * others[:, None]
        drift = np.outer((demixing**2).mean(axis=1), (edges**2).sum(axis=0)) * others
        self._amounts = amounts
        self._parts = [
            np.diag(self._read)[:, None].astype(np.float32) / cloud.counts,
            np.einsum("iik->ik", self._shot).astype(np.float32) @ amounts / cloud.counts,
            (_SPECTRAL_DRIFT**2 * drift).astype(np.float32) @ (amounts * amounts),
        ]
        self.measured = sum(self._parts) + 1e-12
        read, shot, drift = map(np.multiply, self._factors, self._parts)
        return read + shot + drift

    def shared_noise(self, weights: np.ndarray) -> np.ndarray:
        """[i, j]: the weighted sum over points of the noise covariance of yᵢ and yⱼ."""
        weights = weights / self._cloud.counts
        read = self._read * weights.sum(axis=1, keepdims=True)
        shot = np.einsum("ijk,ik->ij", self._shot, weights @ self._amounts.T)
        return self._factors[0] * read + self._factors[1] * shot

    def update(self, precisions: np.ndarray, squares: np.ndarray) -> None:
        for factor, part in zip(self._factors, self._parts, strict=True):
            weights = precisions * part
            ratio = ((weights * squares).sum(axis=1) + 1e-9) / (weights.sum(axis=1) + 1e-9)
            factor[:, 0] = np.minimum(factor[:, 0] * ratio**1.5, 1)


def fit_faces(
    cloud: Cloud,
    edges: np.ndarray,
    apex: np.ndarray,
    n_known: int,
    move_apex: bool,
    caution: float,
    rival: float = -np.inf,
) -> Cone:
    """Refine a cone by damped Newton steps. The first ``n_known`` edges stay as they are.

    The faces' widths start at ``caution`` times the measured noise. The fit gives up once it is
    clearly not going to reach the log-likelihood ``rival``.
    """
    n = len(edges)
    demixing, widths = np.linalg.inv(edges), _Widths(cloud, caution)
    others = 1 - np.eye(n, dtype=np.float32)
    in_level = (cloud.levels[:, None] == np.arange(cloud.levels.max() + 1)).astype(np.float32)
    spike = np.full((n, in_level.shape[1]), 0.3, np.float32)
    slab = np.full((n, len(cloud.counts)), 0.7, np.float32)
    movable = np.append(np.arange(n) >= n_known, move_apex) & ~np.eye(n, n + 1, dtype=bool)
    step, reach = np.zeros((n, n + 1)), np.full((n, 1), _LONGEST_STEP)
    level = -np.inf
    for iteration in range(_ITERATIONS):
        exact = demixing @ (cloud.points - apex[:, None])
        scale = np.sqrt(exact**2 @ cloud.weights)[:, None]
        demixing, y = demixing / scale, (exact / scale).astype(np.float32)
        amounts = np.maximum(y, 0)
        # Blur the faces at first, so that they find their spikes from afar.
        blur = (0.02 * 0.6**iteration) ** 2 * (0.1 + others @ (amounts * amounts) / n)
        variance = widths.variance(demixing, apex, amounts) + blur + 1e-12
        sigma = np.sqrt(variance)
        mean = ((slab * amounts) @ cloud.weights + 1e-9) / (slab @ cloud.weights + 1e-9)
        # Points near the apex are many, but say nothing about a face's tilt.
        weights = (others @ np.maximum(y - 2 * sigma, 0) + _BASE_WEIGHT) * cloud.counts
        weights /= weights.mean(axis=1, keepdims=True)

        t = np.maximum(y / sigma, -_OUTLIER)
        u = np.minimum(sigma / np.maximum(mean, 1e-3)[:, None].astype(np.float32), 2)
        density, absent, rim = _spike_and_slab(t, u, spike @ in_level.T)
        slab = 1 - absent

        # The slab presses a face inward. One that has not found a spike by half-time should
        # only touch the data.
        least = 1 if iteration < _ITERATIONS / 2 else 0.05
        support = (absent * weights).mean(axis=1, keepdims=True)
        pressure = np.clip(support / _FULL_SUPPORT, least, 1) * slab * u
        pull = (rim - absent * t) * weights / sigma
        design = np.vstack([y, np.ones_like(y[0])])
        gradient = ((pull - pressure * weights / sigma) @ design.T).astype(float)
        # Noise in the other sources is correlated with this one's, which would tilt the face.
        gradient[:, :n] -= widths.shared_noise(pull * y / variance)
        stiffness = absent + rim * np.maximum(rim / np.maximum(slab, 1e-6) + t - u, 0)
        stiffness *= _OUTLIER / np.maximum(-y / sigma, _OUTLIER) / variance
        last, step = step, _newton_step(design, (stiffness + 1) * weights, gradient, movable)
        # A face that turns back has overshot, and next goes at most half as far as it came.
        turned = (last * gradient).sum(axis=1, keepdims=True) < 0
        came = np.abs(last).max(axis=1, keepdims=True)
        reach = np.where(turned, came / 2, np.minimum(2 * reach, _LONGEST_STEP))
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / reach, 1)

        beyond = np.clip(y / sigma + _OUTLIER, -1, 0)
        log_density = (np.log(density / sigma) + beyond).sum(axis=0) @ cloud.weights
        log_density += np.linalg.slogdet(demixing)[1]
        cone = Cone(demixing, apex, log_density, y, sigma, absent, variance / widths.measured)
        gain, level = cone.log_likelihood - level, cone.log_likelihood
        is_hopeless = iteration >= 5 and level + 15 * abs(gain) < rival
        is_settled = support.min() > _FULL_SUPPORT and np.abs(step).max() < 1e-4 and gain < 1e-3
        if is_hopeless or (iteration >= 7 and is_settled):
            break
        demixing = demixing + step[:, :n] @ demixing
        apex = apex - np.linalg.solve(demixing, step[:, n])
        spike = np.clip((absent * weights) @ in_level / (weights @ in_level + 1e-9), 0.003, 0.99)
        widths.update(absent * weights / variance, t * t)
    return cone


def _spike_and_slab(t: np.ndarray, u: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, ...]:
    """The density of t, with u = σ/μ; the spike's part of it; and the score of the slab's rim."""
    bell = np.exp(-0.5 * np.minimum(t * t, 120)) * 0.39894228
    near = bell * _mills_ratio(np.abs(t - u))
    tail = np.where(t < u, near, np.exp(np.maximum(u * (u / 2 - t), -40)) - near)
    density = share * bell + (1 - share) * u * tail
    return density, share * bell / density, (1 - share) * u * bell / density


def _mills_ratio(x: np.ndarray) -> np.ndarray:
    """Φ(−x)/φ(x) for x ≥ 0, to 0.3% (Börjesson and Sundberg 1979), and far quicker than erfc."""
    return 1 / (0.661 * x + 0.339 * np.sqrt(x * x + 5.51))


def _newton_step(
    design: np.ndarray, stiffness: np.ndarray, gradient: np.ndarray, movable: np.ndarray
) -> np.ndarray:
    """[i, j]: how much of source j, or of the constant, to add to source i."""
    step = np.zeros_like(gradient)
    for face, free in enumerate(movable):
        regressors = design[free]
        hessian = ((regressors * stiffness[face]) @ regressors.T).astype(float)
        hessian += 1e-6 * np.diag(np.diag(hessian))
        step[face, free] = 1.5 * np.linalg.solve(hessian, gradient[face, free])
    return step
