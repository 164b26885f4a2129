"""`amicus replay`: runs one stored item again, and shows what differs."""

from typing import Annotated

from typer import Argument, Option

from amicus.app.cli.options import REMOTE_RUNNERS, AsJson, JudgeOptions, RunFolder, with_judge_options
from amicus.app.cli.terminal import say, show_json, show_unified_diff
from amicus.event_loop import run


@with_judge_options(without=["panel", "otel", *REMOTE_RUNNERS])
def replay(
    folder: RunFolder,
    item: Annotated[str, Argument(metavar="ID")],
    options: JudgeOptions,
    live: Annotated[bool, Option("--live", help="Ask the judge again. Implied by --judge.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run an item again, from its recorded replies or live, and show what differs. The run is not changed."""
    from amicus.eval_runs.store.run import StoredRun
    from amicus.eval_runs.studies.replay import replay as replay_item

    result = run(replay_item(StoredRun(folder), item, live or bool(options.get("model")), **options))
    if as_json:
        return show_json(result)
    show_unified_diff(result.differences)
    say(f"Stored: {result.before.headline}\nReplayed: {result.after.headline}")
    say("Something differs." if result.differences else "Nothing differs.", "bold")
