"""The plots of `amicus agree --plot` and `amicus cascade --plot`. This module needs Matplotlib."""

import re
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from amicus.analysis.agreement import system_means
from amicus.analysis.chance import ReliabilityBin
from amicus.errors import needs_extra
from amicus.eval_runs.studies.agreement.report import Agreement, AgreementReport
from amicus.file_writer import FileKind, read_start

try:
    from matplotlib.figure import Figure
except ImportError as error:
    raise needs_extra("--plot", "plot") from error

_DPI = 150
_PANEL_WIDTH, _HEIGHT = 4.2, 4


def _is_plot(path: Path) -> bool:
    """Returns whether the file is a Matplotlib PNG of the size that this module writes."""
    start = read_start(path)
    sizes = [(round(_PANEL_WIDTH * columns * _DPI), _HEIGHT * _DPI) for columns in (1, 2, 3)]
    return (
        start.startswith(b"\x89PNG")
        and b"Matplotlib" in start
        and struct.unpack(">II", start[16:24]) in sizes
    )


_PLOT_FILE = FileKind("an earlier plot", _is_plot)


def write_plots(report: AgreementReport, folder: Path) -> list[Path]:
    """Writes one PNG for each criterion that has labelled items, and returns their paths."""
    paths = []
    for position, (name, found) in enumerate(report.criteria.items(), 1):
        if not found.items:
            continue
        # The position tells apart names that differ only in characters that a file name cannot have.
        stem = re.sub(r"\W+", "-", name).strip("-")[:60]
        paths.append(folder / f"{position}-{stem}.png")
        with _PLOT_FILE.open(paths[-1]) as file:
            _figure(name, found).savefig(file, format="png", dpi=_DPI)
    return paths


def write_reliability_plot(bins: Sequence[ReliabilityBin], path: Path) -> None:
    """Writes a PNG that compares the calibrated chances with how often people agreed."""
    figure = Figure(figsize=(_PANEL_WIDTH, _HEIGHT), layout="constrained")
    axes = figure.subplots()
    _, chances, agreements = np.transpose(bins)
    axes.plot([0, 1], [0, 1], color="C7", linestyle="--")
    axes.plot(chances, agreements, marker="o")
    axes.set(
        title="Reliability on held-out labels", xlabel="calibrated chance", ylabel="agreement with people"
    )
    with _PLOT_FILE.open(path) as file:
        figure.savefig(file, format="png", dpi=_DPI)


def _figure(name: str, found: Agreement) -> Figure:
    columns = 3 if found.system else 2
    figure = Figure(figsize=(_PANEL_WIDTH * columns, _HEIGHT), layout="constrained")
    figure.suptitle(name, parse_math=False)
    items, *systems, scorers = figure.subplots(1, columns)

    points, counts = np.unique([found.sample.human, found.sample.scores], axis=1, return_counts=True)
    items.scatter(
        *points, s=np.maximum(6, min(300, 20 * counts.max()) * counts / counts.max()), alpha=0.5, lw=0
    )
    items.set(title="Items (area shows how many)", xlabel="people", ylabel="judge")
    for axes in systems:
        scores, human = system_means(found.sample)
        axes.scatter(human, scores)
        axes.set(title="System means", xlabel="people", ylabel="judge")

    named = [("judge", found), ("a rater", found.raters), *found.tools.items()]
    bars = [(label, levels.item.spearman) for label, levels in named if levels]
    for row, (_, statistic) in enumerate(bars):
        if statistic.value is not None:
            scorers.barh(row, statistic.value, color="C7" if row else "C0")
        if statistic.interval:
            scorers.hlines(row, *statistic.interval, color="black")
    scorers.set_yticks(range(len(bars)), [label for label, _ in bars], parse_math=False)
    scorers.set(title="Item Spearman with people", ylim=(max(len(bars), 3) - 0.5, -0.5))
    return figure
