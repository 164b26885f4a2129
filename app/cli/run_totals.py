"""The lines that end every kind of run."""

import shlex

from amicus.app.cli.terminal import say
from amicus.eval_runs.results.summaries.totals import Totals
from amicus.usage import Usage


def show_totals(totals: Totals) -> None:
    folder = shlex.quote(totals.run)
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
    if totals.unscored > totals.pending:
        say(f"If the cause is gone, retry them: run the command that made the run with --out {folder}")
    say(f"See more: amicus view {folder} (or summary, trace, export)", "dim")


def show_usage(usage: Usage) -> None:
    cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
    tokens = f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"
    say(f"Usage: {usage.requests:,} requests, {tokens}.")
