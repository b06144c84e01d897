"""ROC and precision-recall curves. Each goes by the area under it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kurves.baselines.run import Plottable, Run, run_of
from kurves.errors import InputError, listing, option
from kurves.evaluation.records import BinaryModel, MulticlassModel, OneClass, as_binary
from kurves.metrics.curves import mean_pr, mean_roc
from kurves.metrics.intervals import Estimate
from kurves.metrics.ranking import Area
from kurves.plots import canvas
from kurves.plots.panel import COLOURS, GUIDE, Panel, Style, series

CURVE_NAMES = {Area.AUC: "roc", Area.AP: "pr"}
_AXES = {Area.AUC: ("fpr", "recall"), Area.AP: ("recall", "precision")}
MOST_BANDS = 4
POINT: Style = {
    "marker": "o",
    "linestyle": "none",
    "markersize": 8,
    "markeredgecolor": "white",
    "zorder": 4,
}


def area_named(metric: str) -> Area:
    for area in Area:
        if metric == area.key:
            return area
    raise InputError(f"{option('metric', metric)} is not valid. Give 'ap' or 'auc'.")


def legend_label(name: str, area: Area, estimate: Estimate) -> str:
    has_interval = np.isfinite(estimate.low)
    interval = f" ({estimate.low:.3f}–{estimate.high:.3f})" if has_interval else ""
    return f"{name}  {area.name} {estimate.value:.3f}{interval}"


def finish_curves(panel: Panel, area: Area, title: str, chance_ap: float | None) -> Axes:
    say = panel.say
    if area is Area.AUC:
        panel.line([0, 1], [0, 1], say("figure.chance"), **GUIDE)
    elif chance_ap is not None:
        panel.line([0, 1], [chance_ap] * 2, say("figure.chance_ap", value=chance_ap), **GUIDE)
    panel.unit_square()
    x, y = _AXES[area]
    return panel.finish(title, say(f"figure.{x}"), say(f"figure.{y}"))


def _draw_curve(
    panel: Panel, area: Area, place: int, name: str, one: OneClass, curves: int
) -> None:
    """`curves` is how many share the panel."""
    mean, estimate, style = one.curves.means[area], one.areas[area], series(place)
    if curves <= MOST_BANDS:
        band = one.curves.band(area)
        panel.ax.fill_between(
            band.x, band.low, band.high, color=style["color"], alpha=0.13, linewidth=0
        )
    for fold in one.curves.of_folds(area) if curves == 1 else ():
        panel.line(fold.x, fold.y, **style | {"linewidth": 0.6, "alpha": 0.4})
    panel.line(mean.x, mean.y, legend_label(name, area, estimate), **style)


def _draw_classes(panel: Panel, area: Area, model: MulticlassModel, label: str | None) -> Axes:
    drawn = sorted(model.classes, key=lambda one: -one.share)[: len(COLOURS)]
    if label is not None:
        drawn = [one for one in model.classes if one.label == str(label)]
    if not drawn:
        classes = listing(one.label for one in model.classes)
        raise InputError(f"{option('label', label)} is none of the classes {classes}.")
    names = panel.names([one.label for one in drawn])
    for place, one in enumerate(drawn):
        _draw_curve(panel, area, place, names[one.label], one, len(drawn))
        if area is Area.AP:
            style = GUIDE | {"color": COLOURS[place], "linewidth": 0.7}
            panel.line([0, 1], [one.chance_ap] * 2, **style)
    if area is Area.AP:
        panel.key(panel.say("figure.chance"), **GUIDE)
    title = f"{panel.say(f'figure.{CURVE_NAMES[area]}')}: {panel.model(model.name, 14)}"
    return finish_curves(panel, area, title, None)


def _draw_models(panel: Panel, area: Area, models: list[BinaryModel]) -> Axes:
    for place, model in enumerate(models):
        _draw_curve(panel, area, place, panel.model(model.name), model.classes[0], len(models))
        x, y = (getattr(model.decision.counts, rate) for rate in _AXES[area])
        panel.line([x], [y], **POINT | {"color": series(place)["color"]})
    panel.key(panel.say("figure.point"), **POINT)
    return finish_curves(panel, area, panel.say(f"figure.{CURVE_NAMES[area]}"), models[0].chance_ap)


def _draw_tuning_scores(panel: Panel, area: Area, models: list[BinaryModel]) -> Axes:
    for place, model in enumerate(models):
        line = (mean_roc if area is Area.AUC else mean_pr)([model.decision.tuning])
        panel.line(line.x, line.y, panel.model(model.name), **series(place))
    title = panel.say(f"figure.{CURVE_NAMES[area]}_tuning")
    return finish_curves(panel, area, title, models[0].chance_ap)


def _plot(
    area: Area, run: Run, ax: Axes | None, name: str | None, label: str | None, tuning: bool
) -> Axes:
    model, panel = run.best if name is None else run.named(name), Panel(run, ax)
    if isinstance(model, MulticlassModel):
        return _draw_classes(panel, area, model, label)
    models = run.binary_models if name is None else [as_binary(model)]
    return (_draw_tuning_scores if tuning else _draw_models)(panel, area, models)


def plot_roc(
    result: Plottable,
    ax: Axes | None = None,
    *,
    model: str | None = None,
    label: str | None = None,
    tuning: bool = False,
) -> Axes:
    """Mean ROC curves of every model or, for multiclass, of one model's classes.

    Parameters
    ----------
    result
        A result of `kurves.baseline` or `kurves.evaluate`.
    ax
        The Axes to draw on. Without them, a new figure is made.
    model
        The name of the model to draw. By default all or, for multiclass, the best.
    label
        For multiclass, the one class to draw. By default the eight largest.
    tuning
        Draw the scores that chose the threshold.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import kurves
    >>> result = kurves.evaluate([0, 0, 1, 1], {"a": [0.1, 0.4, 0.3, 0.8], "b": [0.2, 0.1, 0.6, 0.7]})
    >>> kurves.plots.plot_roc(result).figure.savefig("roc.png")
    """
    return _plot(Area.AUC, run_of(result), ax, model, label, tuning)


def plot_pr(
    result: Plottable,
    ax: Axes | None = None,
    *,
    model: str | None = None,
    label: str | None = None,
    tuning: bool = False,
) -> Axes:
    """Mean precision-recall curves, in steps whose area is AP.

    Parameters
    ----------
    result
        A result of `kurves.baseline` or `kurves.evaluate`.
    ax
        The Axes to draw on. Without them, a new figure is made.
    model
        The name of the model to draw. By default all or, for multiclass, the best.
    label
        For multiclass, the one class to draw. By default the eight largest.
    tuning
        Draw the scores that chose the threshold.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import kurves
    >>> result = kurves.evaluate([0, 0, 1, 1], {"a": [0.1, 0.4, 0.3, 0.8], "b": [0.2, 0.1, 0.6, 0.7]})
    >>> kurves.plots.plot_pr(result, model="b").figure.savefig("pr.png")
    """
    return _plot(Area.AP, run_of(result), ax, model, label, tuning)


def plot_curves(result: Plottable, axes: Sequence[Axes] | None = None) -> Figure:
    """ROC and PR side by side, as in curves.png.

    Parameters
    ----------
    result
        A result of `kurves.baseline` or `kurves.evaluate`.
    axes
        Two Axes to draw on. Without them, a new figure is made.

    Returns
    -------
    Figure
        The figure that holds the curves.

    Examples
    --------
    >>> import kurves
    >>> result = kurves.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.3, 0.8])
    >>> kurves.plots.plot_curves(result).savefig("curves.png")
    """
    if axes is not None and np.shape(np.asarray(axes, object)) != (2,):
        raise InputError("The curves need two Axes. Give a pair, such as one row of a grid.")
    left, right = canvas.new_axes(2) if axes is None else axes
    legend, figure = (
        plot_roc(result, left).get_legend(),
        plot_pr(result, right).get_figure(root=True),
    )
    assert legend is not None and figure is not None
    if axes is None:
        canvas.lay_out(figure, canvas.PANEL_HEIGHT, len(legend.get_texts()))
    return figure
