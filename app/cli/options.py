"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

from pydantic import ValidationError
from typer import Argument, Option

from amicus.agent.spec import Flag, flags
from amicus.agent.trusted_hosts import check_servers
from amicus.errors import InputError, invalid
from amicus.eval_runs.datasets.loader import Mapped, with_tool_fields
from amicus.scale import Scale
from amicus.tools.selection import choose_tools
from amicus.user_files import read_text

File = Annotated[
    Path,
    Argument(metavar="FILE", help="The items: JSON Lines, JSON, CSV, TSV, xlsx or Parquet; - for stdin."),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run's folder.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The run's folder. The same one again resumes.")]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Take only the first N rows.")]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate requests, tokens, cost and time.")]
Columns = Annotated[
    list[str] | None, Option("--map", metavar="FIELD=COLUMN", help="Name a column. Repeatable.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Command = Callable[..., None]

# The arguments of `Judge` that were given as flags.
JudgeOptions = dict[str, Any]

# Groups of `Spec` fields that some commands leave out.
RUBRIC = ("rubric", "criteria", "scale")
FIT = ("fit", "with_runs")
REMOTE_RUNNERS = ("batch_api", "ray")


def mapped(file: Path, columns: list[str] | None, tools: str | None = None) -> Mapped:
    """Returns the file with the column names from `--map`.

    Pass `tools` if the file is read before a judge exists, so that the fields that they read are kept.
    """
    entries = [entry.partition("=") for flag in columns or () for entry in flag.split(",")]
    if not all(all(entry) for entry in entries):
        raise InputError("Write --map as FIELD=COLUMN, such as --map output=model_reply.")
    named = {field.strip(): column.strip() for field, _, column in entries}
    check_servers(tools)
    return with_tool_fields(Mapped(file, named), choose_tools(tools))


def human_scales(given: list[str] | None) -> dict[str, Scale]:
    """Parses `--human-scale` into scales by criterion. A scale without a criterion has the key ""."""
    written = (entry.rpartition("=") for entry in given or ())
    return {name.strip(): found for name, _, text in written if (found := read_scale(text, "--human-scale"))}


def read_scale(written: str | None, flag: str) -> Scale | None:
    """Parses a scale, and names `flag` in the error if it is not valid."""
    try:
        return Scale.model_validate(written) if written else None
    except ValidationError as error:
        raise invalid(flag, error) from error


def with_judge_options(
    *, without: Collection[str] = (), only: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Adds the judge's flags to a command, and passes their values to it as the dict `options`.

    Typer cannot nest options, so the command's signature is rewritten. `only` and `without` name fields
    of `Spec`.
    """
    chosen = {
        name: flag for name, flag in flags().items() if name in (only or [name]) and name not in without
    }
    judge_parameters = [_parameter(name, flag) for name, flag in chosen.items()]

    def decorate(command: Command) -> Command:
        parameters = [
            entry
            for own in inspect.signature(command, eval_str=True).parameters.values()
            for entry in (judge_parameters if own.name == "options" else [own.replace(kind=own.KEYWORD_ONLY)])
        ]

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            written = {name: given.pop(name) for name in chosen}
            options = {
                "model" if name == "judge" else name: _argument(name, value)
                for name, value in written.items()
                if value is not None
            }
            command(options=options, **given)

        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _parameter(name: str, flag: Flag) -> inspect.Parameter:
    """Builds the parameter for a flag. Its value stays a string, which `Spec` validates."""
    kind: Any = bool | None if not flag.metavar else list[str] | None if flag.repeats else str | None
    option = Option(flag.name or f"--{name.replace('_', '-')}", metavar=flag.metavar or None, help=flag.help)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )


def _argument(name: str, value: Any) -> object:
    return read_text(Path(value)).strip() if flags()[name].from_file else value
