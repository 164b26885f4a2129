"""Prints what a run of any kind used and cost, or an estimate of it."""

from __future__ import annotations

import shlex
from datetime import timedelta
from typing import TYPE_CHECKING

from amicus.app.cli.terminal import say, show_table
from amicus.errors import counted
from amicus.usage import Usage

if TYPE_CHECKING:
    from amicus.eval_runs.estimate import Estimate
    from amicus.eval_runs.results.summaries.cascade import CascadeSummary
    from amicus.eval_runs.results.summaries.totals import Totals


def show_totals(totals: Totals) -> None:
    """Prints a run's progress, usage and cost, and why items are unscored."""
    folder = shlex.quote(totals.run)
    if totals.cascade:
        _show_cascade(totals.cascade, totals.items, folder)
    say(totals.progress)
    show_usage(totals.usage)
    if totals.cost:
        say(f"Cost: ${totals.cost:,.4f}.")
    if totals.unconfirmed_cost:
        say(f"Requests with no report of their usage may add up to ${totals.unconfirmed_cost:,.4f}.")
    for name, count in totals.missing.items():
        say(f"{name} cast no vote on {count:,} of them. The export's `missing` says why.", "yellow")
    for cause, count in totals.causes.items():
        say(f"{count:,} unscored: {cause}", "red")
    if totals.abstained:
        say("Where the judge lacks the facts, add a context, a reference or `files`, and run again.")
    if totals.unscored > totals.pending + totals.abstained:
        say(f"If the cause is gone, retry them: run the command that made the run with --out {folder}")
    say(f"See more: amicus view {folder} (or summary, trace, export)", "dim")


def _show_cascade(cascade: CascadeSummary, items: int, folder: str) -> None:
    show_table(
        ["stage", "judges", "asked", "decided", "share", "cost"],
        (
            [
                s.stage,
                ", ".join(s.judges),
                f"{s.asked:,}",
                f"{s.decided:,}",
                f"{s.share:.0%}",
                "not known" if s.cost is None else f"${s.cost:,.4f}",
            ]
            for s in cascade.stages
        ),
        text_columns=2,
    )
    if cascade.saving is not None:
        change = f"saved {cascade.saving:.0%}" if cascade.saving >= 0 else f"cost {-cascade.saving:.0%} more"
        say(f"The last judge alone would cost about ${cascade.last_stage_alone:,.4f}. This {change}.")
    if cascade.for_review:
        say(
            f"{cascade.for_review:,} ({cascade.for_review / items:.0%}) are left to people (for_review), "
            f"and {cascade.reviewed:,} of them are reviewed: amicus review {folder}",
            "yellow" if cascade.reviewed < cascade.for_review else "",
        )
    if cascade.contradiction:
        say(cascade.contradiction, "bold red")
    elif cascade.guarantee:
        found = (f"In {source}, {c.agreed:,} of {c.labelled:,} do." for source, c in cascade.checks.items())
        say(" ".join([cascade.guarantee, *found]))


def show_usage(usage: Usage) -> None:
    """Prints the numbers of requests and tokens."""
    cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
    tokens = f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"
    say(f"Usage: {counted(usage.requests, 'request')}, {tokens}.")


def show_estimate(estimate: Estimate) -> None:
    """Prints the estimate that `--dry-run` makes."""
    cost = "not known; give --price" if estimate.cost is None else f"${estimate.cost:,.4f}"
    rows: list[list[object]] = [
        ["items", f"{estimate.items:,}"],
        ["requests", f"{estimate.requests:,}"],
        ["tokens in", f"{estimate.input_tokens:,}"],
        ["tokens out", f"{estimate.output_tokens:,}"],
        ["cost", cost],
    ]
    if estimate.cost_range:
        rows.append(["cost range", "${:,.4f} to ${:,.4f}".format(*estimate.cost_range)])
    rows.append(["time", timedelta(seconds=round(estimate.seconds))])
    show_table(["estimate", ""], rows)
    say("Nothing was sent. The range allows for prompt caching, the time of day and the length of replies.")
