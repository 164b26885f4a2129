"""The lines that end every kind of run."""

from collections.abc import Mapping

from amicus.app.terminal import say
from amicus.verdict import Usage


def show_usage(usage: Usage) -> None:
    say(f"Usage: {usage.requests:,} requests, {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out.")


def show_causes(causes: Mapping[str, int]) -> None:
    for cause, count in causes.items():
        say(f"{count:,} unscored: {cause}", "red")
