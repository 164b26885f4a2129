"""The tables of `amicus agree`."""

from amicus.analysis.agreement import Level, Levels, Statistic
from amicus.app.terminal import number, say, show_table, with_interval
from amicus.eval_runs.store.criteria import OWN
from amicus.eval_runs.studies.agreement.report import Agreement, Report


def show_agreement(report: Report) -> None:
    for name, found in report.criteria.items():
        waived = f", {found.not_applicable:,} N/A" * bool(found.not_applicable)
        left_out = f"{found.unscored:,} unscored{waived} and {found.unlabelled:,} unlabelled left out"
        say(f"{name}: {found.items:,} {'scores' if name == OWN else 'items'} ({left_out})", "bold")
        if found.reviewed:
            say(f"Labels from reviews: {found.reviewed:,} ({found.reviewed_at_random:,} drawn at random)")
        if found.items:
            _show_levels(found)
            _show_closeness(found)
            _show_others(found)
            _show_disagreements(found)
        for note in found.notes:
            say(note, "yellow")
        say("")
    if report.unmatched:
        say(f"No criterion is named as these labels are: {', '.join(report.unmatched)}.", "yellow")
    say("In brackets: 95% intervals, from resampling whole groups.", "dim")


def _present(levels: Levels) -> dict[str, Level]:
    return {name: level for name in Levels.model_fields if (level := getattr(levels, name))}


def _show_levels(found: Agreement) -> None:
    levels = _present(found)
    show_table(
        ["level", "count", "Pearson", "Spearman", "Kendall"],
        (
            [name, f"{level.count:,}", *map(_statistic, (level.pearson, level.spearman, level.kendall))]
            for name, level in levels.items()
        ),
    )
    for name, level in levels.items():
        if level.note:
            say(f"{name.capitalize()} level: {level.note}", "yellow")


def _show_closeness(found: Agreement) -> None:
    named = {
        "Weighted kappa": found.kappa,
        "Mean absolute error": found.mae,
        "Root mean square error": found.rmse,
        "Bias (judge minus people)": found.bias,
        "Balanced accuracy": found.balanced_accuracy,
    }
    for name, statistic in named.items():
        if statistic:
            shown = (
                "undefined, as the labels do not vary" if statistic.value is None else _statistic(statistic)
            )
            say(f"{name}: {shown}")
    if cells := found.confusion:
        rows = [["pass", cells.true_pass, cells.false_pass], ["fail", cells.false_fail, cells.true_fail]]
        show_table(["judge", "people: pass", "people: fail"], rows)


def _show_others(found: Agreement) -> None:
    if not found.raters and not found.tools:
        return
    rows = [["judge", *_headline(found), ""]]
    if found.raters:
        rows.append(["a rater against the rest", *_headline(found.raters), ""])
    rows += [[name, *_headline(tool), number(tool.judge_spearman, 3)] for name, tool in found.tools.items()]
    headings = ["scorer", "items", "item Spearman", "group Spearman", "system Kendall", "judge, same items"]
    if not found.tools:
        headings, rows = headings[:-1], [row[:-1] for row in rows]
    show_table(headings, rows)
    if found.raters:
        say(f"Krippendorff's alpha of the {found.raters.count} raters: {number(found.raters.alpha, 3)}")


def _show_disagreements(found: Agreement) -> None:
    if found.disagreements:
        rows = (
            [row.id, row.reason[:160], number(row.score), number(row.human)] for row in found.disagreements
        )
        reasons = "reason" if any(row.reason for row in found.disagreements) else ""
        show_table(["furthest apart", reasons, "judge", "people"], rows, text_columns=2)


def _headline(levels: Levels) -> list[str]:
    group = levels.group.spearman.value if levels.group else None
    system = levels.system.kendall.value if levels.system else None
    return [f"{levels.item.count:,}", *(number(v, 3) for v in (levels.item.spearman.value, group, system))]


def _statistic(statistic: Statistic) -> str:
    return with_interval(statistic.value, statistic.interval, 3)
