"""Run one library call as a command: progress, the summary, and the exit status."""

import io
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

import typer
from rich.console import Console, Group, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.text import Text

from kurves import progress
from kurves.calls import WrittenCall
from kurves.errors import InputError, in_a_command
from kurves.messages import LANGUAGES, Catalogue, catalogue, visible
from kurves.options import (
    BaselineOptions,
    CheckOptions,
    EvaluateOptions,
    OutputOptions,
    PredictOptions,
    defaults,
)
from kurves.report.lines import line

if TYPE_CHECKING:
    from kurves.api.result import Result

Command = Literal["knn", "scores", "predict", "check", "demo"]
_QUIET_SECONDS = 5
_WIDTH_IN_A_PIPE = 120
_GATE_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130  # Exit statuses.
_TEXTBOOK_GRID = {"k": [1, 5, 15, 30], "weights": "distance", "p": 2, "scaling": "standard"}


class _Display(progress.Listener):
    """A bar in a terminal; elsewhere, a line now and then."""

    def __init__(self, console: Console, say: Catalogue) -> None:
        self.console, self.say = console, say
        columns = (
            TextColumn("{task.description}"),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
        )
        self.bar = Progress(
            *columns,
            console=console,
            transient=True,
            refresh_per_second=5,
            disable=not console.is_terminal,
            redirect_stdout=False,
        )
        self.task = self.bar.add_task("", visible=False)
        self.announced = threading.Lock()
        self.last_line = time.monotonic()

    def stage(self, name: str, total: int) -> None:
        self.bar.reset(
            self.task, total=total, description=self.say(f"progress.{name}"), visible=True
        )

    def advance(self, steps: int) -> None:
        self.bar.advance(self.task, steps)
        [task] = self.bar.tasks  # It is hidden until the first stage, as during group detection.
        if self.bar.disable and task.visible and time.monotonic() > self.last_line + _QUIET_SECONDS:
            self.last_line = time.monotonic()
            self.console.print(f"{task.description}: {task.percentage:.0f}%")

    def set_aside(self, names: list[str]) -> None:
        self.console.print(self.say("progress.set_aside", files=self.say.join(names)), style="dim")

    def saved(self, model: Path | None) -> None:
        words = self.say("progress.saved" if model else "progress.not_saved", path=model)
        self.console.print(line(words), soft_wrap=True)

    def compiling(self) -> None:
        if self.announced.acquire(blocking=False):
            self.console.print(self.say("progress.compiling"), style="dim")


def default_out(command: Command) -> str:
    return {"predict": "kurves-scored", "check": "kurves-check"}.get(command, "kurves-report")


def _result(command: Command, files: list[Path], given: Mapping[str, object]) -> "Result":
    from kurves.api.checking import run_check
    from kurves.api.evaluation import run_evaluate
    from kurves.api.knn_baseline import run_baseline

    usual = defaults(BaselineOptions) | defaults(EvaluateOptions) | {"out": default_out(command)}
    call = WrittenCall.of_command(["kurves", command, *map(str, files)], given, usual)
    if command == "scores":
        return run_evaluate(files[0], None, cast(EvaluateOptions, given), call)
    if command == "check":
        return run_check(files[0], files[1], None, cast(CheckOptions, given), call)
    options = {**defaults(BaselineOptions), **given}
    if command == "knn":
        return run_baseline(files[0], None, cast(BaselineOptions, options), call)
    from sklearn.datasets import make_classification

    X, y = make_classification(
        n_samples=2000,
        n_features=20,
        n_informative=12,
        n_redundant=4,
        n_clusters_per_class=1,
        weights=[0.85, 0.15],
        flip_y=0.05,
        random_state=42,
    )
    return run_baseline(X, y, cast(BaselineOptions, options | _TEXTBOOK_GRID), call)


class _Finished(NamedTuple):
    summary: list[RenderableType]
    main_file: str
    passed: bool = True


def _finish(command: Command, files: list[Path], given: Mapping[str, object]) -> _Finished:
    if command == "predict":
        from kurves.api.scoring import run_predict

        options = cast(PredictOptions, {**defaults(PredictOptions), **given})
        return _Finished([run_predict(files[0], files[1], options).summary()], "scored.csv")
    from kurves.report import terminal

    finished = _result(command, files, given)._run
    summary: list[RenderableType] = [terminal.summary(finished)]
    if command == "demo":
        summary += ["", terminal.variants(finished), ""]
    return _Finished(summary, "report.html", finished.passes_the_gate)


def _show(finished: _Finished, out: Path, as_json: bool, errors: Console, say: Catalogue) -> None:
    console = Console(highlight=False, width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE)
    if as_json:
        sys.stdout.buffer.write((out.expanduser() / "result.json").read_bytes())
        console = errors
    else:
        console.print(Group(*finished.summary))
    key = "note.written" if finished.main_file == "report.html" else "scored.written"
    console.print(line(say(key, path=out / finished.main_file), "bold"), soft_wrap=True)


def run(command: Command, files: list[Path], given: Mapping[str, object], as_json: bool) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    errors, options = Console(stderr=True, highlight=False), cast(OutputOptions, given)
    say = catalogue(options["lang"] if options["lang"] in LANGUAGES else "en")
    try:
        with in_a_command():
            display = _Display(errors, say)
            with progress.listening(display), display.bar:
                finished = _finish(command, files, given)
        _show(finished, Path(options["out"] or ""), as_json, errors, say)
    except InputError as error:
        errors.print(
            Text.assemble((say("word.error"), "bold red"), visible(str(error))), soft_wrap=True
        )
        raise typer.Exit(_BAD_INPUT) from None
    except KeyboardInterrupt:
        errors.print(say("word.interrupted"))
        raise typer.Exit(_INTERRUPTED) from None
    if not finished.passed:
        errors.print(line(say("gate.failed"), "bold red"))
        raise typer.Exit(_GATE_FAILED)
