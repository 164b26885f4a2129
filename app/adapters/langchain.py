"""A judge as a LangChain Runnable."""

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda

from amicus.eval_runs.judge import Judge
from amicus.item import Item
from amicus.verdict import Verdict


def as_runnable(judge: Judge) -> Runnable[Item | Mapping[str, Any], Verdict]:
    """Returns a Runnable from an item to its verdict.

    An item may hold LangChain's messages and documents, or be a LangGraph state.
    """
    return RunnableLambda(judge.score, judge.ascore, name="amicus")
