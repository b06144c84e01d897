"""The look that all figures share, set on each artist so that no global style is touched."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypedDict, Unpack

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.typing import LineStyleType
from numpy.typing import ArrayLike

from kurves.baselines.run import Run
from kurves.errors import InputError
from kurves.messages import catalogue, visible
from kurves.messages.names import short_names
from kurves.plots import canvas, fonts


class Style(TypedDict, total=False):
    """The keywords of a Matplotlib line that the figures use."""

    color: str
    linestyle: LineStyleType
    linewidth: float
    alpha: float
    zorder: float
    marker: str
    markersize: float
    markerfacecolor: str
    markeredgecolor: str


# Okabe and Ito's palette, which stays distinct under each kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8A7B00")
DASHES: tuple[LineStyleType, ...] = ("-", "--", "-.", ":")
INK, GREY = "#1f2933", "#7b8794"
GUIDE: Style = {"color": GREY, "linewidth": 1.1, "linestyle": "--", "zorder": 1.5}
SIZE = 10
_NAME_WIDTH = 22

_A_CHINESE_CHARACTER = "曲"
_viewer_has_fonts = ContextVar("viewer_has_fonts", default=False)


@contextmanager
def for_a_viewer() -> Iterator[None]:
    """Text in an SVG is drawn by whoever opens it, so this machine's fonts do not limit it."""
    token = _viewer_has_fonts.set(True)
    try:
        yield
    finally:
        _viewer_has_fonts.reset(token)


def series(place: int) -> Style:
    rounds, colour = divmod(place, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[rounds % len(DASHES)]}


class Panel:
    """One Axes being drawn on, with its words and its legend."""

    def __init__(self, run: Run, ax: Axes | None) -> None:
        if not isinstance(ax, Axes | None):
            raise InputError(f"Expected Matplotlib Axes to draw on, but got {type(ax).__name__}.")
        self._made_figure = ax is None
        self.ax = canvas.new_axes()[0] if ax is None else ax
        self._is_ours = isinstance(self.ax, canvas.ReportAxes)
        # On the user's Axes, text keeps the colour that suits the user's style.
        self.ink = INK if self._is_ours else matplotlib.rcParams["text.color"]
        self._any_text = _viewer_has_fonts.get()
        readable = run.lang == "en" or self._any_text or fonts.family_for(_A_CHINESE_CHARACTER)
        self.say = catalogue(run.lang if readable else "en")
        self._models = [model.name for model in run.models]
        self._entries: list[tuple[Artist, str]] = []

    def names(self, texts: Sequence[str], width: int = _NAME_WIDTH) -> dict[str, str]:
        """Users' text, cut to fit."""
        drawn = [
            visible(text) if self._any_text else fonts.drawable(visible(text)) for text in texts
        ]
        return dict(zip(texts, short_names(drawn, width), strict=True))

    def model(self, name: str, width: int = _NAME_WIDTH) -> str:
        return self.names(self._models, width)[name]

    def line(
        self, x: ArrayLike, y: ArrayLike, label: str | None = None, **style: Unpack[Style]
    ) -> None:
        style.setdefault("linewidth", 1.9)
        [line] = self.ax.plot(x, y, **style)
        if label is not None:
            self.entry(line, label)

    def entry(self, handle: Artist, label: str) -> None:
        self._entries.append((handle, label))

    def key(self, label: str, **style: Unpack[Style]) -> None:
        """A legend entry that has no line of its own."""
        style.setdefault("color", self.ink)
        self.entry(Line2D([], [], **style), label)

    def unit_square(self) -> None:
        ticks = [0, 0.2, 0.4, 0.6, 0.8, 1]
        self.ax.set(xlim=(0, 1), ylim=(0, 1), xticks=ticks, yticks=ticks)
        for line in self.ax.lines:  # A curve along the edge would be cut in half.
            line.set_clip_on(False)

    def bars(self, names: Sequence[str]) -> None:
        """Name the rows of a horizontal chart, the first at the top."""
        self.ax.set_ylim(len(names) - 0.4, -0.6)
        self.ax.set_yticks(range(len(names)), self.names(names).values())
        for label in self.ax.get_yticklabels():
            self._style(label)

    def _style(self, text: Text, size: float = SIZE) -> None:
        text.set(
            fontsize=size,
            color=self.ink,
            parse_math=False,
            usetex=False,
            fontfamily=fonts.families_for(text.get_text()),
        )

    def _add_legend(self, columns: int) -> None:
        """Below our own Axes. On the user's it goes inside, as a neighbour in a grid would hide it."""
        handles, blanks = [handle for handle, _ in self._entries], ["-"] * len(self._entries)
        size = SIZE if self._is_ours else SIZE - 2
        if self._is_ours:
            legend = self.ax.legend(
                handles,
                blanks,
                ncols=columns,
                loc="upper left",
                bbox_to_anchor=(-0.1, -0.17),
                frameon=False,
                fontsize=size,
                borderaxespad=0.2,
                columnspacing=1.2,
                labelspacing=0.4,
            )
        else:
            legend = self.ax.legend(
                handles, blanks, ncols=min(columns, 2), loc="best", fontsize=size, labelspacing=0.3
            )
        for text, (_, label) in zip(legend.get_texts(), self._entries, strict=True):
            text.set_text(label)  # Set afterwards: a label that starts with _ would be hidden.
            self._style(text, size)

    def finish(
        self,
        title: str,
        x: str,
        y: str | None,
        *,
        columns: int = 1,
        height: float = canvas.PANEL_HEIGHT,
    ) -> Axes:
        """Without a `y` label, the rows are named and get a wide margin."""
        ax = self.ax
        self._style(ax.set_title(title, y=1.02), SIZE + 2)
        self._style(ax.set_xlabel(x))
        self._style(ax.set_ylabel(y or ""))
        ax.tick_params(labelsize=SIZE, labelcolor=self.ink, length=0, pad=5)
        ax.grid(axis="both" if y else "x", color=GREY, alpha=0.2, linewidth=0.8)
        ax.set_axisbelow(True)
        for spine in ax.spines.values():
            spine.set(color="#cbd2d9", zorder=1)
        if self._entries:
            self._add_legend(columns)
        if self._made_figure:
            assert isinstance(ax.figure, Figure)
            left = canvas.LEFT_MARGIN if y else canvas.LEFT_MARGIN_FOR_NAMES
            canvas.lay_out(ax.figure, height, math.ceil(len(self._entries) / columns), left)
        return ax
