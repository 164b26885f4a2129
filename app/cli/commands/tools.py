"""`amicus tools` and `amicus measure`: list the tools, and run them without a judge."""

from contextlib import aclosing
from typing import Annotated

import typer
from typer import Option

from amicus.agent.spec import Spec
from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import AsJson, Columns, File, JudgeOptions, Limit, mapped, with_judge_options
from amicus.app.cli.terminal import print_json, say, show_json
from amicus.errors import InputError, needs_extra
from amicus.event_loop import run
from amicus.prompts.rubric_files import load_rubric
from amicus.tools.base import identity, models_of
from amicus.tools.selection import choose_tools, every_tool


def tools(as_json: AsJson = False) -> None:
    """List the tools, with the cards that the judge reads."""
    found = every_tool()
    if as_json:
        show_json(
            [t.card.model_dump() | {"installed": t.card.installed, "options": identity(t)} for t in found]
        )
        return
    for tool in found:
        card = tool.card
        models = models_of(tool)
        say(card.name, "bold")
        say(f"  {card.measures}\n  {card.reading}\n  Blind spots: {card.blind_spots}")
        needs = " or ".join(card.needs) or "only the output"
        say(f"  Needs {needs}. Cost: {card.cost}. Model: {', '.join(models) or 'none'}.\n", "dim")
    if missing := [tool.card.name for tool in found if not tool.card.installed]:
        say(needs_extra(f"Each of {', '.join(missing)}", "local"), "yellow")


@with_judge_options(only=["files", "files_root", "tool_timeout", "cache"])
def measure(
    file: File,
    options: JudgeOptions,
    names: Annotated[
        str | None, Option("--tools", metavar="A,B", help="Names, NAME:MODEL, or a .py file.")
    ] = None,
    rubric: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Take tools and options from here.")
    ] = None,
    limit: Limit = None,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Run tools with no judge, and print a line of JSON evidence for each item."""
    from amicus.eval_runs import measurements
    from amicus.eval_runs.datasets.attachments import Attacher

    chosen = choose_tools(names, load_rubric(rubric) if rubric else None)
    if not chosen:
        raise InputError("Name the tools to run with --tools or --rubric. `amicus tools` lists them.")

    spec = Spec.resolve(**options)
    attacher = Attacher.of(spec.files, spec.files_root)
    measured = measurements.measure(
        mapped(file, columns), chosen, limit, spec.caches_tools, spec.tool_timeout, attacher
    )

    async def print_all() -> bool:
        failed = False
        async with aclosing(measured) as results:
            async for result in results:
                print_json(result.model_dump_json())
                failed |= bool(result.errors)
        return failed

    if run(print_all()):
        raise typer.Exit(ExitStatus.INCOMPLETE)
