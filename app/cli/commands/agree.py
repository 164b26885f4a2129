"""`amicus agree`: measures how well scores or winners agree with people's labels."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from amicus.analysis.agreement import Level, Levels, Statistic
from amicus.app.cli.options import AsJson, human_scales, read_scale
from amicus.app.cli.terminal import err, number, plain, say, show_json, show_table, with_interval
from amicus.errors import InputError
from amicus.eval_runs.store.criteria import OWN_CRITERIA
from amicus.eval_runs.store.reviews import check_reviewable, has_pairs
from amicus.eval_runs.store.run import StoredRun
from amicus.eval_runs.studies.agreement.labels import TableColumns
from amicus.eval_runs.studies.agreement.pairs import PairAgreement, agree_pairs
from amicus.eval_runs.studies.agreement.report import Agreement, AgreementReport, agree_run, agree_table
from amicus.eval_runs.studies.agreement.steps import StepReport

_INTERVALS = "In brackets: 95% intervals, from resampling whole groups."


def agree(
    source: Annotated[Path, Argument(metavar="RUN|TABLE", help="A run's folder, or a table of scores.")],
    score: Annotated[str | None, Option(metavar="COL", help="A table's scores. a.b goes into JSON.")] = None,
    human: Annotated[str | None, Option(metavar="COL", help="A table's labels from people.")] = None,
    group: Annotated[str | None, Option(metavar="COL", help="Marks rows that share an input.")] = None,
    system: Annotated[str | None, Option(metavar="COL", help="Who wrote each output.")] = None,
    ratings: Annotated[str | None, Option(metavar="COL", help="Each rater's score, as a list.")] = None,
    beside: Annotated[
        list[str] | None, Option(metavar="COL", help="Other scores to show. Repeatable.")
    ] = None,
    scale: Annotated[
        str | None, Option(help="Of a table's scores: 1-5, pass/fail, or bad,fair,good.")
    ] = None,
    human_scale: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]SCALE", help="Of the labels, or of one criterion's. Repeatable."),
    ] = None,
    random_only: Annotated[
        bool, Option("--random-only", help="Use only the reviews of items drawn at random.")
    ] = False,
    plot: Annotated[Path | None, Option(metavar="DIR", help="Write pictures to this folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure how well a judge's scores or winners agree with people's labels."""
    scales = human_scales(human_scale)
    if not source.exists():
        raise InputError(f"{source} does not exist. Give a run's folder or a table.")
    if source.is_dir():
        if any((score, human, group, system, ratings, beside, scale)):
            raise InputError(
                f"{source} is a folder. Columns and --scale are for tables; leave them out for a run."
            )
        check_reviewable(run := StoredRun(source))
        if has_pairs(run):
            if scales or plot:
                raise InputError(
                    f"{source} is a run of pairs. Leave out --human-scale and --plot: they are for scores."
                )
            return (show_json if as_json else show_pair_agreement)(agree_pairs(run, random_only))
        report = agree_run(run, scales, random_only)
    elif random_only:
        raise InputError(f"{source} is a table. --random-only is for a run that has reviews.")
    elif scales.keys() - {""}:
        raise InputError(
            f"{source} is a table, with one column of labels. Give --human-scale without a name."
        )
    elif score and human:
        columns = TableColumns(score, human, group, system, ratings, beside or ())
        report = agree_table(source, columns, read_scale(scale, "--scale"), scales.get(""))
    else:
        raise InputError(f"{source} is a table, so name its columns with --score COL and --human COL.")
    if plot:
        from amicus.app.cli.commands.agree_plots import write_plots

        for path in write_plots(report, plot):
            err.print(plain(f"Wrote {path}"))
    (show_json if as_json else show_agreement)(report)


def show_agreement(report: AgreementReport) -> None:
    """Prints the agreement figures of each criterion."""
    for name, found in report.criteria.items():
        not_applicable = f", {found.not_applicable:,} N/A" * bool(found.not_applicable)
        left_out = f"{found.unscored:,} unscored{not_applicable} and {found.unlabelled:,} unlabelled left out"
        say(f"{name}: {found.items:,} {'scores' if name == OWN_CRITERIA else 'items'} ({left_out})", "bold")
        if found.reviewed:
            say(f"Labels from reviews: {found.reviewed:,} ({found.reviewed_at_random:,} drawn at random)")
        if found.items:
            _show_levels(found)
            _show_absolute_agreement(found)
            _show_raters_and_tools(found)
            _show_disagreements(found)
        for note in found.notes:
            say(note, "yellow")
        say("")
    if report.first_wrong_step:
        _show_steps(report.first_wrong_step)
    if report.unmatched:
        say(f"No criterion is named as these labels are: {', '.join(report.unmatched)}.", "yellow")
    say(_INTERVALS, "dim")


def show_pair_agreement(found: PairAgreement) -> None:
    """Prints the agreement figures of a run of pairs."""
    say(
        f"{found.pairs:,} pairs ({found.unscored:,} unscored and {found.unlabelled:,} unlabelled left out)",
        "bold",
    )
    if found.reviewed:
        say(f"Labels from reviews: {found.reviewed:,} ({found.reviewed_at_random:,} drawn at random)")
    say(f"Same choice of a, b or tie: {_statistic(found.agreement)}")
    say(f"Cohen's kappa: {_statistic(found.kappa)}")
    say(f"Accuracy where people chose a side, with half for a tie: {_statistic(found.accuracy)}")
    say(f"Recall: {', '.join(f'{side} {_statistic(recall)}' for side, recall in found.recall.items())}")
    if among := found.reviewers:
        say(f"Two reviewers make the same choice: {among.agreement:.3f}, on {among.pairs:,} pairs")
    show_table(
        ["judge", *(f"people: {choice}" for choice in found.confusion)],
        ([choice, *counts.values()] for choice, counts in found.confusion.items()),
    )
    if found.disagreements:
        rows = ([d.id, d.reason[:160], d.winner, number(d.p_a), d.human] for d in found.disagreements)
        show_table(["surest disagreements", "reason", "judge", "p_a", "people"], rows, text_columns=2)
    for note in found.notes:
        say(note, "yellow")
    say(_INTERVALS, "dim")


def _show_steps(found: StepReport) -> None:
    say(f"First wrong step: {found.items:,} items ({found.unscored:,} without the judge's left out)", "bold")
    if found.reviewed:
        say(f"Labels from reviews: {found.reviewed:,} ({found.reviewed_at_random:,} drawn at random)")
    if found.items:
        say(f"The same step, or none from both: {_statistic(found.same)}")
        say(f"The same step, where people found one: {_statistic(found.same_where_wrong)}")
        say(
            f"The judge named an earlier step in {found.earlier:,} and a later one in {found.later:,}. It "
            f"missed a wrong step in {found.missed:,}, and named one that people did not in "
            f"{found.false_alarms:,}."
        )
    if found.disagreements:
        rows = ([d.id, d.reason[:160], d.step or "none", d.human or "none"] for d in found.disagreements)
        show_table(["disagreements", "reason", "judge", "people"], rows, text_columns=2)
    for note in found.notes:
        say(note, "yellow")
    say("")


def _measured_levels(levels: Levels) -> dict[str, Level]:
    return {name: level for name in Levels.model_fields if (level := getattr(levels, name))}


def _show_levels(found: Agreement) -> None:
    levels = _measured_levels(found)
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


def _show_absolute_agreement(found: Agreement) -> None:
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


def _show_raters_and_tools(found: Agreement) -> None:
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
