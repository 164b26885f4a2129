"""Amicus never overrides a parameter that the user set."""

import pytest
from support.endpoint import fail

from amicus import InputError

ITEM = {"output": "Hello."}


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({"temperature": 0.2}, "Unsupported value: 'temperature' does not support 0.2 with this model."),
        ({"reasoning_effort": "high"}, "Function tools with reasoning_effort are not supported."),
        ({"max_tokens": 900}, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        ({"max_completion_tokens": 900}, "max_tokens is too large: 900."),
        ({"max_tokens": 9000}, "This model's maximum context length is 4096 tokens."),
        ({"logprobs": False}, "Unknown name logprobs: Cannot find field."),
        ({"seed": 1}, "Unrecognized request argument supplied: seed"),
        ({"top_k": 900}, "topK must be at most 64"),
        ({"thinking": {"budget_tokens": 5}}, "budget_tokens: Input should be at least 1024"),
    ],
)
def test_a_refused_setting_stops_the_run_at_once(make_judge, endpoint, params, said):
    endpoint.replies(fail(400, said))
    with pytest.raises(InputError, match=f"your parameter '{next(iter(params))}'") as raised:
        make_judge(params=params, concurrency=1).batch([{"output": str(n)} for n in range(9)])
    assert said in str(raised.value)
    assert all(body.items() >= params.items() for body in endpoint.requests) and len(endpoint.requests) <= 2


def test_where_two_clash_it_is_ours_that_gives_way(make_judge, endpoint):
    clash = fail(400, "logprobs are not supported unless reasoning_effort is 'none'")
    endpoint.script = lambda body: clash if "logprobs" in body else "Score: 4"
    assert make_judge(params={"reasoning_effort": "high"}).score(ITEM).status == "scored"
    assert {body["reasoning_effort"] for body in endpoint.requests} == {"high"}


def test_an_ordinary_word_in_an_error_is_not_the_parameter(make_judge, endpoint):
    endpoint.replies(fail(400, "Unexpected role 'user'; we had to stop here"))
    assert make_judge(params={"user": "me", "stop": ["END"]}).score(ITEM).status == "unscored"


@pytest.mark.parametrize(
    ("params", "absent"),
    [
        ({"temperature": None}, {"temperature"}),
        ({"max_completion_tokens": None}, {"max_tokens", "max_completion_tokens"}),
        ({"max_completion_tokens": 900}, {"max_tokens"}),
        ({"logprobs": None}, {"logprobs", "top_logprobs"}),
        ({"logprobs": False}, {"top_logprobs"}),
    ],
)
def test_what_the_user_rules_out_is_not_sent(make_judge, endpoint, params, absent):
    make_judge(params=params).score(ITEM)
    assert not any(absent & body.keys() for body in endpoint.plans + endpoint.requests)
