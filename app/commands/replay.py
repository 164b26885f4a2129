"""`amicus replay`."""

from typing import Annotated

from typer import Argument, Option

from amicus.app.options import AsJson, JudgeOptions, RunFolder, with_judge_options

_OFFLINE = {"prompts", "plan", "fit", "with_runs"}


@with_judge_options
def replay(
    folder: RunFolder,
    item: Annotated[str, Argument(metavar="ID")],
    options: JudgeOptions,
    live: Annotated[bool, Option("--live", help="Ask the judge again. Implied by --judge.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run an item again, from its recorded replies or live, and show what differs. The run is not changed."""
    from amicus._loop import run
    from amicus.app.terminal import say, show_json
    from amicus.app.views.trace import describe_verdict
    from amicus.errors import InputError
    from amicus.eval_runs import replaying
    from amicus.eval_runs.store.run import Run

    stored, given = (
        Run(folder),
        {name: value for name, value in options.arguments().items() if value is not False},
    )
    grader = None
    if live or options.model:
        from amicus.eval_runs.chat.session import judge_of

        grader = judge_of(stored, **given, cache=False)._seats.graders[0]
    elif others := sorted(given.keys() - _OFFLINE):
        raise InputError(f"Recorded replies cannot show the effect of another {others[0]}. Add --live.")
    result = run(replaying.replay(stored, item, given, grader))
    if as_json:
        return show_json(result)
    for line in result.differences:
        say(line, {"+": "green", "-": "red", "@": "dim"}.get(line[:1], ""))
    say(f"Stored {describe_verdict(result.before)[0]}\nReplayed {describe_verdict(result.after)[0]}")
    say("Something differs." if result.differences else "Nothing differs.", "bold")
