"""kurves check: a shipped model on new, labelled rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kurves import progress, threads
from kurves.api import arguments
from kurves.api.result import Predictions, Result
from kurves.arrays import ColumnLike, TableLike
from kurves.baselines.run import NAME, Run
from kurves.calls import WrittenCall
from kurves.errors import InputError, option, worded
from kurves.evaluation.criteria import Criteria
from kurves.evaluation.evidence import Evidence, Promised, Scores
from kurves.evaluation.judge import check_memory, judge
from kurves.grouping.tables import group_scored_rows
from kurves.metrics.rules import BestF1, Promise, Rule, ShippedThreshold, rule_from
from kurves.options import CheckOptions
from kurves.shipping import model_file
from kurves.shipping.shipment import Papers, Shipment
from kurves.shipping.watch import Watch
from kurves.tables import sources
from kurves.tables.held_out import later_labels
from kurves.tables.roles import Roles, read_rows
from kurves.tables.table import Table
from kurves.tables.target import Target


def _at_its_threshold(papers: Papers) -> Rule:
    if papers.threshold is None:
        return BestF1()
    chose_it = rule_from(papers.options)
    kept = {name: getattr(chose_it, name) for name in ("cost_fp", "cost_fn", "prevalence")}
    return ShippedThreshold(threshold=papers.threshold, **kept)


def _criteria(papers: Papers, options: CheckOptions) -> Criteria:
    rule = _at_its_threshold(papers)
    if options["judge_by"] == "cost" and not rule.is_priced:
        raise InputError(
            worded(
                "{option} needs a model that was shipped with costs. Name another measure.",
                option=option("judge_by", "cost"),
            )
        )
    return arguments.criteria(options, rule)


def _promised(papers: Papers) -> Promised:
    """Recall and specificity say all that a threshold does, whatever the share of positives."""
    rule, judged_by = rule_from(papers.options), papers.options.get("judge_by")
    measures = ["auc", "cost"] if rule.is_priced else ["auc", "recall", "specificity"]
    if isinstance(rule, Promise) and rule.promised not in measures:
        measures.append(rule.promised)
    if papers.threshold is None:
        measures = ["auc", "accuracy"]
    pinned = str(judged_by) if judged_by else None
    return Promised(figures=papers.figures, measures=measures, judged_by=pinned)


def _read(
    papers: Papers, source: TableLike, y: ColumnLike | None, options: CheckOptions
) -> tuple[Table, Roles, int]:
    """The table with its labels, the roles of its columns, and the labels that no row matched."""
    target = papers.target if options["target"] is None else options["target"]
    if target is None and y is None:
        raise InputError(
            worded(
                "The model does not know the name of the label column. Give it as {option}.",
                option=option("target"),
            )
        )
    table = sources.read(source, papers.schema.needed, options["sheet"], options["encoding"])
    table, unscored = papers.schema.read(table), 0
    if y is None and target is not None:
        if options["target"] is None and options["labels"] is None and not table.named(str(target)):
            raise InputError(
                worded(
                    "{source} has no column {name!r}, which held the labels in training. Name theirs "
                    "with {option} or, if they are in another table, give {labels} and {id}.",
                    source=table.source,
                    name=target,
                    option=option("target"),
                    labels=option("labels"),
                    id=option("id"),
                )
            )
        table, target, unscored = arguments.labelled(table, target, options)
    by_role = {"group": options["group"], "weight": options["weight"]}
    return *arguments.with_roles(table, target=target if y is None else y, **by_role), unscored


def _labels(shipment: Shipment, table: Table, name: str) -> Target:
    predictor, written = shipment.predictor, shipment.papers.written_classes
    classes, no_rows = predictor.problem.classes, np.zeros(len(written), int)
    training = Target(codes=no_rows[:0], classes=written, counts=no_rows, values=np.array(written))
    codes = later_labels(table, name, training, classes[1] if len(classes) < len(written) else None)
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    return Target(codes=codes, classes=classes, counts=counts, values=predictor.classes)


def _evidence(
    shipment: Shipment, table: Table, roles: Roles, criteria: Criteria, options: CheckOptions
) -> Evidence:
    problem, target = shipment.predictor.problem, _labels(shipment, table, roles.target)
    rows = read_rows(table, roles, target, problem)
    criteria.check(problem, [NAME], is_shipped=True)
    segmentings, papers = arguments.segmentings(table, options["by"]), shipment.papers
    excluded = [*map(table.named, papers.schema.needed), *(each.column for each in segmentings)]
    group_options = arguments.build_group_options("auto", options["group"], roles, excluded)
    # In one month, each customer of a scheduled job's --group column may well have a single row.
    group_options = replace(group_options, requires_repeats=False)
    training_column = table.named(str(papers.options.get("group", "")))
    rows, grouping = group_scored_rows(table, rows, group_options, [training_column or ""])
    is_calibrated = shipment.predictor.calibrator is not None
    check_memory(rows, is_calibrated, sparse_models=not is_calibrated)
    watch = Watch(shipment, "test")
    features = watch.read(table)
    progress.current().stage("scoring", len(features))
    scores = shipment.predictor.scores(features)
    watch.count(scores)
    return Evidence(
        rows=rows,
        grouping=grouping,
        models=[Scores(name=NAME, values=scores[np.flatnonzero(target.codes >= 0)])],
        scheme="check",
        class_sizes=target.counts.tolist(),
        unlabelled=table.rows - len(rows),
        strays={},
        seed=int(shipment.papers.options["seed"]),
        findings=watch.findings(),
        segmentings=segmentings,
        promised=_promised(shipment.papers),
    )


def run_check(
    model: Shipment | Path,
    source: TableLike,
    y: ColumnLike | None,
    options: CheckOptions,
    call: WrittenCall,
) -> Result:
    """`options` has every keyword."""
    with arguments.errors_explained(options["lang"]), threads.limit(options["jobs"]):
        inputs = arguments.paths_in(model, source, options["labels"])
        arguments.check_folder(options, ["predictions.csv"], inputs)
        shipment = model_file.load(model.expanduser()) if isinstance(model, Path) else model
        criteria = _criteria(shipment.papers, options)
        by_row = {"table": source, "y": y, "by": options["by"], "group": options["group"]}
        arguments.check_same_order(by_row | {"weight": options["weight"]})
        table, roles, unscored = _read(shipment.papers, source, y, options)
        evidence = replace(_evidence(shipment, table, roles, criteria, options), unscored=unscored)
        run = Run(
            **vars(judge(evidence, criteria)),
            lang=options["lang"],
            call=call,
            source=table.file_name,
            target=roles.target if y is None else None,
            reading=table.reading,
        )
        predictions = Predictions(table.columns_but([*shipment.papers.schema.needed, roles.target]))
        result = Result(run, inputs, sources.library_of(source), predictions)
        if options["out"] is not None:
            result.save(options["out"])
    return result
