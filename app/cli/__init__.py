"""The `amicus` command: the list of its subcommands, and its entry point."""

import atexit
import gc
import io
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer

import amicus
from amicus.app.cli.exit_status import ExitStatus, ExitStatusGroup, exit_with_error
from amicus.app.cli.terminal import show_warnings
from amicus.options import named_as_flags

# The sections of `--help`. A command is MODULE.FUNCTION in `commands/`, with a description of one line.
_SECTIONS = {
    "Grade outputs": {
        "score.score": "Grade a file of outputs, conversations or agents' runs.",
        "compare.compare": "Pick the better of two outputs.",
        "compare.rank": "Rank the outputs of each group.",
        "chat.chat": "Paste a text for a grade, ask why, and dispute it.",
        "rubric.rubric": "Draft, check, tune and show rubrics.",
    },
    "Test an app, in CI too": {
        "suite.init": "Write a small suite that runs with no key.",
        "generate.generate": "Write test questions and goals from documents.",
        "suite.run": "Call a suite's targets, grade them and apply its gates.",
        "diff.diff": "Show what changed between two runs or two systems.",
        "history.history": "Follow each criterion over many runs.",
    },
    "Read results": {
        "view.view": "Look through runs, items and traces in the browser.",
        "summary.summary": "Sum up, slice and gate a stored run.",
        "failures.failures": "Name the kinds of failure in a run, and count them.",
        "view.report": "Write a run as one HTML file.",
        "export.export": "Write a run's verdicts to a file.",
        "trace.trace": "Show an item's prompts, replies and tool calls.",
        "replay.replay": "Run an item again, and show what differs.",
    },
    "Check and improve the judge": {
        "review.review": "Accept or correct the judge's scores.",
        "agree.agree": "Measure agreement with people's labels.",
        "fit.fit": "Learn from labels how to weigh scores and evidence.",
        "fit.apply": "Apply a fit to a stored run, with no request.",
        "cascade.cascade": "Choose which judge decides when, with a guarantee.",
        "bench.bench": "Compare the modes on labelled items.",
        "audit.audit": "Test a judge for biases.",
        "exam.exam": "Examine judges without labels, and weigh a panel.",
    },
    "Serve other programs": {
        "serve.serve": "Grade items that are posted over HTTP.",
        "mcp.mcp": "Offer the judge and the tools to an MCP client.",
    },
    "Set up": {
        "doctor.doctor": "Report what the judge supports and which tools can run.",
        "tools.tools": "List the tools, with the cards that the judge reads.",
        "tools.measure": "Run tools with no judge.",
    },
}


class _LazyCommands(Mapping[str, Any]):
    """The commands by name. Looking one up imports its module."""

    def __init__(self) -> None:
        paths = (path.split(".") for section in _SECTIONS.values() for path in section)
        self._modules = {name: module for module, name in paths}

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)

    def __getitem__(self, name: str) -> Any:
        command = getattr(import_module(f"amicus.app.cli.commands.{self._modules[name]}"), name)
        if isinstance(command, typer.Typer):
            return typer.main.get_group(command)
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command()(command)
        return typer.main.get_command(single)


class _RootGroup(ExitStatusGroup):
    """Loads only the command that is run, and lists the commands in `--help` without loading any."""

    def __init__(self, **arguments: Any) -> None:
        arguments["commands"] = _LazyCommands()
        super().__init__(**arguments)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, section in _SECTIONS.items():
            rows = [(path.partition(".")[2].ljust(width), line) for path, line in section.items()]
            with formatter.section(title):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_RootGroup,
    help="Grade what LLM systems write and do, with a judge that consults tools and shows its evidence.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, which may hold API keys.
)


def _show_version(requested: bool) -> None:
    if requested:
        print(f"amicus {amicus.__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    show_warnings()


def _collect_less_garbage() -> None:
    """Puts off the first collection, since imports make little garbage, and skips the one at exit."""
    if _after_collection not in gc.callbacks:
        gc.set_threshold(200_000)
        gc.callbacks.append(_after_collection)
        atexit.register(gc.freeze)


def _after_collection(phase: str, details: object) -> None:
    gc.set_threshold(10_000)


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line with these arguments, or with the process's, and exits."""
    _collect_less_garbage()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with named_as_flags():
            app(arguments, prog_name="amicus")
    except SystemExit:
        raise
    except KeyboardInterrupt:
        sys.exit(ExitStatus.INTERRUPTED)
    except BaseException as error:
        exit_with_error(error)
