"""report.html: one file that needs no network."""

import functools
import re
from typing import NamedTuple

import jinja2
from markupsafe import Markup, escape

import kurves
from kurves import plots
from kurves.baselines.run import Plottable, Run
from kurves.messages import catalogue, visible
from kurves.messages.names import short_names
from kurves.metrics.gains import deciles
from kurves.metrics.ranking import Area
from kurves.plots import render
from kurves.plots.curves import MOST_BANDS
from kurves.problem import MOST_LISTED_CLASSES
from kurves.report import classes, number_formats, page_data
from kurves.report.grouping import describe_grouping
from kurves.report.methods import methods_paragraph
from kurves.report.notes import Notes
from kurves.report.verdict import Verdict

_LONGEST_TEXT = 2000
_FILTERS = [
    "fixed",
    "signed",
    "share",
    "of_rate",
    "count",
    "threshold",
    "interval",
    "spread",
    "p_value",
]


class _Drawn(NamedTuple):
    svg: Markup
    title: str
    box: list[float]  # The Axes' left, bottom, width and height, in percent of the figure.


def _shown(value: object) -> object:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return visible(value[:_LONGEST_TEXT])


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
    )
    environment.filters |= {name: getattr(number_formats, name) for name in _FILTERS}
    return environment


def _shorten_paths(svg: str) -> str:
    """A tenth of a point is finer than a screen or a printer shows."""
    return re.sub(r' d="M[^"]*"', lambda path: re.sub(r"(\.\d)\d+|\n", r"\1", path.group()), svg)


def _draw(run: Run, name: str, **options: object) -> _Drawn:
    plot = getattr(plots, f"plot_{name}")
    svg, figure = render.svg(lambda: plot(Plottable(run), **options).figure, f"{name}{options}")
    svg = re.sub(r'<g id="[^"]*"', "<g", _shorten_paths(svg[svg.index("<svg") :]))
    [ax] = figure.axes
    box = [100 * share for share in ax.get_position().bounds]
    return _Drawn(svg=Markup(svg), title=ax.get_title(), box=box)


def to_html(run: Run) -> str:
    is_binary = run.positive is not None
    template = _templates().get_template("page.html")
    return template.render(
        result=run,
        evidence=run.evidence,
        is_binary=is_binary,
        verdict=Verdict(run),
        story=Notes(run),
        grouping=describe_grouping(run),
        say=catalogue(run.lang),
        draw=functools.partial(_draw, run),
        data=page_data,
        methods=methods_paragraph(run),
        by_class=classes,
        MOST_LISTED_CLASSES=MOST_LISTED_CLASSES,
        deciles=deciles,
        short_names=short_names,
        AREAS=list(Area),
        MOST_BANDS=MOST_BANDS,
        version=kurves.__version__,
    )


def to_frame(run: Run) -> str:
    """The page inside a frame, which keeps a notebook's styles out and the page's in."""
    return (
        f'<iframe sandbox="allow-scripts allow-downloads" title="kurves report" '
        f'srcdoc="{escape(to_html(run))}" '
        'style="width:100%;height:820px;border:1px solid #cbd2d9;resize:vertical"></iframe>'
    )
