"""Figures about the scores themselves: their spread, calibration, use and differences."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from kurves.baselines.run import Plottable, run_of
from kurves.errors import InputError
from kurves.evaluation.records import as_binary
from kurves.metrics.curves import POINTS
from kurves.metrics.gains import gains
from kurves.plots.curves import POINT, area_named
from kurves.plots.panel import COLOURS, GUIDE, Panel, series

_TRANSLUCENT = "55"  # The alpha of a colour, in hexadecimal.


def plot_scores(result: Plottable, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """Each class's distribution of one model's scores.

    Parameters
    ----------
    result
        A result of `kurves.baseline` or `kurves.evaluate`.
    ax
        The Axes to draw on. Without them, a new figure is made.
    model
        The name of the model to draw. By default the first.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import kurves
    >>> result = kurves.evaluate([0, 0, 1, 1], {"a": [0.1, 0.4, 0.3, 0.8], "b": [0.2, 0.1, 0.6, 0.7]})
    >>> kurves.plots.plot_scores(result).figure.savefig("scores.png")
    """
    run = run_of(result)
    drawn, panel = as_binary(run.named(model)), Panel(run, ax)
    distribution, say = drawn.distribution, panel.say
    names = sorted(run.evidence.rows.classes, key=lambda name: name == run.positive)
    by_class = (distribution.negatives, distribution.positives)
    edges = drawn.in_own_units(distribution.edges)
    for name, shares, colour in zip(
        panel.names(names, 12).values(), by_class, COLOURS, strict=False
    ):
        swatch = Patch(facecolor=colour + _TRANSLUCENT, edgecolor=colour, linewidth=1.3)
        panel.ax.stairs(
            shares,
            edges,
            fill=True,
            facecolor=swatch.get_facecolor(),
            edgecolor=colour,
            linewidth=swatch.get_linewidth(),
        )
        panel.entry(swatch, name)
    if np.isfinite(drawn.decision.threshold):
        line = panel.ax.axvline(
            drawn.in_own_units(drawn.decision.threshold), **GUIDE | {"color": panel.ink}
        )
        panel.entry(line, say("figure.threshold"))
    panel.ax.set_xlim(edges.min(), edges.max())
    panel.ax.locator_params(nbins=5)
    title = say("figure.scores", model=panel.model(drawn.name, 16))
    return panel.finish(title, say("figure.score"), say("figure.share"), columns=3)


def plot_calibration(result: Plottable, ax: Axes | None = None) -> Axes:
    """The isotonic (CORP) reliability diagram of each model whose scores are probabilities.

    Parameters
    ----------
    result
        A result of `kurves.baseline` or `kurves.evaluate`.
    ax
        The Axes to draw on. Without them, a new figure is made.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import kurves
    >>> result = kurves.evaluate([0, 0, 1, 1], {"a": [0.1, 0.4, 0.3, 0.8], "b": [0.2, 0.1, 0.6, 0.7]})
    >>> kurves.plots.plot_calibration(result).figure.savefig("calibration.png")
    """
    panel = Panel(run_of(result), ax)
    say = panel.say
    for place, model in enumerate(run_of(result).binary_models):
        name, style = panel.model(model.name), series(place)
        if model.uncalibrated and (before := model.uncalibrated.reliability):
            label = f"{say('figure.before', model=name)}  Brier {before.brier:.4f}"
            panel.line(
                before.scores, before.frequencies, label, color=style["color"], linestyle=":"
            )
        if fit := model.reliability:
            step, label = len(fit.scores) // POINTS + 1, f"{name}  Brier {fit.brier:.4f}"
            panel.line(fit.scores[::step], fit.frequencies[::step], label, **style)
    panel.line([0, 1], [0, 1], say("figure.perfect"), **GUIDE)
    panel.unit_square()
    return panel.finish(say("figure.calibration"), say("figure.score"), say("figure.frequency"))


def plot_cost(result: Plottable, ax: Axes | None = None) -> Axes:
    """The least cost at each ratio of costs, as a share of the cost without a model.

    Parameters
    ----------
    result
        A result of `kurves.baseline` or `kurves.evaluate`.
    ax
        The Axes to draw on. Without them, a new figure is made.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import kurves
    >>> result = kurves.evaluate([0, 0, 1, 1], {"a": [0.1, 0.4, 0.3, 0.8], "b": [0.2, 0.1, 0.6, 0.7]})
    >>> kurves.plots.plot_cost(result).figure.savefig("cost.png")
    """
    panel, rule = Panel(run_of(result), ax), run_of(result).rule
    say = panel.say
    for place, model in enumerate(run_of(result).binary_models):
        use = model.usefulness
        panel.line(use.ratios, use.cost, panel.model(model.name, 16), **series(place))
    if rule.is_priced:
        panel.entry(
            panel.ax.axvline(rule.costs[1] / rule.costs[0], **GUIDE), say("figure.your_costs")
        )
    panel.ax.set(xscale="log", xlim=use.ratios[[0, -1]], ylim=(0, 1.04))
    panel.ax.minorticks_off()
    panel.ax.xaxis.set_major_formatter("{x:g}")
    return panel.finish(
        say("figure.cost"), say("figure.ratio"), say("figure.relative_cost"), columns=2
    )


def plot_net_benefit(result: Plottable, ax: Axes | None = None) -> Axes:
    """The decision curve of each model whose scores are probabilities.

    Parameters
    ----------
    result
        A result of `kurves.baseline` or `kurves.evaluate`.
    ax
        The Axes to draw on. Without them, a new figure is made.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import kurves
    >>> result = kurves.evaluate([0, 0, 1, 1], {"a": [0.1, 0.4, 0.3, 0.8], "b": [0.2, 0.1, 0.6, 0.7]})
    >>> kurves.plots.plot_net_benefit(result).figure.savefig("net_benefit.png")
    """
    panel, models = Panel(run_of(result), ax), run_of(result).binary_models
    for place, model in enumerate(models):
        use = model.usefulness
        if use.benefit is not None:
            panel.line(use.probabilities, use.benefit, panel.model(model.name, 16), **series(place))
    say, share, risks = panel.say, models[0].classes[0].share, np.linspace(0, 0.99, 100)
    panel.line(risks, share - (1 - share) * risks / (1 - risks), say("figure.flag_all"), **GUIDE)
    panel.line([0, 1], [0, 0], say("figure.flag_none"), **GUIDE | {"linestyle": ":"})
    panel.ax.set(xlim=(0, 1), ylim=(-0.1 * share, 1.05 * share))
    panel.ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
    return panel.finish(
        say("figure.benefit"), say("figure.probability"), say("figure.benefit_per_row"), columns=2
    )


def plot_gains(result: Plottable, ax: Axes | None = None) -> Axes:
    """The share of the positives that is found, against the share of the rows that is flagged.

    Parameters
    ----------
    result
        A result of `kurves.baseline` or `kurves.evaluate`.
    ax
        The Axes to draw on. Without them, a new figure is made.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import kurves
    >>> result = kurves.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.3, 0.8], top="25%")
    >>> kurves.plots.plot_gains(result).figure.savefig("gains.png")
    """
    panel, models = Panel(run_of(result), ax), run_of(result).binary_models
    say, shares = panel.say, np.linspace(0, 1, POINTS // 2 + 1) ** 2
    for place, model in enumerate(models):
        counts, style = model.decision.counts, series(place)
        panel.line(shares, gains(model.classes[0].table, shares), panel.model(model.name), **style)
        point = POINT | {"color": style["color"]}
        panel.line([counts.flagged / counts.total], [counts.recall], **point)
    panel.key(say("figure.point"), **POINT)
    panel.line([0, 1], [0, 1], say("figure.chance"), **GUIDE)
    panel.unit_square()
    return panel.finish(say("figure.gains"), say("figure.flagged"), say("figure.found"))


def plot_comparison(
    result: Plottable,
    ax: Axes | None = None,
    *,
    metric: Literal["ap", "auc"] = "ap",
    baseline: str | None = None,
) -> Axes:
    """Each model's difference from one of them, with its interval after correction.

    Parameters
    ----------
    result
        A result of `kurves.baseline` or `kurves.evaluate`.
    ax
        The Axes to draw on. Without them, a new figure is made.
    metric
        "ap" or "auc".
    baseline
        The name of the model that the others are set against. By default the first.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import kurves
    >>> result = kurves.evaluate([0, 0, 1, 1], {"a": [0.1, 0.4, 0.3, 0.8], "b": [0.2, 0.1, 0.6, 0.7]})
    >>> kurves.plots.plot_comparison(result, metric="auc").figure.savefig("comparison.png")
    """
    run, area = run_of(result), area_named(metric)
    if not run.comparisons:
        raise InputError("There is nothing to compare: the result has one model.")
    panel, against = Panel(run, ax), run.named(baseline)
    others = [model for model in run.ranked if model is not against]
    names = [model.name for model in run.models]
    for place, model in enumerate(others):
        gap = run.between(model, against).differences[area.key]
        colour = series(names.index(model.name))["color"]
        panel.line([gap.low, gap.high], [place, place], color=colour, linewidth=2.4)
        panel.line([gap.value], [place], color=colour, marker="o", markersize=8)
    panel.ax.axvline(0, **GUIDE)
    panel.bars([model.name for model in others])
    panel.ax.locator_params(axis="x", nbins=3)
    say, baseline = panel.say, panel.model(against.name, 12)
    title = say("figure.comparison", metric=say(f"word.{area.key}"), baseline=baseline)
    height = 0.4 + 0.35 * len(others)
    return panel.finish(title, say("figure.difference"), None, height=height)
