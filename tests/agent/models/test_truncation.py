import pytest
from support.endpoint import call, counted, say, text_of

SENTENCES = {
    "English": "The ferry leaves the harbour at nine. ",
    "Russian": "Паром отходит из гавани в девять часов. ",
    "Hindi": "नौका नौ बजे बंदरगाह से निकलती है। ",
    "Thai": "เรือข้ามฟากออกจากท่าเวลาเก้าโมง",
    "Chinese": "渡轮九点从港口出发。",
}


def ollama(context, letters_a_token, calls=False):
    """Drops the oldest messages after the instructions until the rest fit, and then cuts what is left."""

    def tokens(messages):
        return int(len(text_of({"messages": messages})) / letters_a_token)

    def script(body):
        kept = list(body["messages"])
        first_turn = len(kept) == 2
        while len(kept) > 2 and tokens(kept) > context:
            del kept[1]
        reply = call("overlap") if calls and first_turn else say("Score: 4")
        return reply | {"usage": counted(min(tokens(kept), context), 5)}

    return script


def text(script, letters):
    return (SENTENCES[script] * letters)[:letters]


@pytest.mark.parametrize("letters_a_token", [1, 2.5, 6])
@pytest.mark.parametrize("script", SENTENCES)
def test_only_an_item_that_was_cut_is_refused(make_judge, endpoint, script, letters_a_token):
    endpoint.script = ollama(4096, letters_a_token)
    fits, overflows = ({"output": text(script, int(n * letters_a_token))} for n in (3000, 4500))
    judge = make_judge(mode="plain")

    assert judge.score(fits).status == "scored"
    assert "the server cut it to 4,096 tokens" in judge.score(overflows).error


@pytest.mark.parametrize("script", SENTENCES)
def test_an_item_that_a_later_turn_pushed_out_is_outlined_or_refused(make_judge, endpoint, script):
    item, judge = {"output": text(script, 12_000)}, make_judge(cache=False)
    endpoint.script = ollama(10**6, 3, calls=True)
    assert judge.score(item).status == "scored"

    endpoint.script = ollama(len(text_of(endpoint.requests[0])) // 3 + 2, 3, calls=True)
    verdict = judge.score(item)
    assert "the server cut it" in verdict.error if verdict.error else verdict.evidence[0].tool == "outline"


def test_a_server_that_reports_one_number_for_all_is_believed_unless_it_is_a_limit(make_judge, endpoint):
    for read, status in (100, "scored"), (4096, "unscored"):
        endpoint.replies(say("Score: 4", usage=(read, 5)))
        assert (
            make_judge(mode="plain", cache=False).score({"output": text("English", 40_000)}).status == status
        )


def test_a_thrifty_tokenizer_is_doubted_once_and_a_cut_is_still_noticed(make_judge, endpoint):
    endpoint.script = ollama(4096, 9)
    judge = make_judge(mode="plain")
    for letters in (20_000, 19_000, 18_000):
        assert judge.score({"output": text("English", letters)}).status == "scored"
    assert len(endpoint.requests) == 4
    assert "the server cut it" in judge.score({"output": text("English", 50_000)}).error
