"""The tables that end a suite's run."""

from amicus.app.terminal import number, say, show_table, with_interval
from amicus.app.views.diff import show_diff
from amicus.app.views.summary import show_summary
from amicus.eval_runs.results.averages import left_out_note
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.suites.report import SuiteReport, TargetReport


def show_suite(report: SuiteReport, run: StoredRun) -> None:
    if report.targets:
        _show_targets(report.targets)
        _show_repeats(report.targets)
    for comparison in report.comparisons:
        show_diff(comparison)
    show_summary(report, run)


def _show_targets(targets: dict[str, TargetReport]) -> None:
    show_table(
        ["target", "calls", "failed", "median latency, s", "95th percentile", "cost, $"],
        (
            [name, t.calls, t.failed, number(t.median_latency), number(t.p95_latency), number(t.cost, 4)]
            for name, t in targets.items()
        ),
    )
    for name, target in targets.items():
        for cause, count in target.causes.items():
            say(f"{name} failed on {count:,}: {cause}", "red")


def _show_repeats(targets: dict[str, TargetReport]) -> None:
    rows = [
        [
            name,
            t.k,
            *(with_interval(c.value, c.interval) for c in (t.pass_at_k, t.pass_hat_k)),
            f"{t.rows:,}{left_out_note(t.left_out)}",
        ]
        for name, target in targets.items()
        for t in target.repeats
    ]
    if rows:
        show_table(["target", "k", "pass@k", "pass^k", "rows"], rows)
