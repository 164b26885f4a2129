"""The `amicus` command: the list of its subcommands, and its entry point."""

import io
import sys
from collections.abc import Callable
from itertools import chain
from typing import Annotated, Any

import typer

import amicus
from amicus.app.cli.commands import (
    agree,
    audit,
    bench,
    chat,
    compare,
    diff,
    doctor,
    exam,
    export,
    fit,
    mcp,
    replay,
    review,
    rubric,
    score,
    serve,
    suite,
    summary,
    tools,
    trace,
    view,
)
from amicus.app.cli.exit_status import ExitStatus, ExitStatusGroup, exit_with_error
from amicus.app.cli.terminal import show_warnings
from amicus.options import named_as_flags

# The sections of `--help`. Each has its commands, with a description that fits on one line.
_SECTIONS: dict[str, dict[Callable[..., None] | typer.Typer, str]] = {
    "Grade outputs": {
        score.score: "Grade a file of outputs, conversations or agents' runs.",
        compare.compare: "Pick the better of two outputs.",
        compare.rank: "Rank the outputs of each group.",
        chat.chat: "Paste a text for a grade, ask why, and dispute it.",
        rubric.app: "Draft, check, tune and show rubrics.",
    },
    "Test an app, in CI too": {
        suite.init: "Write a small suite that runs with no key.",
        suite.run: "Call a suite's targets, grade them and apply its gates.",
        diff.diff: "Show what changed between two runs or two systems.",
    },
    "Read results": {
        view.view: "Look through runs, items and traces in the browser.",
        summary.summary: "Sum up, slice and gate a stored run.",
        view.report: "Write a run as one HTML file.",
        export.export: "Write a run's verdicts to a file.",
        trace.trace: "Show an item's prompts, replies and tool calls.",
        replay.replay: "Run an item again, and show what differs.",
    },
    "Check and improve the judge": {
        review.review: "Accept or correct the judge's scores.",
        agree.agree: "Measure agreement with people's labels.",
        fit.fit: "Learn from labels how to weigh scores and evidence.",
        fit.apply: "Apply a fit to a stored run, with no request.",
        bench.bench: "Compare the modes on labelled items.",
        audit.audit: "Test a judge for biases.",
        exam.exam: "Examine judges without labels, and weigh a panel.",
    },
    "Serve other programs": {
        serve.serve: "Grade items that are posted over HTTP.",
        mcp.mcp: "Offer the judge and the tools to an MCP client.",
    },
    "Set up": {
        doctor.doctor: "Report what the judge supports and which tools can run.",
        tools.tools: "List the tools, with the cards that the judge reads.",
        tools.measure: "Run tools with no judge.",
    },
}


class _SectionedGroup(ExitStatusGroup):
    """Lists the commands in `--help` by section."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(_name(each).ljust(width), line) for each, line in commands.items()])


def _name(command: Callable[..., None] | typer.Typer) -> str:
    return "rubric" if isinstance(command, typer.Typer) else command.__name__


app = typer.Typer(
    cls=_SectionedGroup,
    help="Grade what LLM systems write and do, with a judge that consults tools and shows its evidence.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, which may hold API keys.
)

for command in chain(*_SECTIONS.values()):
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=_name(command))
    else:
        app.command()(command)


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


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line with these arguments, or with the process's, and exits."""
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
