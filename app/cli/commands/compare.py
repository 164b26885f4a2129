"""`amicus compare` and `amicus rank`: judge outputs against each other."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from amicus.app.cli.exit_status import ExitStatus
from amicus.app.cli.options import (
    FIT,
    AsJson,
    Columns,
    DryRun,
    File,
    JudgeOptions,
    Limit,
    Out,
    mapped,
    with_judge_options,
)
from amicus.app.cli.progress import ProgressBar
from amicus.app.cli.run_folder import new_run_folder, resumable
from amicus.app.cli.run_totals import show_estimate, show_totals
from amicus.app.cli.terminal import interval, number, say, show_json, show_table

if TYPE_CHECKING:
    from amicus.eval_runs.results.summaries.pairs import PairSummary


@with_judge_options(without=FIT)
def compare(
    file: File,
    options: JudgeOptions,
    debias: Annotated[str, Option(metavar="swap|calibra|pride|none", help="Against position bias.")] = "swap",
    calibration: Annotated[
        Path | None, Option(metavar="FILE", help="A map to reuse, or to write if new.")
    ] = None,
    sample: Annotated[int, Option(min=10, metavar="N", help="Pairs to calibrate on.")] = 100,
    max_pairs: Annotated[
        int | None, Option(min=1, metavar="N", help="Judge only the N most informative pairs.")
    ] = None,
    out: Out = None,
    limit: Limit = None,
    dry_run: DryRun = False,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Pick the better of two outputs, for pairs or for items that share a group."""
    from amicus.eval_runs.judge import Judge

    pairs = mapped(file, columns)
    chosen: dict[str, Any] = {"debias": debias, "calibration": calibration, "sample": sample}
    chosen |= {"max_pairs": max_pairs, "limit": limit}
    if dry_run:
        estimate = Judge(**options).estimate_compare(pairs, out=out, **chosen)
        return show_json(estimate) if as_json else show_estimate(estimate)
    folder = out or new_run_folder(file)
    with resumable(folder), ProgressBar() as progress:
        Judge(**options, on_event=progress).compare(pairs, out=folder, **chosen)
    _show_result(folder, as_json)


@with_judge_options(without=FIT)
def rank(
    file: File,
    options: JudgeOptions,
    out: Out = None,
    limit: Limit = None,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Rank the items of each group as a list, in a shuffled order and its reverse."""
    from amicus.eval_runs.judge import Judge

    folder = out or new_run_folder(file)
    with resumable(folder), ProgressBar() as progress:
        Judge(**options, on_event=progress).rank(mapped(file, columns), out=folder, limit=limit)
    _show_result(folder, as_json)


def _show_result(folder: Path, as_json: bool) -> None:
    """Prints the run's summary, and sets the exit status if anything is unscored."""
    from amicus.eval_runs.results.summaries.pairs import summarise_pairs
    from amicus.eval_runs.store.run import LatestInput

    summary = summarise_pairs(LatestInput(folder))
    show_json(summary) if as_json else show_pairs(summary)
    if summary.unscored:
        raise typer.Exit(ExitStatus.INCOMPLETE)


def show_pairs(summary: PairSummary) -> None:
    """Prints the summary of a run of pairs or rankings: winners, position bias and the leaderboard."""
    if summary.winners and not summary.leaderboard:
        say(
            f"Winners: {', '.join(f'{side} {summary.winners.get(side, 0):,}' for side in ('a', 'b', 'tie'))}."
        )
    if summary.accuracy is not None:
        recall = ", ".join(f"{side} {share:.3f}" for side, share in summary.recall.items())
        spread = number(summary.recall_spread, 3)
        say(f"Accuracy against people: {summary.accuracy:.3f}. Recall: {recall}; spread {spread}.")
    if stabilities := {
        name: s for name, s in (("raw", summary.raw), ("calibrated", summary.calibrated)) if s
    }:
        show_table(
            ["across arrangements", "pairs", "consistency", "position bias", "Fleiss' kappa", "ICC"],
            (
                [
                    name,
                    s.pairs,
                    number(s.consistency),
                    f"{s.position_bias:+.2f}",
                    number(s.fleiss_kappa),
                    number(s.icc),
                ]
                for name, s in stabilities.items()
            ),
        )
    for note in summary.notes:
        say(note)
    if summary.leaderboard:
        show_table(
            ["system", "strength", "95% interval", "win rate", "length-controlled", "won", "tied", "lost"],
            (
                [
                    s.system,
                    number(s.strength),
                    interval(s.interval),
                    number(s.win_rate),
                    number(s.length_controlled),
                    *summary.records[s.system],
                ]
                for s in summary.leaderboard
            ),
        )
    show_totals(summary)
