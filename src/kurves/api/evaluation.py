"""kurves.evaluate."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple, Unpack, cast

from kurves import threads
from kurves.api import arguments
from kurves.api.result import Result
from kurves.arrays import ColumnLike, TableLike
from kurves.baselines.run import Run
from kurves.calls import WrittenCall
from kurves.errors import InputError, worded
from kurves.evaluation.evidence import Evidence, Scores
from kurves.evaluation.judge import check_memory, judge
from kurves.grouping.tables import group_scored_rows
from kurves.options import EvaluateOptions, as_list, defaults, with_keywords
from kurves.tables import sources
from kurves.tables.score_table import Models, complete_cases, from_arrays, load_scores
from kurves.tables.table import Table

GivenScores = ColumnLike | Mapping[str, ColumnLike]


@with_keywords(EvaluateOptions)
def evaluate(
    y: ColumnLike | TableLike,
    scores: GivenScores | None = None,
    **options: Unpack[EvaluateOptions],
) -> Result:
    """Judge one or several models by their out-of-sample scores.

    Every pair of models is compared, and the best one leads the verdict.

    Parameters
    ----------
    y
        The labels. Or a path or a table, whose columns `target` and `score` then name.
    scores
        With labels: one array of scores, a 2-D array with a column for each class, or a dict or a
        data frame of models.
    {options}

    Returns
    -------
    Result
        The figures, the verdict and the report.

    Examples
    --------
    >>> import kurves
    >>> result = kurves.evaluate([0, 0, 1, 1], {"mine": [0.1, 0.4, 0.35, 0.8]})
    >>> result.to_dict()["models"]["mine"]["auc"]["value"]
    0.75
    """
    given = {"y": y, "scores": scores}
    call = WrittenCall.of_function("kurves.evaluate", given, options, defaults(EvaluateOptions))
    return run_evaluate(y, scores, options, call)


class _Read(NamedTuple):
    table: Table
    target: str
    models: Models
    lower: list[str]  # The models for which low scores mean positive.
    unscored: int = 0


def _from_arrays(y: ColumnLike, scores: GivenScores, options: EvaluateOptions) -> _Read:
    table, models = from_arrays(y, scores)
    return _Read(table, table.names[0], models, list(map(table.find, as_list(options["lower"]))))


def _from_a_table(source: TableLike, options: EvaluateOptions) -> _Read:
    target, identifier = cast(str, options["target"]), options["id"]
    lower, labels = as_list(options["lower"]), options["labels"]
    columns = [*as_list(options["score"]), *lower]
    wanted = arguments.names_in(*columns, identifier)
    if labels is None:
        wanted += arguments.names_in(target, options["weight"], options["group"], options["fold"])
    table = sources.read(source, wanted, options["sheet"], options["encoding"])
    models = {name: [name] for name in map(table.find, columns)}
    lower = list(map(table.find, lower))
    table, target, unscored = arguments.labelled(table, target, options)
    return _Read(table, target, models, lower, unscored)


def _read(y: ColumnLike | TableLike, scores: GivenScores | None, options: EvaluateOptions) -> _Read:
    about_a_table = (options["target"], options["score"], options["labels"], options["id"])
    if scores is not None and all(value is None for value in about_a_table):
        return _from_arrays(cast(ColumnLike, y), scores, options)
    if scores is not None or options["target"] is None:
        raise InputError(
            worded("Give either labels and scores, or a table with target= and score=.")
        )
    return _from_a_table(cast(TableLike, y), options)


def _evidence(read: _Read, options: EvaluateOptions) -> Evidence:
    table, roles = arguments.with_roles(
        read.table,
        target=read.target,
        weight=options["weight"],
        group=options["group"],
        fold=options["fold"],
    )
    incomplete = 0
    if options["complete_cases"]:
        table, incomplete = complete_cases(table, read.target, read.models)
    data = load_scores(table, roles, read.models, options["positive"], read.lower)
    segmentings = arguments.segmentings(table, options["by"])
    excluded = [*itertools.chain(*read.models.values()), *(each.column for each in segmentings)]
    group_options = arguments.build_group_options(
        options["split"], options["group"], roles, excluded
    )
    rows, grouping = group_scored_rows(table, data.rows, group_options)
    check_memory(rows, len(data.models))
    return Evidence(
        rows=rows,
        grouping=grouping,
        models=[
            Scores(name=name, values=values, is_lower=name in read.lower)
            for name, values in data.models.items()
        ],
        scheme="scores" if data.rows.folds is None else "folds",
        class_sizes=data.target.counts.tolist(),
        unlabelled=table.rows - len(data.rows) - incomplete,
        strays=data.target.strays,
        seed=int(options["seed"]),
        segmentings=segmentings,
        incomplete=incomplete,
        unscored=read.unscored,
    )


def run_evaluate(
    y: ColumnLike | TableLike,
    scores: GivenScores | None,
    options: EvaluateOptions,
    call: WrittenCall,
) -> Result:
    """`options` has every keyword."""
    with arguments.errors_explained(options["lang"]), threads.limit(options["jobs"]):
        inputs = arguments.paths_in(y, options["labels"])
        criteria = arguments.checked_criteria(options, [], inputs)
        by_row = {"y": y, **arguments.by_keyword("scores", scores), "by": options["by"]}
        by_row |= {"weight": options["weight"], "group": options["group"], "fold": options["fold"]}
        arguments.check_same_order(by_row)
        read = _read(y, scores, options)
        run = Run(
            **vars(judge(_evidence(read, options), criteria)),
            lang=options["lang"],
            call=call,
            source=read.table.file_name,
            target=read.target if scores is None else None,
            reading=read.table.reading,
        )
        result = Result(run, inputs, sources.library_of(y))
        if options["out"] is not None:
            result.save(options["out"])
    return result
