"""The summary in a terminal."""

from collections.abc import Iterable, Sequence

import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table

from kurves.baselines.run import Run
from kurves.evaluation.records import BinaryModel, Model, MulticlassModel
from kurves.messages import catalogue
from kurves.messages.names import short_names
from kurves.metrics.ranking import Area
from kurves.report.classes import most_confused, worst_classes
from kurves.report.grouping import describe_grouping
from kurves.report.lines import labelled, line
from kurves.report.notes import Notes
from kurves.report.number_formats import count, fixed, interval, of_rate, share, spread, threshold
from kurves.report.verdict import Verdict

# So that the summary fits a screen.
_MOST_CLASSES, _MOST_MODELS, _MOST_SEGMENTS, _MOST_FINDINGS, _MOST_NAMES = 10, 4, 3, 5, 6
_MOST_TROUBLED = 5
_LONGEST_NAME, _LONGEST_CLASS, _LONGEST_LABEL = 28, 12, 42
_RATES = ("recall", "specificity", "precision", "npv", "f1", "accuracy")


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for place, header in enumerate(headers):
        grid.add_column(line(header), justify="right" if place else "left", overflow="fold")
    for name, *cells in rows:
        grid.add_row(line(name, "bold"), *map(line, cells))
    return grid


def _more(run: Run, total: int, most: int) -> list[RenderableType]:
    return [line(catalogue(run.lang)("word.more", count=total - most), "dim")] * (total > most)


def _models(run: Run) -> list[RenderableType]:
    say, names = (
        catalogue(run.lang),
        short_names([model.name for model in run.ranked], _LONGEST_NAME),
    )

    def figures(model: Model) -> dict[str, str]:
        cells = {a.name: f"{fixed(one.value)} ({interval(one)})" for a, one in model.areas.items()}
        if any(one.of_probabilities for one in run.models):
            cells[say("word.brier")] = fixed(model.brier, 4)
        if isinstance(model, BinaryModel) and len(names) > 1:
            cells[say("word.threshold")] = ("≤ " if model.is_lower else "") + threshold(model)
            cells[say("word.tp")] = count(model.decision.counts.tp)
            cells[say("word.fp")] = count(model.decision.counts.fp)
            if run.rule.is_priced:
                cost = model.decision.rates["cost"].value
                cells[say("word.cost")] = of_rate(cost, run.rule.rates[-1])
        return cells

    rows = [
        [name, *figures(model).values()]
        for name, model in zip(names[:_MOST_MODELS], run.ranked, strict=False)
    ]
    table = _table([say("word.model"), *figures(run.best)], rows)
    return [table, *_more(run, len(names), _MOST_MODELS)]


def _troubled_classes(run: Run, model: MulticlassModel) -> list[RenderableType]:
    say = catalogue(run.lang)
    worst = [
        [
            one.label[:_LONGEST_LABEL],
            count(one.rows),
            share(one.recall),
            share(one.precision),
            fixed(one.f1),
        ]
        for one in worst_classes(run, model, _MOST_TROUBLED)
    ]
    pairs = [
        [f"{one.actual[:_LONGEST_LABEL]} → {one.predicted[:_LONGEST_LABEL]}", count(one.rows)]
        for one in most_confused(run, model)[:_MOST_TROUBLED]
    ]
    rates = [say(f"word.{name}") for name in ("rows", "recall", "precision", "f1")]
    of_classes = _table([say("page.worst_classes"), *rates], worst)
    return (
        ["", of_classes, "", _table([say("page.most_confused"), rates[0]], pairs)] if worst else []
    )


def _class_matrix(run: Run, model: MulticlassModel) -> list[RenderableType]:
    say, classes = catalogue(run.lang), run.evidence.rows.classes
    if len(classes) > _MOST_CLASSES:
        return _troubled_classes(run, model)
    names = short_names(classes, _LONGEST_CLASS)
    rows = ([name, *map(count, row)] for name, row in zip(names, model.confusion, strict=True))
    return ["", _table([f"{say('word.actual')} \\ {say('word.predicted')}", *names], rows)]


def _decisions(run: Run, model: BinaryModel) -> list[RenderableType]:
    say, counts = catalogue(run.lang), model.decision.counts
    negative, positive = sorted(run.evidence.rows.classes, key=lambda label: label == run.positive)
    matrix = _table(
        [f"{model.name}: {say('word.actual')}", say("word.flagged"), say("word.passed")],
        [
            [positive, count(counts.tp), count(counts.fn)],
            [negative, count(counts.fp), count(counts.tn)],
        ],
    )
    by_name, limit = {rate.name: rate for rate in run.rule.rates}, Verdict(run).limit
    rates = [
        f"{say(f'word.{name}')} {of_rate(model.decision.rates[name].value, by_name[name], limit)}"
        for name in _RATES
    ]
    majority = say("word.majority", value=share(run.majority_accuracy))
    return ["", matrix, line(f"{' · '.join(rates)} ({majority})")]


def _segments(run: Run) -> list[RenderableType]:
    """Those of the best model, from the weakest."""
    say = catalogue(run.lang)
    segments = [segment for segment in run.segments if segment.model == run.best.name]
    segments.sort(key=lambda segment: np.nan_to_num(segment.areas[Area.AUC].value, nan=np.inf))
    rates = Verdict(run).headline_rates() if run.positive is not None else []
    rows = [
        [
            f"{one.column} = {one.value or say('word.empty')}",
            count(one.rows),
            *(f"{fixed(area.value)} ({interval(area)})" for area in one.areas.values()),
            *(of_rate(one.rates[rate.name].value, rate) for rate in rates),
        ]
        for one in segments[:_MOST_SEGMENTS]
    ]
    headers = [say("word.segment"), say("word.rows"), *(area.name for area in Area)]
    table = _table([*headers, *(say(f"word.{rate.name}") for rate in rates)], rows)
    return ["", table, *_more(run, len(segments), _MOST_SEGMENTS)] if rows else []


def variants(run: Run) -> Table:
    """The fixed settings side by side, with their counts at 0.5."""
    say, rows = catalogue(run.lang), []
    for variant in run.tuning.variants if run.tuning else ():
        if (half := variant.at_half) is not None:
            cells = ", ".join(f"{cell:.0f}" for cell in (half.tn, half.fp, half.fn, half.tp))
            areas = (spread(variant.areas[area], 6) for area in Area)
            rows.append([f"k={variant.setting.k}", *areas, cells])
    at_half = f"TN, FP, FN, TP ({say('page.at_half')})"
    table = _table([say("page.setting"), *(area.name for area in Area), at_half], rows)
    if run.evidence.rows.folds is not None:
        table.caption, table.caption_justify = line(say("page.about_spread"), "dim"), "left"
    return table


def summary(run: Run) -> Group:
    verdict, notes, say, best = Verdict(run), Notes(run), catalogue(run.lang), run.best
    facts = [*filter(None, [run.source, run.target]), *notes.facts()]
    parts: list[RenderableType] = [line(" · ".join(facts), "bold cyan")]
    for paragraph in verdict.paragraphs():
        style = "bold yellow" if paragraph in verdict.alarms() else ""
        style = "yellow" if paragraph in describe_grouping(run) else style
        parts.append(line(paragraph, "bold" if paragraph in verdict.headlines() else style))
    parts += ["", *_models(run)]
    if isinstance(best, MulticlassModel):
        parts += [*_class_matrix(run, best)]
    if isinstance(best, BinaryModel):
        parts += [*_decisions(run, best)]
    parts += [*_segments(run), ""]
    if shown := run.findings[:_MOST_FINDINGS]:
        parts.append(labelled(((notes.badge(one), notes.finding(one)) for one in shown), "yellow"))
    parts += _more(run, len(run.findings), _MOST_FINDINGS)
    names_by_kind = (
        (kind, say.some([column.name for column in columns], _MOST_NAMES))
        for kind, columns in notes.columns_by_kind().items()
    )
    parts.append(labelled(names_by_kind, "dim"))
    parts.append(line(say.sentences([*notes.on_method(), *notes.on_table()]), "dim"))
    return Group(*parts)
