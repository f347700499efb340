"""What all figures share. They do without pyplot, so they can be drawn on any thread."""

import base64
import io

from matplotlib.figure import Figure


def plain(text: str, longest: int = 1000) -> str:
    """Users' text, cut to a length, in which matplotlib is to see no formula."""
    text = text if len(text) <= longest else f"{text[: longest - 1]}…"
    return text.replace("$", r"\$")


def embedded(figure: Figure) -> str:
    """A figure as the address of an image that needs no file."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
