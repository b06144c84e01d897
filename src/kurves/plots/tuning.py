"""Figures about the baseline's setting."""

from typing import Literal

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from kurves.arrays import Floats
from kurves.baselines.run import Plottable, Run, run_of
from kurves.baselines.tuning import Tuning
from kurves.errors import InputError, listing, option
from kurves.estimators.grid import Setting
from kurves.metrics.intervals import Estimate
from kurves.metrics.ranking import Area
from kurves.plots.curves import CURVE_NAMES, finish_curves, legend_label
from kurves.plots.panel import COLOURS, DASHES, GREY, Panel, Style, series

_MOST_COLUMNS, _MOST_TICKS = 15, 13
_MARKERS: dict[str, Style] = {
    "uniform": {"marker": "s", "markerfacecolor": "white"},
    "distance": {"marker": "o"},
    "smooth": {"marker": "D"},
}
_WINNER: Style = {"marker": "*", "markersize": 15, "linestyle": "none", "markeredgecolor": "white"}


def _tuning(run: Run) -> Tuning:
    if run.tuning is None:
        raise InputError("This figure is about a KNN baseline. Make one with kurves.baseline.")
    return run.tuning


def _spaced_ticks(ks: list[int]) -> list[int]:
    """Those far enough apart to be read on a logarithmic axis."""
    ticks, least_step = [ks[0]], (ks[-1] / ks[0]) ** (1 / _MOST_TICKS)
    for k in ks:
        if k / ticks[-1] > least_step:
            ticks.append(k)
    return ticks


def _tuning_scores(tuning: Tuning, metric: str) -> Floats:
    measured = {goal.key: tuning.sweep.means[:, goal] for goal in tuning.select.measured_with}
    if "accuracy" in measured:
        measured["error"] = 1 - measured["accuracy"]
    if metric not in measured:
        raise InputError(
            f"{option('metric', metric)} is not valid. Give one of {listing(measured)}. "
            "Accuracy, error and F1 are there if tuning went by accuracy or F1."
        )
    return measured[metric]


def plot_sweep(
    result: Plottable,
    ax: Axes | None = None,
    *,
    metric: Literal["ap", "auc", "accuracy", "error", "f1"] = "ap",
) -> Axes:
    """The tuning score against k, with a line for each other setting.

    Parameters
    ----------
    result
        A result of `kurves.baseline`.
    ax
        The Axes to draw on. Without them, a new figure is made.
    metric
        "ap" or "auc" or, if tuning went by accuracy or F1, also "accuracy", "error" or "f1".

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import kurves
    >>> X, y = load_iris(return_X_y=True)
    >>> result = kurves.baseline(X, y == 1)
    >>> kurves.plots.plot_sweep(result).figure.savefig("sweep.png")
    """
    tuning = _tuning(run_of(result))
    settings, scores = tuning.sweep.settings, _tuning_scores(tuning, metric)
    values, panel = dict(zip(settings, scores, strict=True)), Panel(run_of(result), ax)
    say = panel.say

    def distance(setting: Setting) -> str:
        return say("word.cosine") if setting.is_cosine else f"p={setting.p}"

    scalings = list(dict.fromkeys(setting.scaling for setting in settings))
    distances = list(dict.fromkeys(map(distance, settings)))
    for family in dict.fromkeys(setting._replace(k=0) for setting in settings):
        members = sorted(filter(family.differs_only_in_k, settings))
        style = _MARKERS[family.weights] | {"linewidth": 1.2, "markersize": 4}
        style["color"] = COLOURS[scalings.index(family.scaling)]
        style["linestyle"] = DASHES[distances.index(distance(family)) % len(DASHES)]
        panel.line(
            [member.k for member in members], [values[member] for member in members], **style
        )

    for scaling, colour in zip(scalings, COLOURS, strict=False):
        panel.key(say("figure.as_given" if scaling == "none" else f"word.{scaling}"), color=colour)
    for place, name in enumerate(distances):
        panel.key(name, linestyle=DASHES[place % len(DASHES)], linewidth=1.2)
    for weighting in dict.fromkeys(setting.weights for setting in settings):
        panel.key(say(f"word.{weighting}"), **_MARKERS[weighting] | {"linestyle": "none"})
    panel.line(
        [tuning.best.k],
        [values[tuning.best]],
        say("figure.winner"),
        **_WINNER | {"color": panel.ink},
    )
    panel.ax.set_xscale("log")
    ticks = _spaced_ticks(sorted({setting.k for setting in settings}))
    panel.ax.set_xticks(ticks, map(str, ticks))
    panel.ax.minorticks_off()
    name = say("word.error_rate" if metric == "error" else f"word.{metric}")
    return panel.finish(say("figure.sweep", metric=name), say("figure.k"), name, columns=3)


def _by_k(area: Area, run: Run, ax: Axes | None) -> Axes:
    tuning, panel = _tuning(run), Panel(run, ax)
    for place, variant in enumerate(tuning.variants):
        if variant.curves is None:
            raise InputError(f"Curves by k need two classes. Name one with {option('positive')}.")
        name, style = f"k={variant.setting.k}", series(place + 1) | {"linewidth": 1.3}
        if variant.setting == tuning.best:
            name, style = (
                panel.say("figure.winner_k", k=tuning.best.k),
                series(0) | {"linewidth": 2.4},
            )
        elif not variant.setting.differs_only_in_k(tuning.best):
            name, style = panel.say("figure.plain"), {"color": GREY, "linewidth": 1.3}
        line = variant.curves[area]
        panel.line(
            line.x, line.y, legend_label(name, area, Estimate(variant.areas[area].mean)), **style
        )
    title = panel.say(f"figure.{CURVE_NAMES[area]}_by_k")
    return finish_curves(panel, area, title, run.models[0].chance_ap)


def plot_roc_by_k(result: Plottable, ax: Axes | None = None) -> Axes:
    """The ROC curves of k = 1, 5, 15 and 30, the winner and the plain recipe.

    Parameters
    ----------
    result
        A result of `kurves.baseline`.
    ax
        The Axes to draw on. Without them, a new figure is made.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import kurves
    >>> X, y = load_iris(return_X_y=True)
    >>> result = kurves.baseline(X, y == 1)
    >>> kurves.plots.plot_roc_by_k(result).figure.savefig("roc_by_k.png")
    """
    return _by_k(Area.AUC, run_of(result), ax)


def plot_pr_by_k(result: Plottable, ax: Axes | None = None) -> Axes:
    """The precision-recall curves of k = 1, 5, 15 and 30, the winner and the plain recipe.

    Parameters
    ----------
    result
        A result of `kurves.baseline`.
    ax
        The Axes to draw on. Without them, a new figure is made.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import kurves
    >>> X, y = load_iris(return_X_y=True)
    >>> result = kurves.baseline(X, y == 1)
    >>> kurves.plots.plot_pr_by_k(result).figure.savefig("pr_by_k.png")
    """
    return _by_k(Area.AP, run_of(result), ax)


def plot_column_weights(result: Plottable, ax: Axes | None = None) -> Axes:
    """The heaviest columns of the learned distance.

    Parameters
    ----------
    result
        A result of `kurves.baseline`.
    ax
        The Axes to draw on. Without them, a new figure is made.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import kurves
    >>> X, y = load_iris(return_X_y=True)
    >>> result = kurves.baseline(X, y == 1)
    >>> kurves.plots.plot_column_weights(result).figure.savefig("column_weights.png")
    """
    weights, panel = _tuning(run_of(result)).column_weights, Panel(run_of(result), ax)
    if weights is None:
        raise InputError("There are no column weights: the grid did not have the learned scaling.")
    names = sorted(weights, key=lambda name: -weights[name])[:_MOST_COLUMNS]
    panel.ax.barh(
        range(len(names)), [weights[name] for name in names], height=0.62, color=COLOURS[0]
    )
    panel.bars(names)
    panel.ax.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    panel.ax.xaxis.set_major_formatter(PercentFormatter(1))
    say, height = panel.say, 0.3 + 0.24 * len(names)
    return panel.finish(say("figure.weights"), say("figure.weight"), None, height=height)
