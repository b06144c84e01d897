"""kurves.baseline. Its heavier imports wait for the call: scikit-learn is slow to load."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, cast

from kurves import progress, threads
from kurves.api import arguments
from kurves.api.result import Predictions, Result, RowsToScore
from kurves.arrays import ColumnLike, TableLike
from kurves.baselines.run import NAME, Run
from kurves.calls import WrittenCall
from kurves.errors import InputError, listing, worded
from kurves.evaluation.judge import judge
from kurves.grouping.tables import GroupedDataset, group_test_rows, group_training_rows
from kurves.options import BaselineOptions, as_list, defaults, with_keywords
from kurves.shipping import model_file
from kurves.tables import sources
from kurves.tables.dataset import Dataset, Overrides, load
from kurves.tables.drift import Tally, refuse_unusable
from kurves.tables.held_out import with_test
from kurves.tables.score_table import MOST_MODELS
from kurves.tables.table import Table, column_names

if TYPE_CHECKING:
    from kurves.baselines.rivals import Rivals


@with_keywords(BaselineOptions)
def baseline(
    table: TableLike, y: ColumnLike | None = None, **options: Unpack[BaselineOptions]
) -> Result:
    """Tune a KNN classifier on a table, and judge it on rows that the tuning never saw.

    Parameters
    ----------
    table
        A path, a pandas, Polars or Arrow table, a dict of columns, a 2-D array or a sparse matrix.
    y
        The labels, if `target` does not name their column.
    {options}

    Returns
    -------
    Result
        The figures, the verdict, the report and the final model.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import kurves
    >>> result = kurves.baseline(*load_breast_cancer(return_X_y=True), min_recall=0.9)
    >>> result.to_dict()["models"]["knn"]["auc"]["value"] > 0.98
    True
    """
    given = {"table": table, "y": y}
    call = WrittenCall.of_function("kurves.baseline", given, options, defaults(BaselineOptions))
    return run_baseline(table, y, options, call)


def _rivals(table: Table, against: object, is_test: bool) -> tuple[Table, "Rivals"]:
    """`table` is the one to be judged. Arrays of scores are added to it as columns."""
    from kurves.baselines import rivals

    listed = [against] if hasattr(against, "get_params") else as_list(against)
    pairs = [(None, rival) for rival in listed]
    if isinstance(against, Mapping):
        pairs = list(against.items())
    names, found = [], []
    for name, rival in pairs:
        if isinstance(rival, str) and rival in rivals.STOCK and not table.named(rival):
            name, rival = name or rival, rivals.stock_model(rival)
        elif arguments.is_column_name(rival):
            try:
                rival = table.find(rival)
            except InputError as error:
                raise InputError(
                    worded(
                        "{error} The stock models are {names}.",
                        error=error,
                        names=listing(rivals.STOCK),
                    )
                ) from None
        elif hasattr(rival, "fit") or name is None:
            name = name or type(rival).__name__
            rivals.check_estimator(name, rival)
            if not is_test:
                rivals.validate_refittable(name, rival)
        else:
            table, rival = sources.with_column(table, cast(ColumnLike, rival), str(name))
        names.append(str(name or rival))
        found.append(rival)
    if NAME in names or len(names) >= MOST_MODELS:
        raise InputError(
            worded(
                "Give fewer than {most} models to compare with, and call none of them 'knn'.",
                most=MOST_MODELS,
            )
        )
    return table, dict(zip(column_names(names), found, strict=True))


def _test_table(options: BaselineOptions) -> tuple[TableLike | None, ColumnLike | None]:
    """The table and, if they were given apart, its labels."""
    test = options["test"]
    return (test[0], test[1]) if isinstance(test, tuple) else (test, None)


def _check_order(table: TableLike, y: ColumnLike | None, options: BaselineOptions) -> None:
    test, test_y = _test_table(options)
    training: dict[str, object] = {"table": table, "y": y}
    training |= {"group": options["group"], "fold": options["fold"], "time": options["time"]}
    held_out: dict[str, object] = {"test": test, "test[1]": test_y}
    judged = training if test is None else held_out
    judged |= arguments.by_keyword("against", options["against"]) | {"by": options["by"]}
    arguments.check_same_order(training)
    arguments.check_same_order(held_out)


def _names_a_file(target: object) -> bool:
    """The labels of a matrix often have a file of their own."""
    return str(target).lower().endswith(".npy")


def _load(
    source: TableLike, y: ColumnLike | None, options: BaselineOptions
) -> tuple[GroupedDataset, "Rivals"]:
    if (y is None) == (options["target"] is None):
        raise InputError(worded("Say where the labels are: give one of target= and y."))
    if _names_a_file(options["target"]):
        y = sources.read(str(options["target"])).load(-1)
    by_role = {"group": options["group"], "fold": options["fold"], "time": options["time"]}
    by_role["target"] = options["target"] if y is None else y
    wanted = arguments.names_in(*by_role.values(), *as_list(options["drop"]))
    as_read = sources.read(source, wanted, options["sheet"], options["encoding"])
    table, roles = arguments.with_roles(as_read, **by_role)

    test_source, test_y = _test_table(options)
    test = None
    if test_source is None:
        table, rivals = _rivals(table, options["against"], is_test=False)
    else:
        test = sources.read(
            test_source,
            as_read.names,
            options["test_sheet"],
            options["encoding"],
            besides=table,
            sheet_option="test_sheet",
        ).named_like(as_read.names)
        if test_y is not None:
            test, _ = sources.with_column(test, test_y, roles.target)
        test, rivals = _rivals(replace(test, has_header=True), options["against"], is_test=True)

    score_columns = (table.named(rival) for rival in rivals.values() if isinstance(rival, str))
    overrides = Overrides(
        scores=list(filter(None, score_columns)),
        drop=list(map(as_read.find, as_list(options["drop"]))),
        keep=list(map(as_read.find, as_list(options["keep"]))),
        categorical=list(map(as_read.find, as_list(options["categorical"]))),
        text=list(map(as_read.find, as_list(options["text"]))),
        may_gather=options["scaling"] is None,
    )
    data = load(table, roles, overrides, options["positive"])
    excluded = [*overrides.scores, *overrides.keep, *overrides.categorical, *overrides.text]
    group_options = arguments.build_group_options(
        options["split"], options["group"], roles, excluded
    )
    grouped = group_training_rows(data, group_options)
    if test is not None:
        grouped = group_test_rows(grouped, with_test(grouped.data, roles, test), group_options)
    return grouped, rivals


def _rows_to_score(data: Dataset, options: BaselineOptions) -> RowsToScore | None:
    if options["predict"] is None:
        return None
    table = sources.read(
        options["predict"],
        data.schema.inputs,
        options["predict_sheet"],
        options["encoding"],
        besides=data.tables[0],
        or_same=True,
        sheet_option="predict_sheet",
    )
    table = data.schema.read(table)
    tally = Tally(data.schema)
    features = tally.read(table)
    if not options["allow_drift"]:
        refuse_unusable(tally.drifts(), table)
    return RowsToScore(
        columns=table.columns_but(data.schema.too_long_to_copy), features=features, tally=tally
    )


def run_baseline(
    table: TableLike, y: ColumnLike | None, options: BaselineOptions, call: WrittenCall
) -> Result:
    """`options` has every keyword."""
    with arguments.errors_explained(options["lang"]), threads.limit(options["jobs"]):
        result = _run(table, y, options, call)
        if options["out"] is not None:
            result.save(options["out"])
        if (path := options["save"]) is not None:
            # A baseline that fails its own gate must not replace the model in use.
            may_ship = result._run.passes_the_gate or result._run.comparisons
            progress.current().saved(result.save_model(path) if may_ship else None)
    return result


def _run(
    table: TableLike, y: ColumnLike | None, options: BaselineOptions, call: WrittenCall
) -> Result:
    from kurves.baselines.building import build
    from kurves.search.cluster import searching

    (test, _), explained = _test_table(options), as_list(options["explain"])
    inputs = arguments.paths_in(table, test, options["predict"])
    is_written = {
        "predictions.csv": True,
        "scored.csv": options["predict"] is not None,
        "neighbors.csv": bool(explained),
    }
    criteria = arguments.checked_criteria(
        options, [name for name in is_written if is_written[name]], inputs
    )
    if options["save"] is not None:
        model_file.check_destination(Path(options["save"]).expanduser(), inputs)
    _check_order(table, y, options)
    grouped, rivals = _load(table, y, options)
    data = grouped.data
    # The faults of these three should show before the long work.
    criteria.check(data.rows.problem, [NAME, *rivals])
    segmentings = arguments.segmentings(data.tables[-1], options["by"])
    to_score = _rows_to_score(data, options)

    originals = [table] if test is None else [table, test]
    with searching(options["scheduler"], options["client"]) as search:
        built = build(grouped, options, rivals, originals, search)
    if to_score:
        progress.current().stage("scoring", len(to_score.features))
        to_score = replace(to_score, scores=built.fitted.predictor.scores(to_score.features))
    evidence = replace(built.evidence, segmentings=[*segmentings, *built.evidence.segmentings])
    first, target = data.tables[0], options["target"]
    run = Run(
        **vars(judge(evidence, criteria)),
        lang=options["lang"],
        call=call,
        source=first.file_name,
        target=None if target is None or _names_a_file(target) else first.find(target),
        reading=first.reading,
        columns=data.columns,
        tuning=built.tuning,
    )
    predictions = Predictions(built.fitted.identifiers, to_score, explained, options["allow_drift"])
    return Result(run, inputs, sources.library_of(table), predictions, built.fitted)
