"""`amicus trace`: prints an item's prompts, replies and tool calls as a tree."""

from typing import Annotated

from rich.tree import Tree
from typer import Argument

from amicus.app.cli.evidence_view import call_view, evidence_view
from amicus.app.cli.options import AsJson, RunFolder
from amicus.app.cli.terminal import out, plain, print_json, say
from amicus.criterion import Criterion
from amicus.eval_runs.results.score_values import has_passed
from amicus.eval_runs.results.stages import stage_outcomes
from amicus.eval_runs.store.criteria import criteria_of
from amicus.eval_runs.store.run import StoredRun
from amicus.events import Decided, Event, Prompted, Replied, Retried, ToolAnswered, ToolCalled, Waited
from amicus.evidence import Evidence
from amicus.item import Row
from amicus.rubric import Rubric
from amicus.verdict import METHOD_WORDS, PartVerdict, Verdict


def trace(
    folder: RunFolder,
    item: Annotated[
        str | None, Argument(metavar="[ID]", help="Default: the plan and every item, in brief.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show each prompt, reply, tool call and result of an item, with times and tokens."""
    run = StoredRun(folder)
    if as_json:
        ids = [run[item][0].id] if item else [None, *(row.id for row, _ in run)]
        for id_ in ids:
            for event in run.events(id_):
                print_json(event.model_dump_json())
    elif item:
        out.print(_tree(run, *run[item], brief=False))
    else:
        _show_overview(run)


def _show_overview(run: StoredRun) -> None:
    if run.manifest.plan:
        say("Plan", "bold")
        say(f"{run.manifest.plan}\n")
    for row, verdict in run:
        out.print(_tree(run, row, verdict, brief=True))


def _tree(run: StoredRun, row: Row, verdict: Verdict, brief: bool) -> Tree:
    events = run.events(verdict.id)
    usage = verdict.usage
    used = f"{usage.requests} requests, {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    root = Tree(plain(f"{verdict.id}: {verdict.status} ({used})", "bold"), guide_style="dim")
    if row.attached:
        root.add(plain(f"files: {', '.join(file.name for file in row.attached)}"))
    threads = {"": root}
    calls: dict[str, Tree] = {}
    for event in events:
        heading, details = _describe(event)
        if not heading or (brief and isinstance(event, Prompted | ToolCalled)):
            continue
        if event.thread not in threads:
            threads[event.thread] = root.add(plain(event.thread, "bold"))
        parent = threads[event.thread]
        if isinstance(event, ToolCalled):
            calls[event.key] = parent.add(call_view(heading, event.call))
            continue
        # Calls run in parallel, so each result goes under its own call.
        parent = calls.get(event.key, parent) if isinstance(event, ToolAnswered) else parent
        node = parent.add(plain(heading, "cyan"))
        for detail in () if brief else filter(None, details):
            node.add(plain(detail) if isinstance(detail, str) else evidence_view(detail, most=100))
        if isinstance(event, Decided):
            rubric = run.manifest.rubric
            criteria = list(criteria_of(rubric, row).values()) if run.manifest.task.scores_criteria else []
            _add_verdict(node, event.verdict, criteria, rubric, brief)
            for stage in () if brief else stage_outcomes(run.manifest.panel, event.verdict):
                node.add(plain(f"Stage {stage.number}, {', '.join(stage.judges)}: {stage.outcome}"))
    if not any(isinstance(event, Decided) for event in events):
        root.add(plain(verdict.error, "red"))
    return root


def _add_verdict(
    node: Tree, verdict: Verdict, criteria: list[Criterion], rubric: Rubric, brief: bool
) -> None:
    if failed := verdict.failed_required:
        node.add(plain(f"Required, and failed: {', '.join(failed)}", "red"))
    if wrong := verdict.first_wrong_step:
        node.add(plain(wrong, "red" if wrong.step else ""))
    if brief:
        return
    by_name = {criterion.name: criterion for criterion in criteria}
    own = {name: criterion.definition for name, criterion in by_name.items() if name not in rubric.by_name}
    _add_scores(node, verdict, by_name, own)
    for name, part in verdict.parts.items():
        _add_scores(node.add(plain(name, "bold")), part, by_name, {})


def _add_scores(
    node: Tree, graded: Verdict | PartVerdict, criteria: dict[str, Criterion], own: dict[str, str]
) -> None:
    """Adds a node for each score. `own` has the definitions of the item's own criteria."""
    texts = {name: f' "{text}"' for name, text in own.items()}
    for name, score in graded.scores.items():
        style = "" if name not in criteria else "green" if has_passed(criteria[name], graded) else "red"
        direction = ", lower is better" if name in criteria and criteria[name].better == "lower" else ""
        given = score.label or f"{score.value:.2f}"
        how = METHOD_WORDS[score.method] + direction
        node.add(plain(f"{name}{texts.get(name, '')} {given} ({how}): {score.reason}", style))
    for name in graded.not_applicable:
        node.add(plain(f"{name}{texts.get(name, '')} N/A", "dim"))
    for name, cause in graded.unjudged.items():
        node.add(plain(f"{name}{texts.get(name, '')} no score: {cause}", "yellow"))


def _describe(event: Event) -> tuple[str, list[str | Evidence]]:
    """Returns an event's heading and its details. The heading is empty for an event that is not shown."""
    match event:
        case Prompted():
            offered = f", offering {', '.join(event.tools)}" if event.tools else ""
            return f"prompt to {event.model}{offered}", [f"{m.role}:\n{m.content}" for m in event.messages]
        case Replied(reply=reply):
            cost = f"{reply.usage.input_tokens:,} tokens in, {reply.usage.output_tokens:,} out"
            calls = f", calls {', '.join(call.name for call in reply.calls)}" if reply.calls else ""
            origin = " from the cache" if event.source == "cache" else ""
            return f"reply{origin} ({event.seconds:.2f} s, {cost}){calls}", [reply.reasoning, reply.text]
        case ToolCalled():
            return "tool call", []
        case ToolAnswered(evidence=evidence):
            heading = f"tool result {event.tool} ({event.seconds:.2f} s)"
            return (heading, [evidence]) if evidence else (f"{heading} failed: {event.error}", [])
        case Retried():
            return f"retry after {event.seconds:.1f} s: {event.cause}", []
        case Waited():
            return f"wait for the rate limit ({event.seconds:.2f} s)", []
        case Decided(verdict=verdict):
            failed = f" (failed tools: {', '.join(verdict.tool_errors)})" if verdict.tool_errors else ""
            return f"{'' if verdict.error else 'verdict: '}{verdict.headline}{failed}", [verdict.reason]
    return "", []
