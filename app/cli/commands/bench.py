"""`amicus bench`: compares a judge's modes on labelled items."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import AsJson, Columns, File, JudgeOptions, Limit, Out, mapped, with_judge_options
from amicus.app.cli.progress import ProgressBar
from amicus.app.cli.run_folder import new_run_folder, resumable
from amicus.app.cli.terminal import interval, number, say, show_json, show_table, with_interval
from amicus.errors import counted

if TYPE_CHECKING:
    from amicus.eval_runs.studies.agreement.bench import Bench

_TITLES = {"spearman": "Spearman", "auc": "AUC", "accuracy": "accuracy"}


@with_judge_options(without=["mode"])
def bench(
    file: File,
    options: JudgeOptions,
    modes: Annotated[
        str, typer.Option(metavar="A,B", help="The first is the baseline.")
    ] = "plain,fusion,agent",
    out: Out = None,
    limit: Limit = None,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Run plain, fusion and agent on labelled items, and show agreement beside cost."""
    from amicus.eval_runs.studies.agreement.bench import bench as run_bench

    folder = out or new_run_folder(file)
    with resumable(folder), ProgressBar() as progress:
        report = run_bench(
            mapped(file, columns),
            folder,
            limit,
            [mode.strip() for mode in modes.split(",")],
            **options,
            on_event=progress,
        )
    if as_json:
        show_json(report)
    else:
        show_bench(report)
        say(f"The runs are in {folder}.")
    if report.compared < report.items:
        raise typer.Exit(ExitStatus.INCOMPLETE)


def show_bench(report: Bench) -> None:
    """Prints each mode's agreement, its gain over the first mode, its cost, and the effect of each tool."""
    modes, first = report.modes.values(), next(iter(report.modes))
    rows: list[Sequence[object]] = []
    for name, title in _TITLES.items():
        if name == "spearman" or any(getattr(mode, name) is not None for mode in modes):
            gains = [mode.differences.get(name) for mode in modes]
            rows.append([title, *(number(getattr(mode, name), 3) for mode in modes)])
            rows.append(
                [
                    f"  less {first} (95%)",
                    *(with_interval(g.difference, g.interval) if g else "" for g in gains),
                ]
            )
    rows += [
        ["Spearman, 95% interval", *(interval(mode.interval) for mode in modes)],
        *(
            [f"  {name}", *(number(m.criteria[name], 3) for m in modes)]
            for name in report.modes[first].criteria
        ),
        ["unscored", *(mode.unscored for mode in modes)],
        ["requests", *(f"{mode.usage.requests:,}" for mode in modes)],
        ["tokens", *(f"{mode.usage.input_tokens + mode.usage.output_tokens:,}" for mode in modes)],
        ["cost, $", *(number(mode.cost, 4) for mode in modes)],
        ["tool calls", *(f"{mode.tool_calls:,}" for mode in modes)],
    ]
    show_table(["", *report.modes], rows)
    effects = [
        [mode, tool, e.calls, e.items, e.faults, e.closer, e.further]
        for mode, result in report.modes.items()
        for tool, e in result.tools.items()
    ]
    if effects:
        show_table(
            ["mode", "tool", "calls", "items", "with a fault", "closer to people", "further"], effects, 2
        )
    say(f"Agreement is on the {counted(report.compared, 'item')} that every mode scored.")
