"""A judge as a LangChain Runnable."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda

from amicus.eval_runs.judge import Judge, item_from
from amicus.item import Item
from amicus.item_files import Origin
from amicus.verdict import Verdict


def as_runnable(judge: Judge) -> Runnable[Item | Mapping[str, Any], Verdict]:
    """Returns a Runnable from an item to its verdict.

    An item may hold LangChain's messages and documents, or be a LangGraph state.
    """

    def read(item: Item | Mapping[str, Any]) -> Item:
        # The graded app may have written the state, so its paths stay inside the working folder.
        return item_from(judge, item, Origin(Path.cwd())) if isinstance(item, Mapping) else item

    def score(item: Item | Mapping[str, Any]) -> Verdict:
        return judge.score(read(item))

    async def ascore(item: Item | Mapping[str, Any]) -> Verdict:
        return await judge.ascore(read(item))

    return RunnableLambda(score, ascore, name="amicus")
