from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from support.endpoint import output_of, text_of

from amicus.app.adapters.langchain import as_runnable


def test_it_ends_a_chain_of_messages_and_documents(make_judge, endpoint):
    answer = RunnableLambda(lambda fields: fields["input"]) | FakeListChatModel(responses=["Paris"])
    chain = RunnablePassthrough.assign(output=answer) | as_runnable(make_judge())
    verdict = chain.invoke({"input": [HumanMessage("Which capital?")], "context": [Document("An atlas.")]})
    assert verdict.scores["quality"].value == 4
    assert output_of(endpoint.requests[0]) == "Paris"
    assert all(text in text_of(endpoint.requests[0]) for text in ("user: Which capital?", "An atlas."))


async def test_an_unscored_item_has_no_number(make_judge, endpoint):
    endpoint.script = lambda body: "Hm." if output_of(body) == "odd" else "Score: 4"
    scored, unscored = await as_runnable(make_judge()).abatch([{"output": "good"}, {"output": "odd"}])
    assert scored.weighted == 0.75
    assert (unscored.status, unscored.scores, unscored.weighted) == ("unscored", {}, None)
