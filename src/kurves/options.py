"""Every option, declared once: the Python keywords, their docstrings and the command come from here.

Nothing heavy is imported, so that `kurves --help` starts at once.
"""

import functools
import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec, TypeAlias, TypedDict, TypeVar, get_args

if TYPE_CHECKING:
    from distributed import Client
    from sklearn.base import BaseEstimator

    from kurves.arrays import ColumnLike, Label, TableLike

    Rival: TypeAlias = str | int | BaseEstimator | ColumnLike

ColumnName = str | int
Columns = ColumnName | Sequence[ColumnName] | None
Folder = str | os.PathLike[str]
Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


@dataclass(frozen=True)
class Option:
    """`typed` is what the command parses, or None for a keyword that only Python has."""

    panel: str
    metavar: str | None
    help: str
    typed: type | None = str
    default: object = None
    alias: str = ""  # Another flag for it.
    in_python: str = ""  # What else the keyword takes.


_table = functools.partial(Option, "Table")
_grid = functools.partial(Option, "Grid (one value each turns tuning off)")
_judging = functools.partial(Option, "Evaluation")
_rule = functools.partial(Option, "Threshold (the best F1 without a rule)")
_gate = functools.partial(Option, "Gates (they need --judge-by)")
_running = functools.partial(Option, "Output and running")
_OR_ARRAY = "Also an array with a value for each row."


class RuleOptions(TypedDict, total=False):
    max_fpr: Annotated[float | None, _rule("A", "The highest false positive rate.", float)]
    min_specificity: Annotated[float | None, _rule("S", "The lowest specificity.", float)]
    min_recall: Annotated[
        float | None,
        _rule("R", "The lowest recall, or sensitivity.", float, alias="--min-sensitivity"),
    ]
    min_precision: Annotated[float | None, _rule("P", "The lowest precision, or PPV.", float)]
    youden: Annotated[bool, _rule(None, "The most sensitivity + specificity.", bool, default=False)]
    top: Annotated[
        float | str | None, _rule("500|10%", "Flag at most so many of the highest scores.")
    ]
    cost_fp: Annotated[float | None, _rule("C", "The cost of a false alarm.", float)]
    cost_fn: Annotated[
        float | None, _rule("C", "The cost of a miss. With another rule, costs price it.", float)
    ]
    threshold: Annotated[
        float | Mapping[str, float] | None,
        _rule(
            "T|NAME=T",
            "Flag scores at or above this, for all models or for the one named.",
            list[str],
            in_python="Also a dict by model.",
        ),
    ]
    observed: Annotated[
        bool, _rule(None, "Meet the rule without the 95% safety margin.", bool, default=False)
    ]
    prevalence: Annotated[
        float | None, _rule("P", "The share of positives where the model will be used.", float)
    ]


class JudgingOptions(TypedDict, total=False):
    judge_by: Annotated[
        str | None,
        _judging(
            "MEASURE",
            "The one measure that decides: auc, ap, cost, recall, precision, f1 or accuracy.",
        ),
    ]
    interval: Annotated[
        str | None, _judging("delong", "Give AUC the plain DeLong interval, as pROC does: delong.")
    ]
    fail_below: Annotated[
        float | None, _gate("X", "Exit 1 if that measure is below this; a cost, above it.", float)
    ]
    fail_if_worse_by: Annotated[
        float | None, _gate("M", "Exit 1 unless a loss of more than this is ruled out.", float)
    ]


class OutputOptions(TypedDict, total=False):
    out: Annotated[
        Folder | None,
        _running("DIR", "The folder for the output.", in_python="Without it, nothing is written."),
    ]
    lang: Annotated[str, _running("en|zh", "The language of the report: en or zh.", default="en")]
    jobs: Annotated[int | None, _running("N", "Threads. By default, all cores.", int)]


class RunOptions(RuleOptions, JudgingOptions, OutputOptions, total=False):
    seed: Annotated[int, _running("N", "The seed of the folds.", int, default=42)]


class FileOptions(TypedDict, total=False):
    sheet: Annotated[str | None, _table("NAME", "The sheet of a workbook.")]
    encoding: Annotated[str | None, _table("NAME", "The encoding of a text file.")]


class LabelOptions(FileOptions, total=False):
    target: Annotated[
        ColumnName | None,
        _table("COL", "The label column: a name, or a position from 1 (-1 is the last)."),
    ]
    group: Annotated[
        "ColumnName | ColumnLike | None",
        _judging("COL", "Group rows by this column, in place of detection.", in_python=_OR_ARRAY),
    ]
    by: Annotated[
        "Columns | ColumnLike",
        _judging("COL", "Columns whose segments are judged apart.", list[str], in_python=_OR_ARRAY),
    ]


class TableOptions(LabelOptions, total=False):
    positive: Annotated["Label | None", _table("LABEL", "The positive class.")]
    split: Annotated[
        str,
        _judging(
            "auto|random",
            "auto detects related rows and groups them; random treats all rows as independent.",
            default="auto",
        ),
    ]
    fold: Annotated[
        "ColumnName | ColumnLike | None", _judging("COL", "Each row's fold.", in_python=_OR_ARRAY)
    ]


class JoinOptions(LabelOptions, total=False):
    labels: Annotated["TableLike | None", _table("FILE", "Another table that holds the labels.")]
    id: Annotated[ColumnName | None, _table("COL", "The column that matches it with the rows.")]
    weight: Annotated[
        "ColumnName | ColumnLike | None", _table("COL", "Row weights.", in_python=_OR_ARRAY)
    ]


class ScoreOptions(TypedDict, total=False):
    score: Annotated[
        Columns, _table("COL", "A column of scores, or several for models or classes.", list[str])
    ]
    lower: Annotated[Columns, _table("COL", "Scores for which low means positive.", list[str])]
    complete_cases: Annotated[
        bool, _table(None, "Leave out, and count, rows that lack a score.", bool, default=False)
    ]


class KnnOptions(TypedDict, total=False):
    drop: Annotated[Columns, _table("COL", "Columns to leave out.", list[str])]
    keep: Annotated[Columns, _table("COL", "Columns to use that would be left out.", list[str])]
    categorical: Annotated[Columns, _table("COL", "Columns to take as categories.", list[str])]
    text: Annotated[Columns, _table("COL", "Columns whose words are a feature.", list[str])]
    test_sheet: Annotated[str | None, _table("NAME", "The sheet of the test workbook.")]
    predict_sheet: Annotated[str | None, _table("NAME", "The sheet of the workbook to score.")]
    k: Annotated[
        int | str | Sequence[int] | None,
        _grid("1,5,15", "Numbers of neighbours. By default 5 to 900, as the rows allow."),
    ]
    weights: Annotated[
        str | Sequence[str] | None, _grid("LIST", "Any of uniform, distance and smooth.")
    ]
    p: Annotated[
        float | str | Sequence[float] | None, _grid("LIST", "Minkowski powers, from 1 to inf.")
    ]
    scaling: Annotated[
        str | Sequence[str] | None,
        _grid("LIST", "Any of standard, rank, learned, combined and none."),
    ]
    metric: Annotated[
        str | Sequence[str] | None,
        _grid("LIST", "Any of cosine, euclidean, manhattan, chebyshev and minkowski."),
    ]
    select: Annotated[
        str | None,
        _grid(
            "MEASURE",
            "What tuning maximises: ap (f1 with over 30 classes), auc, accuracy or f1.",
        ),
    ]
    folds: Annotated[
        int | str,
        _judging("N|loo", "Folds of cross-validation, or loo to leave one out.", default=5),
    ]
    holdout: Annotated[
        float | None, _judging("SHARE", "Judge on one held-out share of the rows.", float)
    ]
    test: Annotated[
        "TableLike | tuple[TableLike, ColumnLike] | None",
        _judging("FILE", "Judge on this table.", in_python="Also a pair (X, y)."),
    ]
    time: Annotated[
        "ColumnName | ColumnLike | None",
        _judging("COL", "Train on the past only.", in_python=_OR_ARRAY),
    ]
    against: Annotated[
        "Rival | Sequence[Rival] | Mapping[str, Rival] | None",
        _judging(
            "COL|logistic|boosting",
            "Columns of scores, or stock models, to compare with.",
            list[str],
            in_python="Also scikit-learn classifiers, or a dict of these or of arrays of scores.",
        ),
    ]
    calibrate: Annotated[
        str | None, _judging("isotonic|sigmoid", "Calibrate the scores: isotonic or sigmoid.")
    ]
    predict: Annotated["TableLike | None", _running("FILE", "Score these rows into scored.csv.")]
    save: Annotated[
        Folder | None, _running("FILE", "Also write the model, which holds the training rows.")
    ]


class ScoringOptions(TypedDict, total=False):
    allow_drift: Annotated[
        bool, _running(None, "Score rows even if a column is unusable.", bool, default=False)
    ]
    explain: Annotated[
        int | Sequence[int] | None,
        _running("ROW", "Data rows whose neighbours neighbors.csv lists.", list[int]),
    ]
    scheduler: Annotated[str | None, _running("ADDRESS", "Search on this Dask cluster.")]
    client: Annotated["Client | None", _running(None, "Search through this Dask client.", None)]


class BaselineOptions(TableOptions, KnnOptions, ScoringOptions, RunOptions, total=False):
    """The keywords of `baseline`, and the options of `kurves knn`."""


class EvaluateOptions(TableOptions, ScoreOptions, JoinOptions, RunOptions, total=False):
    """The keywords of `evaluate`, and the options of `kurves scores`."""


class CheckOptions(JoinOptions, JudgingOptions, OutputOptions, total=False):
    """The keywords of a shipped model's `check`, and the options of `kurves check`."""


class PredictOptions(FileOptions, ScoringOptions, OutputOptions, total=False):
    """The options of `kurves predict`."""


def as_list(value: object) -> list[Any]:
    """The values of an option that takes none, one or several."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def declared(options: type) -> dict[str, Option]:
    return {name: get_args(hint)[1] for name, hint in options.__annotations__.items()}


def defaults(options: type) -> dict[str, object]:
    return {name: option.default for name, option in declared(options).items()}


def with_keywords(
    options: type,
) -> Callable[[Callable[Parameters, Returned]], Callable[Parameters, Returned]]:
    """Show a function's `**options` as keywords, and pass it every one, with the defaults filled in.

    Their descriptions replace `{options}` in its docstring.
    """
    keywords, descriptions = [], []
    for name, option in declared(options).items():
        hint = get_args(options.__annotations__[name])[0]
        keywords.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=option.default,
                annotation=getattr(hint, "__forward_arg__", hint),
            )
        )
        descriptions.append(
            name + "\n" + textwrap.indent(f"{option.help} {option.in_python}", "    ")
        )

    def decorate(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
        written = inspect.signature(function)
        *leading, _ = written.parameters.values()
        shown = written.replace(parameters=[*leading, *keywords])

        @functools.wraps(function)
        def called(*arguments: Parameters.args, **given: Parameters.kwargs) -> Returned:
            bound = shown.bind(*arguments, **given)
            bound.apply_defaults()
            return function(*bound.args, **bound.kwargs)

        called.__signature__ = shown  # type: ignore[attr-defined]
        listed = "\n".join(map(str.rstrip, descriptions))
        called.__doc__ = (inspect.getdoc(function) or "").replace("{options}", listed)
        return called

    return decorate
