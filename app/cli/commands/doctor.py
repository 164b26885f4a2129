"""`amicus doctor`: checks the judge's endpoint and the tools."""

from typing import Annotated

from typer import Option

from amicus.agent.spec import Spec
from amicus.app.cli.options import AsJson, JudgeOptions, with_judge_options
from amicus.app.cli.terminal import say, show_json, show_table
from amicus.errors import AmicusError
from amicus.event_loop import run
from amicus.tools.selection import choose_tools, every_tool


@with_judge_options(only=["judge", "base_url", "timeout", "params", "headers"])
def doctor(
    options: JudgeOptions,
    names: Annotated[str | None, Option("--tools", metavar="A,B", help="Load and try these tools.")] = None,
    as_json: AsJson = False,
) -> None:
    """Report what the judge supports and which tools can run. It sends a few short requests."""
    from amicus.agent.doctor import examine_judge, examine_tools
    from amicus.agent.models.connect import connect

    spec = Spec.resolve(**options, cache=False)
    tools = run(examine_tools(choose_tools(names) if names else every_tool(), load_models=bool(names)))
    failure, judge = None, None
    try:
        judge = None if spec.judge == "local" else run(examine_judge(connect(spec)))
    except AmicusError as error:
        failure = error
    if as_json:
        about = judge.model_dump() if judge else {"error": str(failure)} if failure else {"judge": spec.judge}
        show_json({"judge": about, "tools": [tool.model_dump() for tool in tools]})
    else:
        show_table(["tool", "status"], ([tool.name, tool.status] for tool in tools), text_columns=2)
        if judge:
            price = (
                judge.price and f"${judge.price.input:g} in, ${judge.price.output:g} out, a million tokens"
            )
            rows = [
                ["provider", judge.provider],
                ["tools", judge.tools],
                ["logprobs", "yes" if judge.logprobs else "no: use --samples for finer scores"],
                ["context size", f"{judge.context_size:,} tokens" if judge.context_size else "not stated"],
                ["refuses", ", ".join(judge.refused) or "nothing"],
                ["price", price or "not known"],
            ]
            show_table(["judge", judge.judge], rows, text_columns=2)
        elif not failure:
            say("The default judge has only these tools. To examine a language model, give --judge.")
    if failure:
        raise failure
