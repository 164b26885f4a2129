"""`amicus cascade`: chooses thresholds that guarantee agreement, and writes their panel file."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from amicus.agent.panels.panel_file import PANEL_FILE
from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import AsJson
from amicus.app.cli.terminal import number, say, show_json, show_table
from amicus.errors import InputError

if TYPE_CHECKING:
    from amicus.eval_runs.studies.cascade.report import CascadeReport, Outcome

_BAR_WIDTH = 20


def cascade(
    folders: Annotated[
        list[Path], Argument(metavar="RUN...", help="Each judge's run of the same items, cheapest first.")
    ],
    agreement: Annotated[
        float, Option(metavar="SHARE", help="How often the kept verdicts must agree with people.")
    ] = 0.9,
    out: Annotated[Path, Option(metavar="FILE", help="The panel file to write.")] = Path("panel.yaml"),
    within: Annotated[
        float | None,
        Option(min=0, metavar="POINTS", help="How far a score may be from its label. Default: 1 on 1-5."),
    ] = None,
    criterion: Annotated[
        list[str] | None, Option(metavar="NAME", help="Cover only this criterion. Repeatable.")
    ] = None,
    ignore_labels: Annotated[
        bool, Option("--ignore-labels", help="Guarantee agreement with the last judge, not with people.")
    ] = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Write the reliability plot as a PNG.")] = None,
    as_json: AsJson = False,
) -> None:
    """Choose when a cheap judge decides, when a dear one does and when people do, with a guarantee."""
    from amicus.eval_runs.store.run import LatestInput
    from amicus.eval_runs.studies.cascade.report import CascadeStudy

    if not 0 < agreement < 1:
        raise InputError(
            "--agreement is a share above 0 and under 1, such as 0.9. No sample can guarantee 1."
        )
    if out.suffix.lower() not in (".yaml", ".yml", ".json"):
        raise InputError(f"--out is the panel file to write, such as panel.yaml, and {out} is not one.")
    PANEL_FILE.check(out)
    study = CascadeStudy([LatestInput(folder) for folder in folders], criterion or (), within, ignore_labels)
    report, panel = study.report(agreement), study.panel(agreement)
    if plot and report.reliability:
        from amicus.app.cli.commands.agree_plots import write_reliability_plot

        write_reliability_plot(report.reliability, plot)
    elif plot:
        report.notes.append(f"{plot} was not written: the plot needs people's labels and a target in reach.")
    if panel:
        panel.save(out)
    if as_json:
        show_json(report.model_dump(mode="json") | {"panel": str(out) if panel else None})
    else:
        _show(report, out)
    if not panel:
        raise Exit(ExitStatus.GATE_FAILED)


def _show(report: CascadeReport, out: Path) -> None:
    source = "labels by people" if report.agrees_with == "people" else f"the verdicts of {report.agrees_with}"
    say(f"{report.items:,} items in {report.groups:,} groups, with {source}. They must be a random sample.")
    headings = ["target", "agreement", "decided", "by stage", "left to people", "cost of 1,000"]
    show_table(headings, map(_target_cells, report.targets))
    if report.last_judge_cost:
        say(f"The last judge alone costs {_thousand(report.last_judge_cost)} for 1,000.")
    for note in report.notes:
        say(note, "yellow")
    if not report.guarantee:
        return _show_out_of_reach(report, out)
    show_table(
        ["judge", "threshold", "asked", "decides"],
        (
            [
                s.judge,
                "not asked" if s.threshold is None else f"{s.threshold:.6g}",
                f"{s.asked:.0%}",
                f"{s.decided:.0%}",
            ]
            for s in report.chosen.stages
        ),
    )
    if report.reliability:
        say("Reliability on held-out labels. A bar is the agreement, and | the calibrated chance.")
        show_table(
            ["0 to 1", "verdicts", "chance", "agreement"],
            (
                [_bar(b.agreement, b.chance), b.verdicts, number(b.chance), number(b.agreement)]
                for b in report.reliability
            ),
        )
    say(report.guarantee, "bold green")
    say(f"To use it, add --panel {shlex.quote(str(out))}")


def _show_out_of_reach(report: CascadeReport, out: Path) -> None:
    say(f"An agreement of {report.chosen.target:g} is out of reach, so {out} was not written.", "bold red")
    if best := report.in_reach:
        say(f"The highest in reach is --agreement {best.target:g}, which decides {best.decided:.0%}.")
    else:
        say("No agreement of 0.5 or more is in reach.")
    if report.more_labels:
        what = "labels" if report.agrees_with == "people" else "items"
        say(f"About {report.more_labels:,} more {what}, of new groups, could reach {report.chosen.target:g}.")
    else:
        say("More labels are unlikely to help: even sure verdicts agree too seldom. Try a stronger judge.")


def _target_cells(outcome: Outcome) -> list[str]:
    if not outcome.stages:
        return [f"{outcome.target:g}", "out of reach"]
    return [
        f"{outcome.target:g}",
        number(outcome.agreement, 3),
        f"{outcome.decided:.0%}",
        " + ".join(f"{stage.decided:.0%}" for stage in outcome.stages),
        f"{1 - outcome.decided:.0%}",
        "not known" if outcome.cost is None else _thousand(outcome.cost),
    ]


def _thousand(cost: float) -> str:
    return f"${1000 * cost:,.2f}"


def _bar(agreement: float, chance: float) -> str:
    bar = ("█" * round(agreement * _BAR_WIDTH)).ljust(_BAR_WIDTH, "·")
    at = min(int(chance * _BAR_WIDTH), _BAR_WIDTH - 1)
    return f"{bar[:at]}|{bar[at + 1 :]}"
