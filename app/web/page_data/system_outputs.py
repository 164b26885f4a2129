"""The data for the page that shows several systems' outputs side by side for each input."""

from collections import defaultdict
from statistics import fmean
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from amicus.app.web.page_data.item_detail import ItemView, item_view
from amicus.eval_runs.results.slim_records import slim_pages
from amicus.eval_runs.store.run import StoredRun

_MOST_REPEATS = 3


class InputsQuery(BaseModel):
    """Selects a page of inputs. `item` keeps only the input of the item with that id."""

    item: str | None = None
    order: Literal["input", "gap"] = "input"
    offset: int = Field(0, ge=0)
    size: int = Field(10, ge=1, le=100)


class SystemOutputs(BaseModel):
    """One system's items for one input. `more` counts the repeats that are not shown."""

    system: str
    items: list[ItemView]
    more: int


class InputsPage(BaseModel):
    """A page of inputs, each with its systems' outputs. `total` counts the inputs on all pages."""

    total: int
    inputs: list[list[SystemOutputs]]


class _ItemScore(NamedTuple):
    id: str
    weighted: float | None


ScoresBySystem = dict[str, list[_ItemScore]]


def scores_by_input(run: StoredRun) -> list[ScoresBySystem]:
    """Gives each system's scores for each input that several systems share. A suite's input is its row."""
    found: dict[int, ScoresBySystem] = defaultdict(lambda: defaultdict(list))
    for items, verdicts in slim_pages(run.of_items()):
        for item, verdict in zip(items, verdicts, strict=True):
            if item.system:
                # By hash, so that no input's text is held.
                key = hash((item.group, item.source if item.row_id is None else str(item.row_id)))
                found[key][item.system].append(_ItemScore(item.id, verdict.weighted))
    return [answers for answers in found.values() if len(answers) > 1]


def with_item(inputs: list[ScoresBySystem], item_id: str) -> list[ScoresBySystem]:
    """Returns the input that this item answers, if another system answered it too."""
    return [one for one in inputs if any(score.id == item_id for each in one.values() for score in each)]


def side_by_side(run: StoredRun, inputs: list[ScoresBySystem], query: InputsQuery) -> InputsPage:
    """Builds one page of `inputs`, with the systems in the same order for each."""
    systems = list(dict.fromkeys(system for answers in inputs for system in answers))
    if query.item is not None:
        inputs = with_item(inputs, query.item)
    if query.order == "gap":
        inputs = sorted(inputs, key=_gap, reverse=True)

    def answers(system: str, each: list[_ItemScore]) -> SystemOutputs:
        items = [item_view(run, *run[answer.id]) for answer in each[:_MOST_REPEATS]]
        return SystemOutputs(system=system, items=items, more=len(each) - len(items))

    return InputsPage(
        total=len(inputs),
        inputs=[
            [answers(system, one[system]) for system in systems if system in one]
            for one in inputs[query.offset :][: query.size]
        ],
    )


def _gap(answers: ScoresBySystem) -> float:
    """Returns the difference between the best and the worst system's mean score."""
    scores = ([a.weighted for a in each if a.weighted is not None] for each in answers.values())
    means = [fmean(each) for each in scores if each]
    return max(means, default=0) - min(means, default=0)
