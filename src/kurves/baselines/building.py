"""Build the KNN baseline on a dataset, beside its rivals, and collect the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

from kurves import memory
from kurves.arrays import TableLike
from kurves.baselines.checks import findings_of
from kurves.baselines.checks.synthetic import synthetic
from kurves.baselines.fitted import Fitted, identifiers_of
from kurves.baselines.group_effects import (
    estimate_random_split,
    find_shared_rows,
    score_unseen_groups,
    segment_by_novelty,
)
from kurves.baselines.nested_folds import TUNING_SAMPLE, ModelScorers, NestedFolds, Scorer
from kurves.baselines.rivals import FittedRival, Rivals, gives_probabilities, rival_scores
from kurves.baselines.run import NAME
from kurves.baselines.tuning import Tuning, tune
from kurves.errors import InputError, listing, option, worded
from kurves.estimators.calibrator import METHODS
from kurves.estimators.goals import GOALS, Goal
from kurves.estimators.grid import GridOptions, Setting, checked_choice, settings_to_try
from kurves.estimators.leaving_one_out import check_cost
from kurves.estimators.predictor import Predictor
from kurves.estimators.splits import LEAVE_ONE_OUT, Splitter
from kurves.estimators.tuner import Tuner
from kurves.evaluation.evidence import Evidence, Finding, Scores
from kurves.evaluation.judge import check_memory
from kurves.grouping.tables import GroupedDataset
from kurves.matrices import filled_cells
from kurves.options import BaselineOptions, as_list
from kurves.problem import FEW_CLASSES, Multiclass
from kurves.scaling.fitting import LEARNERS, prepared_width
from kurves.search.local import Search
from kurves.tables.dataset import Dataset, score_column

# The peak memory of tuning.
_BYTES_FOR_A_COORDINATE, _BYTES_FOR_A_ROW_IN_A_FOLD, _BYTES_FOR_A_VOTE = 32, 20, 24


@dataclass(frozen=True, kw_only=True)
class Built:
    evidence: Evidence
    tuning: Tuning
    fitted: Fitted


def _check_explained(folds: NestedFolds, explained: Sequence[object]) -> None:
    scored = folds.rows.places_in_table(folds.judged) + 1
    for row in explained:
        if not isinstance(row, Integral) or row not in scored:
            raise InputError(
                worded(
                    "{option}: that data row gets no score, as it is not among the judged rows. "
                    "Give one that is, such as {rows}.",
                    option=option("explain", row),
                    rows=listing(scored[:3]),
                )
            )


def _check_search_memory(data: Dataset, settings: list[Setting], folds: int) -> None:
    rows, classes = len(data.rows), len(data.rows.classes)
    width = prepared_width(data.schema.levels, classes)
    width += sum(filled_cells(one.rows) for one in data.features.vectors) // rows
    largest_k = max(setting.k for setting in settings)
    in_one_search = len({(setting.k, setting.weights) for setting in settings})
    votes = (
        min(rows, 2 * TUNING_SAMPLE.rows)
        * in_one_search
        * min(classes, max(FEW_CLASSES, largest_k))
    )
    needed = rows * (_BYTES_FOR_A_COORDINATE * width + _BYTES_FOR_A_ROW_IN_A_FOLD * folds)
    job = worded("Searching {rows:,} rows in {width:,} prepared columns", rows=rows, width=width)
    memory.require(needed + _BYTES_FOR_A_VOTE * votes, job)


def _score_rivals(
    data: Dataset, folds: NestedFolds, rivals: Rivals, originals: list[TableLike]
) -> tuple[list[Scores], dict[str, FittedRival], dict[str, Scorer]]:
    scores, fitted, scorers = {}, {}, {}
    for name, column in rivals.items():  # Columns first, as a fault in one shows at once.
        if not isinstance(column, str):
            continue
        if isinstance(data.rows.problem, Multiclass):
            raise InputError(
                worded(
                    "{against_option} is one column of scores, so it needs one class, named with "
                    "{positive_option}.",
                    against_option=option("against", name),
                    positive_option=option("positive"),
                )
            )
        values = score_column(data, column, folds.judged)
        scores[name] = Scores(name=name, values=values, is_column=True)
    for name, estimator in rivals.items():
        if name not in scores:
            # Calibration can cost AP, so a comparison is fair only if both sides pay it.
            own_folds = (
                folds if gives_probabilities(estimator) else replace(folds, calibration=None)
            )
            scorers[name], final = rival_scores(name, estimator, data, own_folds, originals)
            scores[name], calibrator = own_folds.score_model(name, ModelScorers(scorers[name]))
            fitted[name] = replace(final, calibrator=calibrator)
    return [scores[name] for name in rivals], fitted, scorers


def _build_scorers(tuner: Tuner, tuning: Tuning, predictor: Predictor) -> ModelScorers:
    by_fold: list[Scorer] = [partial(tuner.scores, setting=setting) for setting in tuning.by_fold]
    return ModelScorers(
        final=partial(tuner.scores, setting=tuning.best),
        by_fold=by_fold if tuning.had_a_choice else None,
        # Only called under cross-validation, where the predictor has every row.
        leave_one_out=lambda indices: predictor.score_training_rows(
            tuner.features[indices], indices
        ),
    )


def _column_weights(
    data: Dataset, folds: NestedFolds, tuner: Tuner, tuning: Tuning
) -> dict[str, float] | None:
    """Those of the winning scaling or, if that learns none, of the first tried that does."""
    tried = (setting.scaling for setting in (tuning.best, *tuning.sweep.settings))
    name = next((name for name in tried if name in LEARNERS), None)
    if name is None or data.features.lone_vectors:
        return None
    shares = tuner.spaces(folds.plan.training, [name])[name].column_weights
    assert shares is not None
    return dict(zip(data.schema.names, shares.tolist(), strict=True))


def _detect_oversampling(data: Dataset, folds: NestedFolds, is_random: bool) -> list[Finding]:
    """Return the finding `synthetic` under a test table or a random split, and otherwise raise it."""
    findings = synthetic(data, folds.judged)
    if findings and data.is_test is None and not is_random:
        raise InputError(
            worded(
                "{source} looks oversampled: about {fraction:.0%} of the rows of {labels} are "
                "interpolated between other rows, as by SMOTE, so no split of it gives a valid "
                "estimate. Use the table from before oversampling, or give untouched rows as {test}. "
                "If the rows are real, give {split}.",
                source=data.tables[0].source,
                fraction=findings[0].evidence["share"],
                labels=listing(as_list(findings[0].evidence["labels"])),
                test=option("test"),
                split=option("split", "random"),
            )
        )
    return findings


def _add_group_effects(
    evidence: Evidence, grouped: GroupedDataset, folds: NestedFolds, scorers: dict[str, Scorer]
) -> Evidence:
    """Give `evidence` the groups for its intervals, and the results of groups that training lacked."""
    groups = grouped.evaluation_groups
    if groups is None:
        return evidence
    evidence = replace(evidence, rows=replace(evidence.rows, groups=groups[folds.judged]))
    is_shared = find_shared_rows(folds.plan, groups)
    if not is_shared.any():
        return evidence
    if folds.rows.times is not None:
        segmenting = segment_by_novelty(folds, is_shared, grouped.grouping.column)
        evidence = replace(evidence, segmentings=[segmenting])
    unseen = score_unseen_groups(folds, groups, is_shared, evidence.models, scorers)
    return replace(evidence, unseen_groups=unseen)


def build(
    grouped: GroupedDataset,
    options: BaselineOptions,
    rivals: Rivals,
    originals: list[TableLike],
    search: Search,
) -> Built:
    """`originals` are the training table and any test table, as the user passed them."""
    data, grouping = grouped.data, grouped.grouping
    goal = Goal.usual(len(data.rows.classes))
    if options["select"] is not None:
        goal = GOALS[checked_choice("select", options["select"], GOALS)]
    method = (
        checked_choice("calibrate", options["calibrate"], METHODS) if options["calibrate"] else None
    )
    seed, is_detected = int(options["seed"]), grouping.is_detected and data.rows.groups is not None
    splitter = Splitter.of(data.rows, options["folds"], seed, has_detected_groups=is_detected)
    plan = splitter.plan(options["holdout"], data.is_test)
    folds = NestedFolds(rows=data.rows, plan=plan, seed=seed, calibration=method)
    oversampling = _detect_oversampling(data, folds, grouped.is_random)
    grid = GridOptions(
        k=options["k"],
        weights=options["weights"],
        p=options["p"],
        scaling=options["scaling"],
        metric=options["metric"],
    )
    smallest_training_set = min((split.train for split in plan.outer), key=len)
    settings = settings_to_try(
        grid, data.features, data.labels[smallest_training_set], splitter.leaves_one_out
    )
    if splitter.leaves_one_out:
        has_rivals = not all(isinstance(rival, str) for rival in rivals.values())
        check_cost(settings, data.features, data.schema.levels, len(plan.training), has_rivals)
    _check_explained(folds, as_list(options["explain"]))
    _check_search_memory(data, settings, len(plan.outer))
    check_memory(folds.judged_rows, len(rivals) + bool(method), sparse_models=method is None)
    # Before the tuning, so that a rival that fails does not waste it.
    others, fitted_rivals, scorers = _score_rivals(data, folds, rivals, originals)

    tuner = Tuner(
        features=data.features,
        levels=data.schema.levels,
        labels=data.labels,
        problem=data.rows.problem,
        seed=seed,
        goal=goal,
        search=search,
    )
    tuning = tune(folds, tuner, settings, in_full=not grid.is_default)
    predictor = tuner.predictor(plan.training, tuning.best, data.target.values)
    knn_scorers = _build_scorers(tuner, tuning, predictor)
    knn, calibrator = folds.score_model(NAME, knn_scorers)
    weights = _column_weights(data, folds, tuner, tuning)
    tuning = replace(tuning, column_weights=weights, calibration=method)

    random_split = None
    if is_detected and data.is_test is None and data.rows.folds is None and data.rows.times is None:
        random_split = estimate_random_split(grouped.ungrouped, splitter, tuner, settings)
    evidence = Evidence(
        rows=folds.judged_rows,
        models=[knn, *others],
        scheme=plan.scheme,
        class_sizes=data.target.counts.tolist(),
        unlabelled=sum(table.rows for table in data.tables) - len(data.rows),
        strays=data.target.strays,
        seed=seed,
        findings=[*oversampling, *findings_of(data, folds, tuning)],
        grouping=grouping,
        random_split=random_split,
    )
    evidence = _add_group_effects(evidence, grouped, folds, scorers | {NAME: knn_scorers.final})
    fitted = Fitted(
        predictor=replace(predictor, calibrator=calibrator),
        rivals=fitted_rivals,
        schema=data.schema,
        written_classes=data.written_target.classes,
        grid=grid,
        folds=LEAVE_ONE_OUT if splitter.leaves_one_out else splitter.count,
        tuner=tuner.without_scores(),
        plan=plan,
        tuning=tuning,
        row_numbers=data.row_numbers,
        groups=data.rows.groups,
        identifiers=identifiers_of(data),
    )
    return Built(evidence=evidence, tuning=tuning, fitted=fitted)
