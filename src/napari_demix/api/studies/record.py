"""What was asked of a run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Record:
    """With a study's ``method``, ``model`` and ``design``, enough to state what was run.

    Attributes
    ----------
    n_components, mask
        The number that was asked for, and the mask's name. None where they were automatic.
    covariates
        The file of covariates, if there was one.
    smoothing, high_pass, low_pass, frame_time, max_motion
        As in ``Preparation``.
    confounds, confound_columns
        ``"fmriprep"``, ``"given"`` or None, and the columns that were regressed out.
    drift_degrees
        For each scan, the degree of the polynomial that was removed.
    """

    package_version: str
    seed: int
    n_components: int | None
    mask: str | None
    covariates: str | None
    grouping: str | None
    smoothing: float | None
    high_pass: float | None
    low_pass: float | None
    frame_time: float | None
    max_motion: float | None
    confounds: str | None
    confound_columns: tuple[str, ...]
    drift_degrees: tuple[int, ...]
