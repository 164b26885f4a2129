"""`amicus fit` and `amicus apply`: learn from labels how to weigh scores, and apply that to a run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from amicus.agent.weights.fit_file import FIT_FILE, Fit
from amicus.app.cli.options import AsJson, JudgeOptions, RunFolder, with_judge_options
from amicus.app.cli.run_summary import show_summary
from amicus.app.cli.terminal import interval, number, say, show_json, show_table
from amicus.eval_runs.results.summaries.scores import summarise
from amicus.eval_runs.store.other_runs import other_scores
from amicus.eval_runs.store.run import LatestInput, StoredRun
from amicus.eval_runs.studies.agreement.fit import FitReport, fit_run
from amicus.eval_runs.studies.agreement.fitted_run import apply_fit
from amicus.event_loop import run
from amicus.file_writer import FileKind
from amicus.prompts.renderer import Prompts
from amicus.tools.selection import choose_tools
from amicus.user_files import read_text

# A line of reliability.j2, by which a plan that `amicus fit` wrote is recognised.
_PLAN_MARK = "\nHow well each tool agreed with people on this task"


@with_judge_options(only=["with_runs"])
def fit(
    folder: RunFolder,
    options: JudgeOptions,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: fit.json in the run's folder.")] = None,
    tools: Annotated[str | None, Option(metavar="A,B", help="More tools to weigh, beside the run's.")] = None,
    plan: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a plan with each tool's reliability.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Learn from a run's labelled items how to turn scores and evidence into people's ratings."""
    stored, out = StoredRun(folder).of_items(), out or folder / "fit.json"
    plan_file = FileKind("a plan that `amicus fit` wrote", lambda path: _PLAN_MARK in f"\n{read_text(path)}")
    FIT_FILE.check(out)
    if plan:
        plan_file.check(plan)
    others = other_scores(options.get("with_runs", ()))
    learned, report = run(fit_run(stored, others, choose_tools(tools or "none", stored.manifest.rubric)))
    learned.save(out)
    if plan:
        plan_file.write(
            plan, Prompts().render("reliability", plan=stored.manifest.plan or "", criteria=report.criteria)
        )
    if as_json:
        return show_json(report.model_dump(mode="json") | {"file": str(out)})
    _show_gains(report)
    say(f"Wrote {out}. For new items, add --fit {out} to amicus score.")
    if not stored.manifest.fit:
        say(f"For this run, with no request: amicus apply {out} {folder} --out NEW_FOLDER")


@with_judge_options(only=["with_runs"])
def apply(
    fit_file: Annotated[Path, Argument(metavar="FIT", help="A file that `amicus fit` wrote.")],
    folder: RunFolder,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, for the run with fitted scores.")],
    options: JudgeOptions,
    tools: Annotated[str | None, Option(metavar="A,B", help="Your own tools that the fit weighs.")] = None,
    as_json: AsJson = False,
) -> None:
    """Apply a fit to the scores of a stored run. The judge is not asked again."""
    stored = StoredRun(folder).of_items()
    own_tools = choose_tools(tools or "none", stored.manifest.rubric)
    run(apply_fit(Fit.load(fit_file), stored, out, own_tools, other_scores(options.get("with_runs", ()))))
    fitted = LatestInput(out)
    summary = summarise(fitted)
    show_json(summary) if as_json else show_summary(summary, fitted)


def _show_gains(report: FitReport) -> None:
    show_table(
        ["criterion", "labels", "judge", "fitted", "gain (95%)", "90% intervals cover"],
        (
            [
                name,
                g.labels,
                number(g.judge, 3),
                number(g.fitted, 3),
                interval(g.gain_interval),
                f"{g.coverage:.0%}",
            ]
            for name, g in report.criteria.items()
        ),
    )
    say("Item Spearman with people, out of fold, split by group.", "dim")
    for name, gain in report.criteria.items():
        if not gain.helps:
            left = (
                "The weights did harm and are left out, so the fit only"
                if gain.scale_only
                else "The fit still"
            )
            say(f"{name}: no gain is shown. {left} puts scores on people's scale, with intervals.", "yellow")
    for name, cause in report.skipped.items():
        say(f"{name} is not fitted: {cause}.", "yellow")
