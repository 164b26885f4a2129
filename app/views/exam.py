"""The report cards of an exam."""

import shlex
from pathlib import Path

from amicus.app.terminal import number, say, show_table
from amicus.app.views.footer import show_usage
from amicus.eval_runs.studies.exam.sitting import Exam, ReportCard, Result
from amicus.usage import Usage

_FEW_PAIRS = 20
_EASY = {"systems": "systems that are far apart", "damage": "an answer and a damaged copy"}


def show_exam(exam: Exam, panel: Path) -> None:
    cards = exam.candidates
    for card in cards:
        _show_card(card)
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


def _show_card(card: ReportCard) -> None:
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


def _cells(result: Result | None) -> list[str]:
    if result is None:
        return ["not tested", number(None), number(None)]
    return ["passed" if result.passed else "failed", number(result.value, 3), number(result.mark, 3)]
