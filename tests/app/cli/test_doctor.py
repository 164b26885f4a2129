from aiohttp import web
from support.endpoint import Endpoint, call, fail, spell


def test_it_reports_what_the_endpoint_supports(amicus):
    async def models(request):
        return web.json_response(
            {"data": [{"id": "other", "max_model_len": 1}, {"id": "m", "max_model_len": 8192}]}
        )

    server = Endpoint()
    server.app.router.add_get("/v1/models", models)
    server.replies(fail(400, "temperature is unsupported"), spell("Score:", " 4"), call("overlap"))
    report = amicus("doctor", "--judge", "m", "--base-url", server.start().url, "--json").json
    server.stop()
    expected = {"tools": "native", "logprobs": True, "context_size": 8192, "refused": ["temperature"]}
    assert report["judge"].items() >= expected.items()
    assert {"name": "overlap", "ready": True, "status": "works"} in report["tools"]


def test_a_bad_key_is_named_and_the_tools_are_still_listed(amicus, endpoint):
    endpoint.replies(fail(401))
    result = amicus("doctor", "--judge", "m", "--base-url", endpoint.url, "--tools", "facts")
    assert result.status == 2 and "key was refused" in result.err and "works" in result.out
