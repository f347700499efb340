"""All that is slow to work out and does not change while a study is looked at."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from napari_demix.api.studies.study import Study
from napari_demix.api.studies.viewing.colours import NETWORK, Colours
from napari_demix.api.studies.viewing.pictures import Overlay, picture
from napari_demix.api.studies.viewing.space import Grid, Underlay
from napari_demix.progress import Progress

_THUMBNAIL = 168
_SEGMENT = 64


@dataclass(frozen=True, eq=False)
class Overview:
    grid: Grid
    mean_image: Underlay
    box: np.ndarray
    """(2, 3) world corners around the mask."""
    limits: list[float]
    """Where the colours of each population map end. A few hot voxels do not dim the rest."""
    thumbnails: list[np.ndarray]
    peaks: list[tuple[int, ...]]
    """The voxel around which each population map is strongest."""
    stability: np.ndarray
    amplitudes: np.ndarray
    frequencies: np.ndarray
    spectra: np.ndarray
    """(scans, frequencies, components) power densities, NaN above a scan's highest frequency."""
    in_seconds: bool
    """Whether every scan has a frame time. If not, time is counted in frames."""
    correlations: np.ndarray
    """(components, components), averaged over scans as Fisher z. The diagonal is NaN."""

    @property
    def time_units(self) -> tuple[str, str]:
        return ("seconds", "Hz") if self.in_seconds else ("frames", "cycles per frame")

    def overlay(self, values: np.ndarray, colours: Colours, limit: float) -> Overlay:
        return Overlay(self.grid.square(values), self.grid.affine, colours, limit)


def given_name(study: Study, component: int) -> str:
    return study.labels.get(component, ("", False))[0]


def caption(study: Study, component: int) -> str:
    return f"{component + 1} {given_name(study, component)}".strip()


def title(study: Study, component: int) -> str:
    name = given_name(study, component)
    return f"component {component + 1}" + f" ({name})" * bool(name)


def as_volume(study: Study, values: np.ndarray) -> np.ndarray:
    """A value for each voxel of the mask as (x, y, z), NaN outside it."""
    volume = np.full(study.mask.T.shape, np.nan, np.float32)
    volume[study.mask.T] = values
    return volume.T


def network_of(study: Study, component: int) -> np.ndarray:
    return as_volume(study, study.decomposition.population[component])


def _peak(study: Study, component: int) -> tuple[int, ...]:
    network = np.nan_to_num(network_of(study, component).T)
    strength = np.where(study.mask.T, gaussian_filter(network, 1, radius=1), -np.inf)
    return tuple(map(int, np.unravel_index(strength.argmax(), strength.shape)[::-1]))


def survey(study: Study, progress: Progress) -> Overview:
    progress("Drawing the components", 0)
    grid = Grid(study.mask.shape, study.affine)
    mean_image = Underlay.of("mean image", study.mean_image, grid)
    inside = np.argwhere(grid.square(study.mask) > 0)
    steps, origin = np.diag(grid.affine)[:3], grid.affine[:3, 3]
    box = np.array([inside.min(axis=0) - 1.5, inside.max(axis=0) + 1.5]) * steps + origin
    limits = [_limit(np.abs(one)) for one in study.decomposition.population]
    thumbnails = []
    for component in range(study.n_components):
        progress("Drawing the components", component / study.n_components)
        network = grid.square(network_of(study, component))
        overlay = Overlay(network, grid.affine, NETWORK, limits[component])
        thumbnails.append(_thumbnail(mean_image, overlay, box))
    in_seconds = all(study.frame_times)
    fisher = np.arctanh(study.connectivity.clip(-0.999999, 0.999999)).mean(axis=0)
    np.fill_diagonal(fisher, np.nan)
    return Overview(
        grid,
        mean_image,
        box,
        limits,
        thumbnails,
        [_peak(study, component) for component in range(study.n_components)],
        study.measure_stability(progress),
        study.amplitudes,
        *_spectra(study, in_seconds),
        in_seconds,
        np.tanh(fisher),
    )


def _limit(sizes: np.ndarray) -> float:
    """A round number, so that the colour bar has ticks."""
    top = max(np.percentile(sizes, 99.5), sizes.max() / 2) or 1.0
    steps = 10 ** np.floor(np.log10(top)) * np.array([1, 1.5, 2, 3, 5, 7, 10])
    return float(steps[np.searchsorted(steps[:-1], top)])


def _thumbnail(underlay: Underlay, network: Overlay, box: np.ndarray) -> np.ndarray:
    """The slice that holds most of the network: axial, unless the scans are a slab another way."""
    spans = np.ptp(box, axis=0)
    axis = int(spans.argmin()) if spans.min() < 0.5 * spans[2] else 2
    others = tuple(one for one in range(3) if one != axis)
    index = (np.fmax(network.values, 0) ** 3).sum(axis=others).argmax()
    position = network.affine[axis, 3] + index * network.affine[axis, axis]
    return picture(underlay, [network], box, axis, position, _THUMBNAIL)


def _spectra(study: Study, in_seconds: bool) -> tuple[np.ndarray, np.ndarray]:
    """By Welch's method, with censored frames at the mean."""
    from scipy.signal import welch

    steps = [step if in_seconds and step else 1.0 for step in study.frame_times]
    frequencies = np.linspace(0, 0.5 / min(steps), _SEGMENT + 1)
    spectra = []
    for k, step in enumerate(steps):
        courses = np.nan_to_num(study.time_courses(k))
        own, power = welch(
            courses, 1 / step, nperseg=min(_SEGMENT, len(courses)), nfft=2 * _SEGMENT, axis=0
        )
        within = np.where(frequencies <= own[-1] * (1 + 1e-9), 1, np.nan)
        spectra.append([np.interp(frequencies, own, one) * within for one in power.T])
    return frequencies, np.transpose(spectra, (0, 2, 1))
