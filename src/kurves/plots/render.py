"""Figures as the bytes of a PNG or the text of an SVG."""

import io
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure

from kurves.plots.panel import for_a_viewer

# Matplotlib reads these from global state while it draws, so one figure is drawn at a time.
_LOCK = threading.Lock()
_DPI = 300  # What journals ask for.


@contextmanager
def _default_style(salt: str = "") -> Iterator[None]:
    """Whatever style or matplotlibrc the user has, the report's files look the same."""
    ours = {"svg.fonttype": "none", "svg.hashsalt": salt}
    with _LOCK, matplotlib.style.context(["default", ours]):
        yield


def svg(draw: Callable[[], Figure], name: str) -> tuple[str, Figure]:
    """`name` keeps the ids of several SVGs on one page apart."""
    out = io.StringIO()
    with _default_style(name), for_a_viewer(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = draw()
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(out, format="svg", metadata=no_metadata)
    return out.getvalue(), figure


def png(draw: Callable[[], Figure]) -> bytes:
    out = io.BytesIO()
    with _default_style():
        draw().savefig(out, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
    return out.getvalue()
