"""A run in a few numbers. Unscored items are counted, and never averaged."""

from array import array
from collections import Counter, defaultdict
from statistics import fmean

from pydantic import BaseModel

from amicus.eval_runs.run import Run
from amicus.events import Replied
from amicus.verdict import Usage


class Mean(BaseModel):
    mean: float | None
    scored: int
    unscored: int


class Summary(BaseModel):
    run: str
    judge: str
    items: int
    scored: int
    unscored: int
    criteria: dict[str, Mean]
    systems: dict[str, dict[str, Mean]]
    methods: dict[str, int]
    tool_calls: dict[str, int]
    causes: dict[str, int]
    usage: Usage


def summarise(run: Run) -> Summary:
    values: dict[tuple[str | None, str], array[float]] = defaultdict(lambda: array("d"))
    items: Counter[str | None] = Counter()
    methods: Counter[str] = Counter()
    tools: Counter[str] = Counter()
    causes: Counter[str] = Counter()
    planning = [event for event in run.events() if isinstance(event, Replied) and event.source == "judge"]
    usage = sum((event.reply.usage for event in planning), Usage())
    for item, verdict in run:
        usage += verdict.usage
        tools.update(evidence.tool for evidence in verdict.evidence)
        methods.update(score.method for score in verdict.scores.values())
        if verdict.error:
            causes[verdict.error] += 1
        for system in {None, item.system}:
            items[system] += 1
            for name, score in verdict.scores.items():
                values[system, name].append(score.value)

    def means(system: str | None) -> dict[str, Mean]:
        columns = {name: values[system, name] for name in run.manifest.rubric.by_name}
        return {
            name: Mean(
                mean=fmean(column) if column else None,
                scored=len(column),
                unscored=items[system] - len(column),
            )
            for name, column in columns.items()
        }

    return Summary(
        run=str(run.folder),
        judge=run.manifest.judge["model"],
        items=items[None],
        scored=items[None] - causes.total(),
        unscored=causes.total(),
        criteria=means(None),
        systems={system: means(system) for system in items if system},
        methods=methods,
        tool_calls=tools,
        causes=dict(causes.most_common(5)),
        usage=usage,
    )
