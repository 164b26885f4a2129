"""The tables that end a run."""

import shlex
from datetime import timedelta

from amicus.app.terminal import number, say, show_table
from amicus.app.views.footer import show_causes, show_usage
from amicus.eval_runs.estimate import Estimate
from amicus.eval_runs.reports.summary import Corrected, Mean, Summary
from amicus.eval_runs.store.run import Run

_FEW_ITEMS = 10


def show_summary(summary: Summary, run: Run) -> None:
    criteria = run.manifest.rubric.by_name
    if summary.items <= _FEW_ITEMS:
        show_table(
            ["item", *criteria],
            (
                [v.id, *(number(v.scores[name].value if v.scores else None) for name in criteria)]
                for _, v in run
            ),
        )
    show_table(
        ["criterion", "scale", "mean", "95% interval", "scored", "unscored"],
        (
            [name, criteria[name].scale, number(m.mean), span(m.interval), m.scored, m.unscored]
            for name, m in summary.criteria.items()
        ),
        text_columns=2,
    )
    if summary.systems:
        rows = []
        for system, means in summary.systems.items():
            first = next(iter(means.values()))
            rows.append([system, *map(_with_interval, means.values()), first.scored, first.unscored])
        show_table(["system", *criteria, "scored", "unscored"], rows)
    if any(mean.scored and not mean.interval for mean in summary.criteria.values()):
        say("An interval needs scores that vary, from two or more groups (different inputs).", "dim")
    _show_corrected(summary)
    show_footer(summary)


def _show_corrected(summary: Summary) -> None:
    rows = [
        [system, name, number(mean.mean), _with_interval(corrected), corrected.labelled]
        for system, means in [("all", summary.criteria), *summary.systems.items()]
        for name, mean in means.items()
        if (corrected := mean.prediction_powered)
    ]
    if rows:
        show_table(["system", "criterion", "judge", "people, prediction-powered", "labels"], rows, 2)
    for note in summary.notes:
        say(note)


def span(interval: tuple[float, float] | None, digits: int = 2) -> str:
    return f"[{number(interval[0], digits)}, {number(interval[1], digits)}]" if interval else number(None)


def _with_interval(mean: Mean | Corrected) -> str:
    return f"{number(mean.mean)} {span(mean.interval)}" if mean.interval else number(mean.mean)


def show_footer(summary: Summary) -> None:
    usage, folder = summary.usage, shlex.quote(summary.run)
    say(f"{summary.scored:,} of {summary.items:,} scored by {summary.judge}; {_counts(summary.methods)}.")
    say(f"Evidence: {_counts(summary.tool_calls)}.")
    show_usage(usage)
    if summary.cost is not None:
        say(f"Cost: ${summary.cost:,.4f}.")
    show_causes(summary.causes)
    if summary.unscored:
        say(f"To retry them, run the same command with --out {folder}")
    say(f"See more: amicus trace {folder} [ID], amicus export {folder}", "dim")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"


def show_estimate(estimate: Estimate) -> None:
    cost = "not known; give --price" if estimate.cost is None else f"${estimate.cost:,.4f}"
    rows: list[list[object]] = [
        ["items", f"{estimate.items:,}"],
        ["requests", f"{estimate.requests:,}"],
        ["tokens in", f"{estimate.input_tokens:,}"],
        ["tokens out", f"{estimate.output_tokens:,}"],
        ["cost", cost],
        ["time", timedelta(seconds=round(estimate.seconds))],
    ]
    show_table(["estimate", ""], rows)
    say("Nothing was sent. Cache hits and logprobs make a run cheaper; a judge that reasons makes it dearer.")
