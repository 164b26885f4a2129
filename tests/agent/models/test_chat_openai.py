"""After its first request, a judge posts without the SDK. The server must not be able to tell."""

import pytest
from support.endpoint import fail

from amicus import InputError, RunStopped


def test_later_requests_have_the_address_and_headers_of_the_first(make_judge, endpoint):
    options = {
        "base_url": f"{endpoint.url}?api-version=1",
        "api_key": "a-long-key",
        "headers": {"X-Team": "a"},
    }
    judge, seen = make_judge(mode="plain", **options), []
    for text in ("Short.", "Zürich, 東京 and a longer text."):
        assert judge.score({"output": text}).status == "scored"
        headers = {name.lower(): value for name, value in endpoint.request.headers.items()}
        seen.append((str(endpoint.request.url), headers | {"content-length": None}))
    assert seen[0] == seen[1] and "東京" in str(endpoint.requests[1])


def test_their_faults_are_read_as_the_firsts_would_be(make_judge, endpoint):
    endpoint.replies("Score: 4", fail(500), "Score: 2", fail(401, "a-long-key is wrong"))
    judge = make_judge(mode="plain", api_key="a-long-key")
    assert [judge.score({"output": text}).scores["quality"].value for text in "ab"] == [4, 2]
    with pytest.raises(InputError, match=r"\[hidden\] is wrong"):
        judge.score({"output": "c"})
    endpoint.stop()
    with pytest.raises(RunStopped, match="the connection failed"):
        judge.score({"output": "d"})
