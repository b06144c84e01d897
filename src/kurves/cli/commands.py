"""The commands, made from `kurves.options`. Nothing heavy is imported until one runs."""

import atexit
import gc
import inspect
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, get_origin

import typer

import kurves
from kurves import memory, options
from kurves.cli.running import Command, default_out, run
from kurves.options import Option

_JSON = Option(
    "Output and running", None, "Print result.json in place of the summary.", bool, False
)
_FILE = typer.Argument(
    metavar="FILE", help="CSV, Excel, Parquet, JSON or another table.", readable=False
)
_MODEL = typer.Argument(metavar="MODEL", help="A file that --save wrote.", readable=False)
_OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    help="A k-nearest-neighbour baseline, and an honest judge of any classifier.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"kurves {kurves.__version__}")
        raise typer.Exit


@app.callback()
def _(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Carries --version."""


def _parameter(command: Command, name: str, option: Option, is_required: bool) -> inspect.Parameter:
    default = default_out(command) if name == "out" else option.default
    repeats = " Repeat it for each." if get_origin(option.typed) is list else ""
    flag = typer.Option(
        "--" + name.replace("_", "-"),
        *filter(None, [option.alias]),
        help=option.help + repeats,
        metavar=option.metavar or "",
        rich_help_panel=option.panel,
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if is_required else default,
        annotation=Annotated[option.typed, flag],
    )


def _add_command(
    name: Command, summary: str, declared: Mapping[str, Option], required: Collection[str] = ()
) -> None:
    def command(
        *, json: bool, model: Path | None = None, file: Path | None = None, **given: object
    ) -> None:
        run(name, [path for path in (model, file) if path], given, json)

    typed = {key: option for key, option in declared.items() if option.typed} | {"json": _JSON}
    parameters = [_parameter(name, key, option, key in required) for key, option in typed.items()]
    keyword = inspect.Parameter.KEYWORD_ONLY
    if name != "demo":
        parameters.insert(0, inspect.Parameter("file", keyword, annotation=Annotated[Path, _FILE]))
    if name in ("predict", "check"):
        parameters.insert(
            0, inspect.Parameter("model", keyword, annotation=Annotated[Path, _MODEL])
        )
    # Typer reads the options from a function's signature.
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(name, help=summary)(command)


_KNN_OPTIONS = options.declared(options.BaselineOptions)
_add_command("knn", "Tune a KNN baseline on a table and evaluate it.", _KNN_OPTIONS, ["target"])
_add_command(
    "scores",
    "Evaluate any model's scores.",
    options.declared(options.EvaluateOptions),
    ["target"],
)
_add_command(
    "predict", "Score new rows with a saved model.", options.declared(options.PredictOptions)
)
_add_command(
    "check",
    "Judge a saved model on new, labelled rows: has it got worse?",
    options.declared(options.CheckOptions),
)
_add_command(
    "demo",
    "Run the textbook experiment on generated data: k = 1, 5, 15 and 30 side by side.",
    {"holdout": _KNN_OPTIONS["holdout"], **options.declared(options.RunOptions)},
)


def main() -> None:
    memory.spare_address_space()
    # The libraries make millions of long-lived objects; scanning them again and again, and once
    # more at exit, would take a fifth of a small run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    app(prog_name="kurves")
