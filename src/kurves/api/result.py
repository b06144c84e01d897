"""What a run gives back."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
import pyarrow as pa
from rich.console import Console

from kurves.api.arguments import errors_explained
from kurves.api.scoring import warn_of
from kurves.arrays import Floats, Frame, Matrix, TableLike
from kurves.baselines.raw_columns import raw_rows
from kurves.baselines.run import Plottable, Run
from kurves.errors import InputError, worded
from kurves.estimators.predictor import decided_columns
from kurves.evaluation.judge import judge
from kurves.evaluation.records import Model
from kurves.evaluation.score_checks import by_urgency
from kurves.metrics.rules import rule_from
from kurves.options import Folder, RuleOptions, with_keywords
from kurves.report import csv_files, folder, measures, result_json, terminal
from kurves.report.csv_writing import Columns, beside, to_csv
from kurves.shipping import model_file
from kurves.shipping.packing import shipment_of
from kurves.shipping.shipment import Shipment
from kurves.shipping.watch import Watch
from kurves.tables import sources
from kurves.tables.drift import Tally, refuse_unusable
from kurves.tables.features import Features
from kurves.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from kurves.api.shipped_model import ShippedModel
    from kurves.baselines.fitted import Fitted

_SUMMARY_WIDTH = 100


@dataclass(frozen=True, kw_only=True)
class RowsToScore:
    columns: dict[str, pa.ChunkedArray]
    features: Features
    tally: Tally
    scores: Matrix | None = None


class Predictions(NamedTuple):
    """What a run was asked to write about single rows. `identifiers` name the judged ones."""

    identifiers: dict[str, pa.ChunkedArray]
    to_score: RowsToScore | None = None
    explained: Sequence[int] = ()
    allow_drift: bool = False


class Result(Plottable):
    """A finished run of `baseline` or `evaluate`.

    In a notebook it shows the report, and printed, the summary.

    Examples
    --------
    >>> import kurves
    >>> result = kurves.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> print(result)  # doctest: +ELLIPSIS
    4 rows · positive class “1” (50.0%) · scores as given
    ...
    """

    def __init__(
        self,
        run: Run,
        inputs: tuple[Path, ...],
        library: sources.Library | None,
        predictions: Predictions | None = None,
        fitted: "Fitted | None" = None,
    ) -> None:
        super().__init__(run)
        self._inputs, self._library = inputs, library
        self._predictions, self._fitted = predictions, fitted
        if predictions and predictions.to_score:
            self._add_drift(predictions.to_score)

    def _add_drift(self, new: RowsToScore) -> None:
        """The share that is flagged depends on the rule, so this is done for each."""
        assert new.scores is not None
        watch = Watch(self._shipment, "predict", new.tally)
        watch.see(new.features)
        watch.count(new.scores)
        findings = by_urgency([*self._run.findings, *watch.findings()])
        self._run = replace(self._run, findings=findings)

    @with_keywords(RuleOptions)
    def at(self, **options: Unpack[RuleOptions]) -> "Result":
        """The same run under another threshold rule. The prevalence stays unless it is given.

        Parameters
        ----------
        {options}

        Returns
        -------
        Result
            A new result, made without searching again.

        Examples
        --------
        >>> import kurves
        >>> result = kurves.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).at(threshold=0.5)
        >>> result.to_dict()["models"]["model"]["decision"]["recall"]
        0.5
        """
        if options["prevalence"] is None:
            options["prevalence"] = self._run.rule.prevalence
        with errors_explained(self._run.lang):
            criteria = replace(self._run.criteria, rule=rule_from(options))
            assessment = judge(self._run.evidence, criteria)
        run = replace(self._run, **vars(assessment), call=self._run.call.under(options))
        return Result(run, self._inputs, self._library, self._predictions, self._fitted)

    def metrics(self) -> Frame:
        """The table of metrics.csv, with a row for each model and measure.

        Returns
        -------
        DataFrame or Table
            `model`, `measure`, `value`, and the 95% interval's `low` and `high`: in pandas or Polars
            if the run was given that, else in Arrow.

        Examples
        --------
        >>> import kurves
        >>> first = kurves.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).metrics().to_pylist()[0]
        >>> first["measure"], first["value"]
        ('auc', 0.75)
        """
        return sources.in_library(self._library, measures.columns(self._run))

    def to_dict(self) -> dict[str, Any]:
        """The content of result.json.

        Returns
        -------
        dict
            Every figure, in JSON's types.

        Examples
        --------
        >>> import kurves
        >>> kurves.evaluate([0, 0, 1], [0.1, 0.4, 0.8]).to_dict()["labels"]
        {'0': 2, '1': 1}
        """
        return result_json.to_dict(self._run)

    def to_html(self) -> str:
        """The content of report.html.

        Returns
        -------
        str
            One page that needs no network.

        Examples
        --------
        >>> import kurves
        >>> "Verdict" in kurves.evaluate([0, 0, 1], [0.1, 0.4, 0.8]).to_html()
        True
        """
        from kurves.report import page

        return page.to_html(self._run)

    def plot(self, axes: "Sequence[Axes] | None" = None) -> "Figure":
        """The ROC and PR curves.

        Parameters
        ----------
        axes
            Two Axes to draw on. Without them, a new figure is made.

        Returns
        -------
        Figure
            The figure that holds the curves.

        Examples
        --------
        >>> import kurves
        >>> kurves.evaluate([0, 0, 1], [0.1, 0.4, 0.8]).plot().savefig("curves.pdf")
        """
        from kurves.plots import plot_curves

        return plot_curves(self, axes)

    def _files(self) -> dict[str, bytes]:
        from kurves.plots import render

        files = {
            "report.html": self.to_html().encode(),
            "result.json": result_json.to_json(self._run),
            "curves.png": render.png(self.plot),
            "curves.svg": render.svg(self.plot, "curves")[0].encode(),
        }
        tables = {
            "thresholds.csv": csv_files.thresholds(self._run),
            "metrics.csv": measures.columns(self._run),
        }
        if asked := self._predictions:
            tables["predictions.csv"] = csv_files.predictions(self._run, asked.identifiers)
            if asked.to_score and asked.to_score.scores is not None:
                decided = self._decided(asked.to_score.scores, self._run.models[0])
                tables["scored.csv"] = {**beside(asked.to_score.columns, decided), **decided}
            if asked.explained:
                tables["neighbors.csv"] = self._baseline.neighbours_of_rows(asked.explained)
        return files | {name: to_csv(columns) for name, columns in tables.items()}

    def save(self, out: Folder = "kurves-report") -> Path:
        """Write the report and its files.

        Parameters
        ----------
        out
            The folder, which is made if need be.

        Returns
        -------
        Path
            That of report.html.

        Examples
        --------
        >>> import kurves
        >>> kurves.evaluate([0, 0, 1], [0.1, 0.4, 0.8]).save("report").as_posix()
        'report/report.html'
        """
        with errors_explained(self._run.lang):
            folder.write(Path(out).expanduser(), self._files(), self._inputs)
        return Path(out) / "report.html"

    @property
    def _baseline(self) -> "Fitted":
        if self._fitted is None:
            raise InputError(
                worded("This result judged given scores and has no model. Use kurves.baseline.")
            )
        return self._fitted

    @cached_property
    def _shipment(self) -> Shipment:
        with errors_explained(self._run.lang):
            return shipment_of(self._run, self._baseline)

    @cached_property
    def _model(self) -> "ShippedModel":
        from kurves.api.shipped_model import ShippedModel

        return ShippedModel._of(self._shipment)

    @property
    def model(self) -> "ShippedModel":
        """The final KNN model, whose `predict` decides at the run's threshold.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> import kurves
        >>> X, y = load_iris(return_X_y=True)
        >>> kurves.baseline(X, y).model.predict(X[:2]).tolist()
        [0, 0]
        """
        return self._model

    def save_model(self, path: Folder) -> Path:
        """Write the final KNN model for `kurves.load`. The file holds the training rows.

        Parameters
        ----------
        path
            Its name, such as churn.kurves.

        Returns
        -------
        Path
            That path.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> import kurves
        >>> kurves.baseline(*load_iris(return_X_y=True)).save_model("iris.kurves").name
        'iris.kurves'
        """
        with errors_explained(self._run.lang):
            model_file.save(self._shipment, Path(path).expanduser(), self._inputs)
        return Path(path)

    def _decided(self, scores: Matrix, model: Model) -> Columns:
        predictor, threshold = self._baseline.predictor, self._run.threshold_of(model)
        return decided_columns(predictor.problem, scores, threshold, predictor.classes)

    def _rival_scores(self, name: str, source: TableLike, new: Table, features: Features) -> Floats:
        if name not in self._baseline.rivals:
            raise InputError(
                worded(
                    "{name!r} is a column of scores and was not fitted here, so it cannot score new rows.",
                    name=name,
                )
            )
        schema, rows = self._baseline.schema, np.arange(new.rows)
        return self._baseline.rivals[name].scores(
            features, lambda: raw_rows(source, new, schema)(rows)
        )

    def predict(
        self,
        table: TableLike,
        *,
        model: str | None = None,
        sheet: str | None = None,
        allow_drift: bool = False,
    ) -> Frame:
        """Score new rows with a final model, and decide at its threshold.

        Parameters
        ----------
        table
            A path or a table with the columns of training. If they have drifted, it warns.
        model
            The name of a rival that was fitted here. By default, the KNN baseline scores.
        sheet
            The sheet of a workbook.
        allow_drift
            Score the rows even if a column is unusable.

        Returns
        -------
        DataFrame or Table
            `score` and `decision` for each row: in pandas or Polars if given that, else in Arrow.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> import kurves
        >>> X, y = load_iris(return_X_y=True)
        >>> kurves.baseline(X, y == 0).predict(X[[0, 99]])["decision"].to_pylist()
        [True, False]
        """
        with errors_explained(self._run.lang):
            schema, chosen = self._baseline.schema, self._run.named(model)
            new = schema.read(sources.read(table, schema.needed, sheet) if sheet else table)
            watch = Watch(self._shipment, "predict")
            features = watch.read(new)
            if not (allow_drift or (self._predictions and self._predictions.allow_drift)):
                refuse_unusable(watch.tally.drifts(), new)
            if chosen is self._run.models[0]:
                scores = self._baseline.predictor.scores(features)
            else:
                scores = self._rival_scores(chosen.name, table, new, features)
        warn_of(watch.columns(), self._run.lang)
        return sources.like(table, self._decided(scores, chosen))

    def neighbors(self, rows: int | TableLike) -> Frame:
        """The training rows behind a score.

        Parameters
        ----------
        rows
            A data row's number, from 1, for its out-of-fold score; or a table of new rows.

        Returns
        -------
        DataFrame or Table
            `row`, `neighbor`, `label`, `distance` and `vote`, the neighbour's share of the vote.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> import kurves
        >>> votes = kurves.baseline(*load_iris(return_X_y=True)).neighbors(17)["vote"]
        >>> round(sum(votes.to_pylist()), 9)
        1.0
        """
        fitted = self._baseline
        with errors_explained(self._run.lang):
            if isinstance(rows, int | Integral):
                return sources.in_library(None, fitted.neighbours_of_rows([int(rows)]))
            features = fitted.schema.encode(fitted.schema.read(rows))
        return sources.in_library(sources.library_of(rows), fitted.neighbours_of_new(features))

    def __repr__(self) -> str:
        out = io.StringIO()
        console = Console(file=out, width=_SUMMARY_WIDTH, color_system=None, force_jupyter=False)
        console.print(terminal.summary(self._run))
        return "\n".join(line.rstrip() for line in out.getvalue().splitlines())

    def _repr_html_(self) -> str:
        from kurves.report import page

        return page.to_frame(self._run)
