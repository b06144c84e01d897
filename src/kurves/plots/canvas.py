"""The figures that kurves makes itself: their layout, and their showing in a notebook."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# In inches.
PANEL_HEIGHT, LEFT_MARGIN, LEFT_MARGIN_FOR_NAMES = 3.2, 0.72, 1.95
_WIDTH, _RIGHT, _TOP, _BELOW, _LEGEND_ROW, _LEGEND_GAP = 4.7, 0.2, 0.4, 0.6, 0.215, 0.1
_NOTEBOOK_DPI = 100


class ReportFigure(Figure):
    """A notebook shows a plain Figure only once pyplot is in use, and never shows Axes."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=_NOTEBOOK_DPI, facecolor="white")
        return picture.getvalue()


class ReportAxes(Axes):
    """Axes with room below them for a legend."""

    def _repr_png_(self) -> bytes | None:
        return self.figure._repr_png_() if isinstance(self.figure, ReportFigure) else None


def new_axes(count: int = 1) -> list[Axes]:
    figure = ReportFigure(facecolor="white")
    figure.set_layout_engine("none")
    boxes = [(place / count, 0, 1 / count, 1) for place in range(count)]
    return [figure.add_axes(ReportAxes(figure, box, facecolor="white")) for box in boxes]


def lay_out(figure: Figure, height: float, legend_rows: int, left: float = LEFT_MARGIN) -> None:
    """Size a figure around its panels. Fixed margins draw several times faster than measured ones."""
    below = _BELOW + _LEGEND_ROW * legend_rows + (_LEGEND_GAP if legend_rows else 0)
    full_width, full_height = _WIDTH * len(figure.axes), below + height + _TOP
    figure.set_size_inches(full_width, full_height)
    width = _WIDTH - left - _RIGHT
    for place, ax in enumerate(figure.axes):
        corner = (place * _WIDTH + left) / full_width, below / full_height
        ax.set_position((*corner, width / full_width, height / full_height))
