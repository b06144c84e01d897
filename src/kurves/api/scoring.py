"""kurves predict: score a file of any length with a saved model."""

import json
import sys
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

import numpy as np

from kurves import progress, threads
from kurves.api import arguments
from kurves.errors import DriftWarning, InputError, option, worded
from kurves.estimators.predictor import decided_columns
from kurves.evaluation.evidence import Finding
from kurves.messages import catalogue
from kurves.options import PredictOptions, as_list
from kurves.report import csv_writing, folder
from kurves.report.findings import finding_text
from kurves.report.scored import Scored
from kurves.search.cluster import searching
from kurves.search.local import Search, search_here
from kurves.shipping import model_file
from kurves.shipping.shipment import Shipment
from kurves.shipping.watch import Watch
from kurves.tables.drift import refuse_unusable
from kurves.tables.features import Features
from kurves.tables.files.parts import read_parts
from kurves.tables.files.request import Request
from kurves.tables.table import Table

_MOST_WARNED = 3
_PACKAGE = str(Path(__file__).parents[1])


def warn_of(findings: list[Finding], lang: str) -> None:
    if findings:
        say = catalogue(lang)
        texts = (finding_text(finding, say) for finding in findings[:_MOST_WARNED])
        callers = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
        own_frames = sum(1 for _ in takewhile(lambda name: name.startswith(_PACKAGE), callers))
        warnings.warn(say.sentences(texts), DriftWarning, stacklevel=own_frames + 1)


@dataclass(kw_only=True)
class _Job:
    """Its three files are made in order, as the later ones need all the rows to have been read."""

    shipment: Shipment
    request: Request
    options: PredictOptions
    watch: Watch
    cluster: Search | None
    explained: dict[int, Features] = field(default_factory=dict)
    scored: Scored | None = None

    def _scored_parts(self) -> Iterator[csv_writing.Columns]:
        predictor, papers = self.shipment.predictor, self.shipment.papers
        parts, wanted = read_parts(self.request), as_list(self.options["explain"])
        progress.current().stage("scoring", parts.rows)
        for part in parts.tables:
            part = papers.schema.read(part)
            features = self.watch.read(part)
            if part.rows == parts.rows:  # The whole table, whose faults should show at once.
                self._refuse(part)
            places = ((row, row - 1 - part.rows_before) for row in wanted)
            self.explained |= {
                row: features[at : at + 1] for row, at in places if 0 <= at < part.rows
            }
            scores = predictor.scores(features, self.cluster)
            self.watch.count(scores)
            decided = decided_columns(
                predictor.problem, scores, papers.threshold, predictor.classes
            )
            yield {
                **csv_writing.beside(part.columns_but(papers.schema.too_long_to_copy), decided),
                **decided,
            }
        self._refuse(part)

    def _refuse(self, last: Table) -> None:
        if not self.options["allow_drift"]:
            refuse_unusable(self.watch.tally.drifts(), last)
        rows = last.rows_before + last.rows
        for row in as_list(self.options["explain"]):
            if not 1 <= row <= rows:
                raise InputError(
                    worded(
                        "{option}: there is no such data row. Give one from 1 to {rows:,}.",
                        option=option("explain", row),
                        rows=rows,
                    )
                )

    def write_scores(self, path: Path) -> None:
        csv_writing.write_parts(self._scored_parts(), path)

    def write_neighbours(self, path: Path) -> None:
        rows = np.array(list(self.explained))
        features = Features.join(list(self.explained.values()))
        found = self.shipment.predictor.neighbours(features, rows, self.shipment.data_rows)
        path.write_bytes(csv_writing.to_csv(found))

    def write_summary(self, path: Path) -> None:
        self.scored = Scored(
            shipment=self.shipment,
            decided=self.watch.decided.tolist(),
            findings=self.watch.findings(),
            is_explained=bool(self.explained),
            lang=self.options["lang"],
        )
        text = json.dumps(self.scored.to_dict(), indent=1, ensure_ascii=False, allow_nan=False)
        path.write_text(text + "\n", encoding="utf-8", newline="")


def run_predict(model: Path, new: Path, options: PredictOptions) -> Scored:
    with arguments.errors_explained(options["lang"]), threads.limit(options["jobs"]):
        shipment = model_file.load(model.expanduser())
        request = Request(
            path=new.expanduser(),
            wanted=shipment.papers.schema.needed,
            encoding=options["encoding"],
            sheet=options["sheet"],
            sheet_option="sheet",
            besides=None,
            or_same=False,
        )
        with searching(options["scheduler"], options["client"]) as search:
            job = _Job(
                shipment=shipment,
                request=request,
                options=options,
                watch=Watch(shipment, "predict"),
                cluster=None if search is search_here else search,
            )
            files: dict[str, folder.Content] = {"scored.csv": job.write_scores}
            if as_list(options["explain"]):
                files["neighbors.csv"] = job.write_neighbours
            files["result.json"] = job.write_summary
            out = Path(options["out"] or "").expanduser()
            folder.write(out, files, arguments.paths_in(model, new))
    assert job.scored is not None
    return job.scored
