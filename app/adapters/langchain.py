"""A judge as a LangChain Runnable."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_openai_messages
from langchain_core.runnables import Runnable, RunnableLambda

from amicus.eval_runs.judge import Judge
from amicus.item import Item, message_text
from amicus.verdict import Verdict

Fields = Item | Mapping[str, Any]


def as_runnable(judge: Judge) -> Runnable[Fields, Verdict]:
    """From an item to its verdict. The fields may hold LangChain's messages and documents."""

    def score(item: Fields) -> Verdict:
        return judge.score(_plain(item))

    async def ascore(item: Fields) -> Verdict:
        return await judge.ascore(_plain(item))

    return RunnableLambda(score, ascore, name="amicus")


def _plain(item: Fields) -> Fields:
    if not isinstance(item, Mapping):
        return item
    fields = dict(item)
    if isinstance(asked := item.get("input"), list) and any(isinstance(m, BaseMessage) for m in asked):
        fields["input"] = convert_to_openai_messages(asked)
    if isinstance(output := item.get("output"), BaseMessage):
        fields["output"] = message_text(convert_to_openai_messages([output])[0])
    if isinstance(context := item.get("context"), list):
        fields["context"] = [getattr(document, "page_content", document) for document in context]
    return fields
