"""`amicus exam`: tests judges without labels, and writes a panel of those that pass."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from amicus.agent.model_prefixes import service_of
from amicus.agent.panels.panel_file import PANEL_FILE, Member, Panel
from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import FIT, AsJson, Columns, File, JudgeOptions, mapped, with_judge_options
from amicus.app.cli.progress import ProgressBar
from amicus.app.cli.run_folder import resumable
from amicus.app.cli.run_totals import show_usage
from amicus.app.cli.terminal import number, say, show_json, show_table
from amicus.errors import InputError
from amicus.events import Event, Started
from amicus.usage import Usage

if TYPE_CHECKING:
    from amicus.eval_runs.studies.exam.procedure import CandidateReport, Exam, ExamScore


Candidates = Annotated[
    str | None, typer.Option(metavar="A,B@URL|FILE", help="The judges to examine, or a panel file of them.")
]
PanelFile = Annotated[
    Path, typer.Option(metavar="FILE", help="The panel file to write. The same one again resumes.")
]
Sample = Annotated[int, typer.Option(min=1, metavar="N", help="Pairs in each test, at most.")]

_FEW_PAIRS = 20
_EASY = {"systems": "systems that are far apart", "damage": "an answer and a damaged copy"}


@with_judge_options(without=["panel", *FIT])
def exam(
    file: File,
    options: JudgeOptions,
    candidates: Candidates = None,
    out: PanelFile = Path("panel.yaml"),
    sample: Sample = 50,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Examine judges on your pairs or items, without labels, and write a panel of those who pass."""
    from amicus.eval_runs.studies.exam.procedure import exam as run_exam

    arguments = dict(options)
    members = list(Panel.of(candidates).members) if candidates else []
    if (model := arguments.pop("model", None)) and (one := Member.parse(model)) not in members:
        if any(member.label == one.label for member in members):
            raise InputError(f"--judge and --candidates both name '{one.label}'. Name it once.")
        members.append(one)
    if not members:
        raise InputError("Name the judges to examine: --candidates MODEL,MODEL@URL, or a panel file.")
    if out.suffix.lower() not in (".yaml", ".yml", ".json") or out.is_dir():
        raise InputError(f"--out is the panel file to write, such as panel.yaml, and {out} is not one.")
    if out.resolve() in (file.resolve(), Path(candidates or "").resolve()):
        raise InputError(f"The exam reads {out}, and would write its panel over it. Choose another --out.")
    PANEL_FILE.check(out)
    entrants = Panel(members=members)
    with resumable(out), ProgressBar() as progress:

        def show(event: Event) -> None:
            # The later tests extend the first one's run, which the bar would announce as resuming.
            progress(Started(total=event.total - event.done, done=0) if isinstance(event, Started) else event)

        report = run_exam(
            mapped(file, columns), entrants, out.with_suffix(".exam"), sample, on_event=show, **arguments
        )
    if panel := report.panel(entrants):
        # Each member gets the --base-url, so that the file works without that flag.
        with_urls = [
            m
            if m.base_url or service_of(m.judge).prefix
            else m.model_copy(update={"base_url": options.get("base_url")})
            for m in panel.members
        ]
        Panel(members=with_urls).save(out)
    if as_json:
        show_json(report.model_dump(mode="json") | {"panel": str(out) if panel else None})
    else:
        show_exam(report, out)
    if not panel and any(card.outcome == "failed" for card in report.candidates):
        raise typer.Exit(ExitStatus.GATE_FAILED)
    if any(card.error or card.unscored for card in report.candidates):
        raise typer.Exit(ExitStatus.INCOMPLETE)


def show_exam(exam: Exam, panel: Path) -> None:
    """Prints each candidate's results, and whether a panel was written."""
    cards = exam.candidates
    for card in cards:
        _show_candidate(card)
    say(f"Pairs: {', '.join(f'{count:,} {test}' for test, count in exam.pairs.items())}.")
    if exam.easy_from:
        say(f"Easy pairs are of {_EASY[exam.easy_from]}.")
    if exam.pairs.get("pertinence") == 0:
        say("Pertinence was not tested: it needs rows with different inputs.")
    if exam.pairs["consistency"] < _FEW_PAIRS:
        say(f"With fewer than {_FEW_PAIRS} pairs, luck can decide the outcome.", "yellow")
    show_usage(sum((card.usage for card in cards), Usage()))
    if any(card.error or card.unscored for card in cards):
        say("To retry what is unscored, run the same command again.")
    if passed := sum(card.outcome == "passed" for card in cards):
        say(f"{passed} of {len(cards)} passed. To use them, add --panel {shlex.quote(str(panel))}")
    else:
        say(f"No candidate passed, so {panel} was not written. Try stronger judges.", "bold red")


def _show_candidate(card: CandidateReport) -> None:
    passed = card.outcome == "passed"
    weight = f", weight {card.weight:.2f}" if passed else ""
    say(f"{card.name}: {card.outcome}{weight}", "bold green" if passed else "bold red")
    if card.error:
        say(f"{card.error}\n")
        return
    if card.unscored:
        say(f"{card.unscored:,} unscored verdicts are left out.", "red")
    show_table(
        ["test", "outcome", "result", "mark"],
        [
            ["consistency", *_cells(card.consistency)],
            ["pertinence", *_cells(card.pertinence)],
            [f"self-confidence ({card.confidence_from})", *_cells(card.self_confidence)],
        ],
        text_columns=2,
    )


def _cells(result: ExamScore | None) -> list[str]:
    if result is None:
        return ["not tested", number(None), number(None)]
    return ["passed" if result.passed else "failed", number(result.value, 3), number(result.mark, 3)]
