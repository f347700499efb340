"""Dynamic series: when the contrast agent arrives, and the shape of each source's curve."""

import numpy as np


def baseline_length(curve: np.ndarray) -> int:
    """The number of frames before a mean signal starts to rise, or 0 if it never does.

    >>> baseline_length(np.array([10, 10.1, 9.9, 10, 14, 16, 17, 17.2, 17.1, 17]))
    4
    """
    rise = curve.max() - curve[0]
    jitter = np.median(np.abs(np.diff(curve, 2))) / 1.65 if len(curve) > 4 else 0.0
    if rise <= max(5 * jitter, 0.5 * (curve[0] - curve.min())):
        return 0
    # Go back from the last frame before the peak that is still near the starting level.
    climbing = curve[: curve.argmax()] > curve[0] + 0.25 * rise
    length = int(np.flatnonzero(~climbing)[-1]) + 1
    while length > 1:
        earlier = curve[: length - 1]
        spread = 1.5 * np.median(np.abs(earlier - np.median(earlier)))
        noise = min(jitter, 0.02 * rise) if len(earlier) < 4 else min(jitter, spread)
        if curve[length - 1] <= np.median(earlier) + 3 * noise:
            break
        length -= 1
    return length


def purest(amounts: np.ndarray, source: int) -> np.ndarray:
    """Which of (sources, pixels) show one source best: strong in it, and poor in the others."""
    own = amounts[source]
    strong = own >= 0.5 * np.nanpercentile(own[own >= 0.1 * np.nanmax(own)], 95)
    share = own / np.maximum(amounts.sum(axis=0), 1e-30)
    return strong & (share >= 0.9 * np.percentile(share[strong], 90))


def describe_curve(times: np.ndarray, curve: np.ndarray, baseline: int) -> dict[str, float]:
    """The peak, the time to it from the last baseline frame, and the mean slopes around it."""
    start, peak = max(baseline - 1, 0), int(curve.argmax())
    rising, falling = times[peak] - times[start], times[-1] - times[peak]
    return {
        "peak": curve[peak],
        "time_to_peak": rising,
        "wash_in": (curve[peak] - curve[start]) / rising if rising > 0 else np.nan,
        "wash_out": (curve[peak] - curve[-1]) / falling if falling > 0 else 0.0,
    }
