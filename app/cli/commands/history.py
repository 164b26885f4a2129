"""`amicus history`: follows each criterion over many runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from amicus.app.cli.options import AsJson
from amicus.app.cli.terminal import interval, say, show_json, show_table, with_interval
from amicus.app.web.page_data.run_header import run_folders
from amicus.errors import InputError
from amicus.eval_runs.results.history import Point, Series, history_of

_MOST_NAMED = 20
_CAUSES = {"for_review": "awaiting review", "not_applicable": "N/A"}
_COLUMNS = ["run", "date", "mean", "scored", "new fails", "change"]


def history(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Runs, or folders of runs, in any order.")],
    as_json: AsJson = False,
) -> None:
    """Show each criterion over time, where scores stop comparing, and the items that newly fail or flip."""
    folders: dict[str, Path] = {}
    for given in runs:
        if not (inside := run_folders(given)):
            raise InputError(f"{given} is not a run, and holds none. Give runs, or a folder of runs.")
        folders |= {str(folder): folder for folder in inside.values()}
    found = history_of(folders)
    if as_json:
        show_json(found)
        return
    unnamed = ", no system" * any(series.system for series in found.series)
    for series in found.series:
        direction = " (lower is better)" * (series.points[-1].better == "lower")
        say(
            series.criterion + direction + (f", system {series.system}" if series.system else unnamed), "bold"
        )
        _show_series(series)
    for note in found.notes:
        say(note, "yellow")


def _show_series(series: Series) -> None:
    points = series.points
    rows: list[list[str]] = []
    for point in points:
        rows += [[f"-- {what} changed", "", "", "", "", how] for what, how in point.breaks.items()]
        version = f" ({point.system})" if point.system and not series.system else ""
        rows.append([point.run + version, f"{point.date.astimezone():%Y-%m-%d %H:%M}", *_figures(point)])
    show_table(_COLUMNS, rows, text_columns=2)
    failing = next((point for point in reversed(points) if point.newly_failing), None)
    if failing:
        say(f"Newly failing in {failing.run}: {_listed(failing.newly_failing)}.", "red")
    if series.flipping:
        entries = [f"{id_} ({outcomes})" for id_, outcomes in series.flipping.items()]
        say(f"Flipping between pass (P) and fail (F): {_listed(entries)}.", "yellow")
    if failing or series.flipping:
        say("")


def _figures(point: Point) -> list[str]:
    left_out = ", ".join(f"{count:,} {_CAUSES.get(cause, cause)}" for cause, count in point.left_out.items())
    scored, step = f"{point.scored:,}" + f" (and {left_out})" * bool(left_out), ""
    scored += f", {point.app_failed:,} where the app failed" * bool(point.app_failed)
    if change := point.change:
        bounds = f" {interval(change.interval)}" * bool(change.interval)
        step = f"{change.difference:+z.2f}{bounds}{' worse' * change.regressed}"
    failing = f"{len(point.newly_failing):,}" if point.newly_failing else ""
    return [with_interval(point.mean, point.interval), scored, failing, step]


def _listed(entries: list[str]) -> str:
    more = len(entries) - _MOST_NAMED
    return ", ".join(entries[:_MOST_NAMED]) + f" and {more:,} more, which --json lists" * (more > 0)
