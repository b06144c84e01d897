"""Check that the parts of a stored model fit together. The kernels check no bounds."""

import re

import numpy as np

from kurves.arrays import Array, Floats, Matrix
from kurves.errors import InputError
from kurves.estimators.calibrator import Calibrator, Isotonic
from kurves.estimators.goals import GOALS
from kurves.estimators.grid import Setting
from kurves.estimators.splits import LEAVE_ONE_OUT
from kurves.evaluation.criteria import MEASURES, Criteria
from kurves.kernels.exact import LARGEST_VALUE
from kurves.kernels.votes import WEIGHTS
from kurves.matrices import MOST_SPARSE_COLUMNS
from kurves.metrics.rules import rule_from
from kurves.problem import Binary, Problem
from kurves.scaling.space import Space, Terms, VectorScaling
from kurves.scaling.transform import Curve, Indicators, Linear, Path, Scaling
from kurves.search.directions import SPARE_AXES
from kurves.shipping.plain import MalformedError
from kurves.shipping.shipment import Keyword, Papers
from kurves.tables.columns.column import SCALAR_KINDS, VECTOR_KINDS, Column
from kurves.tables.schema import Schema
from kurves.tables.table import MOST_COLUMNS
from kurves.tables.target_faults import MOST_CLASSES

_LARGEST_AXIS = 1e12  # Products of two such stay within float32.
_STYLES = {"number": r"[.,]?", "date": r"(dmy|mdy|ymd)?( [1-9]\d{3})?"}


def require(holds: bool | np.bool_, place: str) -> None:
    if not holds:
        raise MalformedError(place)


def _are_usable(*arrays: Array | float) -> bool:
    return all((np.abs(values) <= LARGEST_VALUE).all() for values in arrays)


def _is_rising(knots: Array) -> bool | np.bool_:
    return knots.ndim == 1 and len(knots) > 0 and _are_usable(knots) and (np.diff(knots) > 0).all()


def _are_places(places: Array | int, count: int) -> bool:
    return bool(np.all((np.asarray(places) >= 0) & (np.asarray(places) < count)))


def _check_column(column: Column, kinds: tuple[str, ...]) -> None:
    require(column.kind in kinds, "column.kind")
    require(bool(re.fullmatch(_STYLES.get(column.kind, ".*"), column.style or "")), "column.style")
    require(column.kind != "boolean" or len(column.levels) == 2, "column.levels")
    require(
        _are_places(np.array([column.gaps, column.lone_levels]), column.rows + 1), "column.rows"
    )


def check_schema(schema: Schema) -> None:
    require(0 < len(schema.features) <= MOST_COLUMNS and len(schema.layouts) > 0, "schema")
    for column in schema.columns:
        _check_column(column, SCALAR_KINDS)
    for column in schema.vectors:
        _check_column(column, VECTOR_KINDS)
        require(column.kind == "words" or 0 < column.width <= MOST_SPARSE_COLUMNS, "column.width")
        require(len(column.parts) in (0, column.width), "column.parts")
        require(column.style in (None, ".", ","), "column.style")


def _check_lines(scaling: Scaling, columns: int) -> None:
    knots_by_column: dict[int, Floats] = {}
    lines: list[Curve | Path] = [*scaling.curves, *scaling.paths]
    require(all(curve.values.ndim == 1 for curve in scaling.curves), "scaling.curves")
    for line in lines:
        require(_are_places(line.column, columns) and _is_rising(line.knots), "scaling.knots")
        require(line.table.ndim == 2 and len(line.table) == len(line.knots) + 1, "scaling.table")
        require(_are_usable(line.table), "scaling.table")
        shared = knots_by_column.setdefault(line.column, line.knots)
        require(np.array_equal(shared, line.knots), "scaling.knots")
    require(len({path.table.shape[1] for path in scaling.paths}) <= 1, "scaling.paths")


def _checked_scalar_width(scaling: Scaling, columns: int) -> int:
    """The number of coordinates that it makes of so many columns."""
    _check_lines(scaling, columns)
    width = len(scaling.curves) + (scaling.paths[0].table.shape[1] if scaling.paths else 0)
    parts: list[Linear | Indicators | None] = [scaling.linear, scaling.indicators]
    for part in filter(None, parts):
        require(_are_places(part.columns, columns), "scaling.columns")
        require({array.shape for array in vars(part).values()} == {(len(part.columns),)}, "scaling")
        width += len(part.columns)
    if linear := scaling.linear:
        require(_are_usable(*vars(linear).values()) and (linear.spread > 0).all(), "scaling.linear")
    if (weights := scaling.column_weights) is not None:
        require(weights.shape == (columns,) and _are_places(weights, 2), "scaling.column_weights")
    return width


def _checked_vector_width(scaling: VectorScaling, column: Column) -> int:
    is_sparse = column.is_sparse or column.kind == "words"
    width = MOST_SPARSE_COLUMNS if column.kind == "words" else column.width
    maps = [one for one in (scaling.linear, scaling.terms, scaling.projection) if one]
    require(len(maps) <= 1 and all(isinstance(one, Terms) == is_sparse for one in maps), "vectors")
    require(0 <= scaling.weight <= LARGEST_VALUE and 0 <= scaling.share <= 1, "vectors.weight")
    if scaling.linear:
        width = _checked_scalar_width(Scaling(linear=scaling.linear), width)
    if terms := scaling.terms:
        require(_is_rising(terms.places) and _are_places(terms.places, width), "vectors.terms")
        require(
            terms.factors.shape == terms.places.shape and _are_usable(terms.factors),
            "vectors.terms",
        )
        width = width if terms.keeps_others else len(terms.places)
    if projection := scaling.projection:
        centre, axes = projection.centre, projection.axes
        require(
            centre.shape == (width + 1,) and axes.ndim == 2 and len(axes) == width + 1,
            "vectors.projection",
        )
        require(
            max(np.abs(centre).max(), np.abs(axes).max(initial=0)) < _LARGEST_AXIS,
            "vectors.projection",
        )
        width = axes.shape[1] + 1
    return width + scaling.to_length_one if scaling.weight else 0


def checked_width(space: Space, schema: Schema, setting: Setting) -> int:
    """The number of coordinates that the search sees."""
    require(len(space.vectors) == len(schema.vectors), "vectors")
    width = _checked_scalar_width(space.scaling, len(schema.columns))
    width += sum(map(_checked_vector_width, space.vectors, schema.vectors))
    require(0 < width < 2**31 - SPARE_AXES, "rows")
    return width + SPARE_AXES * setting.is_cosine


def check_problem(problem: Problem, classes: int, calibrator: Calibrator | None) -> None:
    require(len(set(problem.classes)) == len(problem.classes) == classes, "classes")
    if isinstance(problem, Binary):
        require(classes == 2 and problem.positive in (0, 1), "problem")
    else:
        require(2 < classes <= MOST_CLASSES, "problem")
    if calibrator is None:
        return
    require(len(calibrator.maps) == problem.scores_per_row, "calibrator")
    for one in calibrator.maps:
        require(_are_usable(*vars(one).values()), "calibrator")
        if isinstance(one, Isotonic):
            require(
                _is_rising(one.scores) and one.frequencies.shape == one.scores.shape, "calibrator"
            )
            require(np.all((one.frequencies >= 0) & (one.frequencies <= 1)), "calibrator")


def check_rows(rows: Matrix, labels: Array, setting: Setting, width: int, classes: int) -> None:
    require(labels.ndim == 1 and rows.shape == (len(labels), width), "rows")
    require(setting.metric == "minkowski" or (setting.is_cosine and setting.p == 2), "setting")
    require(len(labels) > 1 and _are_usable(rows.min(), rows.max()), "rows")
    require(_are_places(labels, classes), "labels")
    require(
        1 <= setting.k <= len(labels) and setting.weights in WEIGHTS and setting.p >= 1, "setting"
    )


def _check_options(options: dict[str, Keyword]) -> None:
    folds = options.get("folds")
    require(
        (type(folds) is int or folds == LEAVE_ONE_OUT) and type(options.get("seed")) is int,
        "options",
    )
    require(0 <= int(options["seed"]) < 2**32 and options.get("select") in GOALS, "options")
    require(options.get("judge_by", "auc") in MEASURES, "options")
    try:
        Criteria(rule=rule_from(options), judge_by=str(options.get("judge_by", "auc")))
    except InputError:
        raise MalformedError("options") from None


def check_papers(papers: Papers, setting: Setting, problem: Problem) -> None:
    has_threshold = papers.threshold is not None and not np.isnan(papers.threshold)
    require(has_threshold if isinstance(problem, Binary) else papers.threshold is None, "threshold")
    require(not (papers.flagged_share < 0 or papers.flagged_share > 1), "flagged_share")
    require(papers.judged_rows > 0 and setting in papers.tried, "tried")
    shapes = {papers.tuning_means.shape, papers.tuning_stds.shape}
    _check_options(papers.options)
    goals = GOALS[str(papers.options["select"])].measured_with
    require(shapes == {(len(papers.tried), len(goals))}, "tuning")
    written = papers.written_classes
    is_merged = isinstance(problem, Binary) and len(written) > 2
    require(problem.classes[1] in written if is_merged else written == problem.classes, "classes")
    require(len(written) <= MOST_CLASSES, "classes")
    require(papers.options.get("judge_by", "auc") in papers.figures, "figures")

    profile = papers.profile
    require(len(profile.columns) == len(papers.schema.columns), "profile")
    require(len(profile.vectors) == len(papers.schema.vectors), "profile")
    for main, vector in zip(profile.vectors, papers.schema.vectors, strict=True):
        if main is not None:
            require(vector.kind == "vector" and main.axes.shape[1:] == (vector.width,), "profile")
            require(bool(np.all(np.abs(main.axes) < _LARGEST_AXIS)), "profile")
    require(profile.usual_remoteness >= 0 and 0 <= profile.twin_share <= 1, "profile")
    for one, column in zip(profile.columns, papers.schema.columns, strict=True):
        require(_is_rising(one.edges) and one.counts.shape == (len(one.edges) + 2,), "profile")
        require(_are_places(one.counts, 2**31) and one.counts.any(), "profile")
        require(one.typical.shape == (3,) and _are_usable(one.typical), "profile")
        if column.kind == "category":  # One that was kept though empty has no levels.
            has_its_levels = len(one.edges) == len(column.levels)
            require(has_its_levels if column.levels else not one.counts[:-1].any(), "profile")
