"""The colours that layers, plots and figures share."""

Colours = dict[float, tuple[float, float, float, float]]
"""RGBA along a scale whose middle is zero."""

NETWORK: Colours = {
    0: (0.8, 0.5, 1, 1),
    0.4: (0.5, 0.2, 0.8, 0),
    0.6: (0, 0.5, 0.2, 0),
    0.75: (0, 0.7, 0.25, 0.75),
    1: (0.5, 1, 0.5, 1),
}
SIGNED: Colours = {
    0: (0.4, 1, 1, 1),
    0.3: (0, 0.25, 1, 1),
    0.5: (0.15, 0.15, 0.15, 1),
    0.7: (1, 0.1, 0, 1),
    1: (1, 1, 0.2, 1),
}
DIVERGING = ("#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b")
"""For matrices."""
SERIES = ("#3d9be9", "#e8833a", "#2fb380", "#d46bb0", "#b8a414", "#8f7be8", "#e5484d", "#8a8a8a")
"""For groups in plots, readable on dark and on light."""
