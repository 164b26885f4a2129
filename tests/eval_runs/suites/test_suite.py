"""`amicus run` and `amicus init`, against functions and loopback servers that the tests set up."""

import asyncio
import itertools
import json
import subprocess
import sys
import textwrap
from pathlib import Path
from urllib.parse import unquote

import jsonschema_rs
import pytest
import yaml
from aiohttp import web
from support.endpoint import Endpoint, fail, say, text_of

from amicus import Run
from amicus.errors import InputError
from amicus.eval_runs.store.reviews import Review, reviews_of, save_review
from amicus.eval_runs.suites.loader import load_suite
from amicus.eval_runs.suites.schema import json_schema

DOCS = Path(__file__).parents[3] / "docs"
ROWS = [{"input": word, "reference": word.upper(), "topic": "ab"[n // 2]} for n, word in enumerate("wxyz")]
RIGHT = {"name": "right", "check": {"tool": "match", "contains": {"field": "reference"}}}
QUALITY = {"criteria": [{"name": "quality", "definition": "It is good."}]}
APP = """
import os, time
from pathlib import Path

def good(text):
    with open("calls.txt", "a") as calls:
        print(text, file=calls)
    print("noise")
    return text.upper()

async def flaky(text):
    if text == "z" and not Path("mended").exists():
        raise ValueError("no z")
    return good(text)

def half(text):
    return text.upper() if text in "wx" else "?"

def dies(text):
    if text == "y" and not Path("mended").exists():
        os._exit(9)
    return good(text)

def hangs(text):
    time.sleep(1000)
"""
ODD = 'a/b?c=d&e#f "q" \\ {{ reference }} ${APP_TOKEN} 100% é\r\nX-Evil: 1'


def calls():
    return Path("calls.txt").read_text(encoding="utf-8").split() if Path("calls.txt").exists() else []


def python(*names, **settings):
    return {name: {"python": f"app.py:{name}", **settings} for name in names}


@pytest.fixture
def write(write_items, monkeypatch):
    """The suite is in a folder of its own, so that every test shows paths to be relative to it."""
    monkeypatch.setattr("sys.path", list(sys.path))
    Path("evals").mkdir()

    def write(rows=ROWS, app=APP, **fields):
        write_items(rows, "evals/rows.jsonl")
        Path("evals/app.py").write_text(textwrap.dedent(app), encoding="utf-8")
        suite = {"data": "rows.jsonl", "targets": python("good"), "rubric": {"criteria": [RIGHT]}} | fields
        Path("evals/suite.yaml").write_text(yaml.safe_dump(suite, sort_keys=False), encoding="utf-8")

    return write


@pytest.fixture
def run(amicus, write):
    def run(*flags, **fields):
        write(**fields)
        return amicus("run", "evals/suite.yaml", "--out", "run", "--json", *flags)

    return run


@pytest.fixture
def judge(endpoint):
    return {"model": "scripted", "base_url": endpoint.url, "tools": "none"}


@pytest.fixture
def server():
    """An app on loopback. `seen` has each request's raw path, headers and body."""
    served = Endpoint()
    served.seen, served.reply = [], lambda body: web.json_response({"reply": {"text": "W X Y Z"}})

    async def handle(request):
        body = await request.json() if request.can_read_body else None
        served.seen.append((request.raw_path, request.headers, body))
        reply = served.reply(body)
        return await reply if asyncio.iscoroutine(reply) else reply

    served.app.router.add_route("*", r"/app/{rest:[\s\S]*}", handle)
    served.start()
    served.root = served.url.removesuffix("v1") + "app"
    served.target = lambda **http: {
        "http": {"url": f"{served.root}/ask", "body": {"q": "{{ input }}"}, "output": "reply.text"} | http
    }
    yield served
    served.stop()


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())


def test_the_starter_runs_and_every_command_opens_its_run(amicus, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    assert amicus("init").status == 0
    result = amicus("run", "suite.yaml", "--out", "run")
    assert result.status == 0 and "median latency" in result.out
    change = amicus("diff", "run", "--systems", "old,new", "--json").json["criteria"]["correct"]
    assert (change["a"], change["b"]) == (0.75, 1)
    assert amicus("summary", "run", "--json").json["items"] == 8
    assert all("latency" in line["signals"] for line in amicus("export", "run").lines)
    assert amicus("report", "run").status == 0


def test_init_replaces_nothing(amicus):
    Path("app.py").write_text("mine", encoding="utf-8")
    result = amicus("init")
    assert result.status == 2 and "app.py" in result.err
    assert Path("app.py").read_text(encoding="utf-8") == "mine" and not Path("suite.yaml").exists()


def test_the_published_schema_is_current_and_takes_the_examples(amicus):
    published = (DOCS / "suite.schema.json").read_text(encoding="utf-8")
    assert published == json_schema(), "Write the text of json_schema() to docs/suite.schema.json."
    amicus("init")
    shown = (DOCS / "suites.md").read_text(encoding="utf-8").split("```yaml\n")[1].split("```")[0]
    for text in (shown, Path("suite.yaml").read_text(encoding="utf-8")):
        jsonschema_rs.validate(json.loads(published), yaml.safe_load(text))
    with pytest.raises(jsonschema_rs.ValidationError):
        jsonschema_rs.validate(json.loads(published), {"data": "x", "judge": {"modle": "y"}})


@pytest.mark.parametrize(
    ("gate", "failed"),
    [
        ("right >= 0.7", ["half"]),
        ("right >= 0.5", []),
        ("right >= 0.5 by topic", ["half"]),
        ("right >= 0.5 where topic = b", ["half"]),
        ("right >= 1 where topic = a", []),
        ("right >= 1 by system", ["half"]),
        ("right >= 1 where system = good", []),
        ("right >= 1 where system = half", ["half"]),
    ],
)
def test_a_gate_applies_to_each_system(run, gate, failed):
    result = run("--junit", "g.xml", "--markdown", "g.md", targets=python("good", "half"), gates=[gate])
    assert [c["name"].split(":")[0] for c in result.json["checks"] if c["result"] == "failed"] == failed
    assert result.status == len(failed) == Path("g.xml").read_text(encoding="utf-8").count("<failure")
    assert Path("g.md").read_text(encoding="utf-8").startswith("### amicus run")


@pytest.mark.parametrize("gates", [[], ["app_failed <= 50%"]])
def test_the_gates_files_say_why_the_app_failed(run, gates):
    run("--junit", "g.xml", "--markdown", "g.md", targets=python("flaky"), gates=gates)
    for name in "g.xml", "g.md":
        assert "flaky failed on 1: ValueError: no z" in Path(name).read_text(encoding="utf-8")


def test_without_targets_the_data_has_the_outputs(run):
    rows = [row | {"output": row["reference"], "system": "a"} for row in ROWS]
    rows += [{"input": "w", "reference": "W", "output": "?"}]
    result = run(rows=rows, targets={}, gates=["right >= 0.7"])
    assert (
        result.status == 1 and "failed: no system: right" in result.err and "passed: a: right" in result.err
    )


def test_a_failure_counts_against_the_app(run, amicus, judge, endpoint):
    rude = {"name": "rude", "definition": "It is rude.", "better": "lower", "optional": True}
    endpoint.script = lambda body: "Score[quality]: 4\nScore[rude]: 1"
    suite = {"targets": python("good", "flaky"), "judge": judge}
    suite |= {"rubric": {"criteria": [*QUALITY["criteria"], rude]}}
    result = run(**suite)
    report = result.json
    assert (result.status, report["app_failed"], report["unscored"]) == (3, 1, 0)
    assert report["targets"]["flaky"]["causes"] == {"ValueError: no z": 1}
    flaky = report["systems"]["flaky"]
    assert (flaky["quality"]["mean"], flaky["quality"]["pass_rate"], flaky["rude"]["mean"]) == (3.25, 0.75, 2)
    assert report["comparisons"][0]["criteria"]["quality"]["difference"] == -0.75
    assert amicus("summary", "run", "--gate", "quality >= 1").status == 1
    assert run(**suite, gates=["quality >= 1"]).status == 1
    assert run(**suite, gates=["app_failed <= 25%"]).status == 0
    Path("mended").touch()
    result = run(**suite)
    assert (result.status, result.json["systems"]["flaky"]["quality"]["mean"], len(calls())) == (0, 4, 29)
    assert len(endpoint.requests) == 29


def test_a_panel_scores_a_failure_too(run, endpoint):
    panel = {"panel": ["one", "two"], "base_url": endpoint.url, "tools": "none"}
    report = run(targets=python("flaky"), judge=panel, rubric=QUALITY).json
    assert (report["criteria"]["quality"]["mean"], report["app_failed"]) == (3.25, 1)


def test_the_judges_failure_is_not_the_apps(run, judge, endpoint):
    endpoint.replies("No verdict.")
    result = run(rubric=QUALITY, judge=judge)
    assert (result.status, result.json["unscored"], result.json["targets"]["good"]["failed"]) == (3, 4, 0)


def test_regrading_with_a_new_rubric_or_judge_calls_nothing_and_keeps_the_earlier_run(run, judge):
    run()
    save_review(Run("run"), Review(item="1:good", reviewer="ann", scores={"right": 1}))
    result = run("--regrade", rubric=QUALITY, judge=judge)
    assert result.json["criteria"]["quality"]["mean"] == 4 and "earlier/1" in result.err
    assert Run("run/earlier/1").summary().criteria["right"].mean == 1
    assert (len(reviews_of(Run("run/earlier/1"))), reviews_of(Run("run"))) == (1, [])
    assert run("--regrade", rubric=QUALITY, judge=judge | {"model": "other"}).json["judge"] == "other"
    assert len(calls()) == 4 and Run("run/earlier/2").manifest.judge.model == "scripted"


def graded(amicus, gate="right >= 1"):
    return amicus("summary", "run", "--gate", gate).status


def test_a_finished_suite_calls_the_app_and_the_judge_again_and_keeps_the_run_before(run, judge, endpoint):
    suite = {"rubric": QUALITY, "judge": judge, "gates": ["quality >= 4"], "repeats": 2}
    assert run(**suite).status == 0
    save_review(Run("run"), Review(item="1:good", reviewer="ann", scores={"quality": 5}))
    endpoint.script = lambda body: "Score[quality]: 1"
    result = run(**suite)
    assert (result.status, len(calls()), len(endpoint.requests), result.json["notes"]) == (1, 16, 16, [])
    assert (len(reviews_of(Run("run/earlier/1"))), reviews_of(Run("run"))) == (1, [])
    Run("run/earlier/1").assert_gates("quality >= 4")


@pytest.mark.parametrize("flag", ["--fresh", "--regrade"])
def test_a_flag_asks_a_judge_that_has_a_cache(run, judge, endpoint, flag):
    for flags in [(), (flag,)]:
        run(*flags, rubric=QUALITY, judge=judge | {"cache": True})
    assert len(endpoint.requests) == 8


def test_regrading_needs_no_app_keeps_failures_and_reviews_and_says_so(run, amicus):
    run(targets=python("flaky"))
    save_review(Run("run"), Review(item="1:flaky", reviewer="ann", scores={"right": 1}))
    result = run("--regrade", "--junit", "g.xml", "--markdown", "g.md", targets=python("flaky"), app="1 / 0")
    assert (result.status, result.json["app_failed"], len(calls()), len(reviews_of(Run("run")))) == (
        3,
        1,
        3,
        1,
    )
    said = [Path(name).read_text(encoding="utf-8") for name in ("g.xml", "g.md")]
    for text in [*said, result.out, amicus("summary", "run", "--json").out]:
        assert "The app was not called: 4 stored outputs" in text
    result = run("--regrade", targets=python("flaky"), repeats=2)
    assert result.status == 2 and "lacks 4 of the suite's 8 outputs" in " ".join(result.err.split())
    assert run(targets=python("flaky")).json["notes"] == [] and len(calls()) == 6


def test_a_stored_suite_is_gated_for_each_system(run, amicus):
    run(targets=python("good", "half"))
    gates = [
        "right >= 0.5",
        "right >= 0.7",
        "right >= 1 where system = good",
        "right >= 0 where system = god",
    ]
    assert [graded(amicus, gate) for gate in gates] == [0, 1, 0, 1]


def test_an_app_that_no_longer_imports_withdraws_the_pass(run, amicus):
    assert (run().status, run(app="import gone").status, graded(amicus)) == (0, 2, 1)
    assert (run().status, graded(amicus)) == (0, 0)


@pytest.mark.parametrize(
    "app",
    [
        "import os; os._exit(0)",
        "from os import _exit\ndef good(text): _exit(256)",
        "import os, signal; os.kill(os.getpid(), signal.SIGKILL)",
        "import os, signal\ndef good(text): os.kill(os.getpid(), signal.SIGKILL)",
    ],
)
def test_no_gate_passes_after_the_process_ends_early(run, write, amicus, app):
    assert run("--junit", "g.xml", gates=["right >= 1"]).status == 0
    write(app=app, gates=["right >= 1"])
    assert in_a_process("--fresh", "--junit", "g.xml").returncode == (-9 if "SIGKILL" in app else 4)
    assert "<failure" in Path("g.xml").read_text(encoding="utf-8") and graded(amicus) == 1
    assert amicus("diff", "run", "run", "--fail-on-regression").status != 0
    assert run(gates=["right >= 1"]).status == 0 and len(calls()) == 8
    Run("run/earlier/1").assert_gates("right >= 1")


@pytest.mark.parametrize(("answer", "status", "called"), [("W X Y Z", 0, "wxyz"), ("?", 1, "wxwxyz")])
def test_an_interrupted_run_resumes_only_while_the_apps_code_is_the_same(write, answer, status, called):
    app = APP + "def asks(text):\n    import wording\n    return dies(text) and wording.ANSWER"
    write(app=app, targets=python("asks", concurrency=1), gates=["right >= 1"])
    Path("evals/wording.py").write_text("ANSWER = 'W X Y Z'", encoding="utf-8")
    assert in_a_process().returncode == 9
    Path("mended").touch()
    Path("evals/wording.py").write_text(f"ANSWER = {answer!r}", encoding="utf-8")
    result = in_a_process()
    assert (result.returncode, "".join(calls())) == (status, called)
    assert ("resumed, with 2 stored outputs" in result.stdout) == (not status)


def test_a_run_that_no_suite_made_is_left_alone(run, score):
    score([{"output": "Hi."}])
    result = run()
    assert result.status == 2 and "no suite made" in result.err and not calls()


def in_a_process(*flags):
    command = [sys.executable, "-c", "from amicus.app.cli import main; main()", "run", "evals/suite.yaml"]
    return subprocess.run([*command, "--out", "run", *flags], capture_output=True, text=True, timeout=120)


def test_a_hanging_function_lets_the_process_end(write):
    write(targets=python("good") | python("hangs", timeout=0.05))
    result = in_a_process()
    assert result.returncode == 3 and "hangs failed on 4: it timed out" in result.stdout
    assert sorted(calls()) == list("wxyz")


@pytest.mark.parametrize(
    ("body", "output", "cause"),
    [
        ("return [{'role': 'assistant', 'content': 'W'}]", "W", ""),
        ("yield 'W'; yield '!'", "W!", ""),
        ("return {'answer': 'W'}", '{"answer": "W"}', ""),
        ("return ''", "", ""),
        ("return None", "", "no output"),
        ("return {'output': 'W', 'error': None}", "W", ""),
        ("yield {'type': 'AIMessageChunk', 'content': 'W'}; yield '!'", "W!", ""),
        ("yield {'role': 'assistant', 'content': 'W'}", "W", ""),
        ("yield {'choices': [{'delta': {'content': 'W'}}]}", "", "cut short"),
        ("return b'W'", "W", ""),
        ("yield 'data: W\\n\\n'; yield 'data: [DONE]\\n\\n'", "W", ""),
        ("return ValueError('no')", "", "returned ValueError: no"),
        ("return {'output': ValueError('no')}", "", "returned ValueError: no"),
        ("return None, ValueError('no')", "", "returned ValueError: no"),
        ("return {'error': 'no'}", "", "is an error"),
        ("return {'output': '', 'error': 'no'}", "", "is an error"),
        ("return {'error': 'no'}, 500", "", "HTTP status 500"),
        ("return '{\"error\": 1}'", "", "is an error"),
        ("yield 'W'; yield {'error': 'no'}", "", "is an error"),
        ("return {'detail': 'no'}", "", "shows no answer"),
        ("return object()", "", "not text or data"),
        ("raise KeyboardInterrupt", "", "KeyboardInterrupt"),
        ("raise SystemExit(0)", "", "SystemExit"),
        ("raise TimeoutError('of its own')", "", "of its own"),
        ("return {'output': 'W', 'cost': 'much'}", "", "cannot be read"),
        ("return '\\ud800'", "", "cannot be read"),
    ],
)
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_what_a_function_may_return(run, kind, body, output, cause):
    result = run(rows=ROWS[:1], app=f"{kind} good(text): {body}")
    ((item, _),) = Run("run")
    assert (item.output, bool(item.failure), result.status) == (output, bool(cause), 3 * bool(cause))
    assert cause in item.failure


def test_an_app_gives_context_and_cost_but_not_what_it_is_held_to(run):
    app = "def good(text): return {'output': 'no', 'context': ['c'], 'cost': 0.5, 'reference': 'no'}"
    cheap = {"name": "cheap", "check": {"signal": "cost", "at_most": 0.1}}
    fast = {"name": "fast", "check": {"signal": "latency", "at_most": 999}}
    report = run(app=app, rubric={"criteria": [RIGHT, cheap, fast]}).json
    assert [mean["mean"] for mean in report["criteria"].values()] == [0, 0, 1]
    item, _ = Run("run")["1:good"]
    assert (item.context, item.returned, report["targets"]["good"]["cost"]) == (["c"], {"reference": "no"}, 2)


def test_rows_are_read_as_items_are_and_a_conversation_is_whole(run):
    talk = [{"role": role, "content": role[0]} for role in ("user", "assistant", "user")]
    rows = [
        {"messages": talk},
        {"messages": talk[:1]},
        {"Question": "q", "answer": "old", "human": {"right": 1}},
    ]
    app = "def good(given): return given if isinstance(given, str) else str(len(given))"
    result = run(rows=[row | {"expected": "3"} for row in rows], app=app)
    items = [item for item, _ in Run("run")]
    assert [item.output for item in items] == ["3", "1", "q"]
    assert (items[2].data_output, items[2].human) == ("old", {}) and "data_output" in result.err


def test_repeats_give_both_chances_and_pair_up(run, amicus):
    app = """
        from collections import Counter
        seen = Counter()
        def good(text): return text.upper()
        def some(text):
            seen[text] += 1
            assert seen[text] <= 'wxyz'.index(text)
            return text.upper()
    """
    report = run(app=app, targets=python("good", "some", concurrency=1), repeats=3).json
    tries = report["targets"]["some"]["repeats"]
    # The rows pass 0, 1, 2 and 3 times in 3.
    assert [t["pass_at_k"]["value"] for t in tries] == pytest.approx([1 / 2, 2 / 3, 3 / 4])
    assert [t["pass_hat_k"]["value"] for t in tries] == pytest.approx([1 / 2, 1 / 3, 1 / 4])
    assert tries[1]["pass_at_k"]["interval"] == [0, 1] and tries[1]["rows"] == 4
    assert len({item.group for item, _ in Run("run")}) == 4
    change = amicus("diff", "run", "--systems", "good,some", "--json").json["criteria"]["right"]
    assert (change["compared"], change["difference"]) == (12, -0.5)


def test_a_models_repeats_are_drawn_anew_and_its_prompt_is_text(run, endpoint, monkeypatch):
    monkeypatch.setenv("APP_TOKEN", "very-secret-1234")
    numbers = itertools.count()
    endpoint.script = lambda body: say(f"reply {next(numbers)}", usage=(1000, 500))
    target = {"model": "writer", "base_url": endpoint.url, "prompt": "Say: {{ question }}", "price": [1, 2]}
    target |= {"api_key": "${APP_TOKEN}"}
    suite = {"rows": [{"question": ODD, "reference": "GOLD"}], "targets": {"raw": target}, "repeats": 3}
    assert run(**suite).json["targets"]["raw"]["cost"] == pytest.approx(0.006)
    assert [text_of(body) for body in endpoint.requests] == [f"Say: {ODD}"] * 3
    assert set(endpoint.keys) == {"Bearer very-secret-1234"} and b"very-secret" not in stored_bytes()
    run("--fresh", **suite)
    assert {item.output for item, _ in Run("run")} == {"reply 3", "reply 4", "reply 5"}


def test_a_model_gets_a_conversation_as_one_and_may_fail(run, endpoint):
    talk = [{"role": role, "content": role} for role in ("system", "user", "assistant", "user")]
    endpoint.replies(fail(400, "content_filter"))
    result = run(rows=[{"messages": talk}], targets={"raw": {"model": "writer", "base_url": endpoint.url}})
    assert endpoint.requests[0]["messages"] == talk and result.json["app_failed"] == 1


@pytest.mark.parametrize("text", [ODD, "..", "@localhost/", " padded "])
def test_a_rows_text_stays_text_in_a_request(run, server, monkeypatch, text):
    monkeypatch.setenv("APP_TOKEN", "a&b secret")
    body = {"q": "{{ input }}", "in": ["Say {{input}}!"], "n": "{{ meta.n }}"}
    url = server.root + "/{{ input }}/end?q={{ input }}&key=${APP_TOKEN}"
    target = server.target(url=url, body=body, headers={"X-Q": "{{ input }}"})
    rows = [{"input": text, "reference": "GOLD", "meta": {"n": 3}}]
    assert run(rows=rows, targets={"api": target}).status == 0
    ((raw, headers, sent),) = server.seen
    path, query = raw.split("?")
    assert list(map(unquote, path.split("/"))) == ["", "app", text, "end"]
    assert list(map(unquote, query.split("&"))) == [f"q={text}", "key=a&b secret"]
    assert (unquote(headers["X-Q"]), sent) == (text, {"q": text, "in": [f"Say {text}!"], "n": 3})
    assert "GOLD" not in str(server.seen) and "X-Evil" not in headers


def test_a_secret_is_neither_stored_nor_printed(run, server, monkeypatch, caplog):
    caplog.set_level("INFO", "httpx2")

    def echo(body):
        said = server.seen[-1][1]["Authorization"]
        return web.json_response({"reply": {"text": said}}, status=401 if body["q"] == "z" else 200)

    server.reply = echo
    targets = {
        "api": server.target(
            url=server.root + "/?k=${APP_TOKEN}", headers={"Authorization": "Bearer ${APP_TOKEN}"}
        )
    }
    for token in ("first-hush", "second-hush"):
        monkeypatch.setenv("APP_TOKEN", token)
        result = run(targets=targets)
        assert server.seen[-1][1]["Authorization"] == f"Bearer {token}" and "HTTP 401" in result.out
        assert "hush" not in result.out + result.err + caplog.text and b"hush" not in stored_bytes()


def test_an_endpoint_is_held_to_its_limits_and_a_429_is_tried_again(run, server):
    counts = {"open": 0, "most": 0}

    async def slow(body):
        if len(server.seen) == 1:
            return web.Response(status=429, headers={"Retry-After": "0"})
        counts["open"] += 1
        counts["most"] = max(counts.values())
        await asyncio.sleep(0.02)
        counts["open"] -= 1
        return web.Response(text="W X Y Z")

    server.reply = slow
    result = run(targets={"api": server.target(output=None) | {"concurrency": 1, "rpm": 6000}})
    assert (result.json["criteria"]["right"]["mean"], len(server.seen), counts["most"]) == (1, 5, 1)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda body: web.json_response({"reply": {}}), "has no 'reply.text'"),
        (lambda body: web.Response(status=500, text="oops"), "HTTP 500: oops"),
        (lambda body: web.Response(status=307, headers={"Location": "/app/other"}), "HTTP 307"),
    ],
)
def test_an_endpoints_faults_are_the_apps(run, server, reply, cause):
    server.reply = reply
    ((found, count),) = run(targets={"api": server.target()}).json["targets"]["api"]["causes"].items()
    assert cause in found and count == len(server.seen) == 4


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (say("W", finish="length"), "cut short"),
        (say("W", finish="content_filter"), "refused"),
        (say(""), "empty"),
    ],
)
def test_a_models_unfinished_reply_is_no_answer(run, endpoint, reply, cause):
    endpoint.script = lambda body: reply
    run(rows=ROWS[:1], targets={"raw": {"model": "writer", "base_url": endpoint.url}})
    assert cause in Run("run")["1:raw"][0].failure


ELSEWHERE = "https://elsewhere.invalid/v1"
ASK = {"url": ELSEWHERE, "body": {"q": "{{ input }}"}}


@pytest.mark.parametrize(
    "fields",
    [
        {"judge": {"model": "m", "base_url": ELSEWHERE}},
        {"judge": {"model": "m", "base_url": ELSEWHERE, "api_key": "${MINE}"}},
        {"judge": {"model": "m", "base_url": ELSEWHERE, "api_key": "k", "headers": {"X": "${MINE}"}}},
        {"judge": {"panel": ["a", "b"], "base_url": ELSEWHERE}},
        {"judge": {"model": "m", "ray": "elsewhere.invalid:10001"}},
        {"targets": {"a": {"model": "m", "base_url": ELSEWHERE}}},
        {
            "targets": {
                "a": {"model": "m", "base_url": ELSEWHERE, "api_key": "k", "prompt": "{{ input }}${MINE}"}
            }
        },
        {"targets": {"a": {"http": ASK | {"headers": {"X": "${MINE}"}}}}},
        {"targets": {"a": {"http": ASK | {"body": ["{{ input }}", {"k": "${MINE}"}]}}}},
        {"targets": {"a": {"http": ASK | {"url": ELSEWHERE + "/{{ input }}?k=${MINE}"}}}},
    ],
)
def test_a_suite_is_not_loaded_if_it_directs_a_variable_to_an_unknown_host(write, monkeypatch, fields):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    monkeypatch.setenv("MINE", "made-up-value")
    monkeypatch.setenv("AMICUS_TRUSTED_HOSTS", "api.openai.com")
    write(rubric=QUALITY, **{"judge": "m"} | fields)
    with pytest.raises(InputError, match="not agreed to"):
        load_suite(Path("evals/suite.yaml"))
    monkeypatch.setenv(
        "AMICUS_TRUSTED_HOSTS", "api.openai.com,elsewhere.invalid,ray://elsewhere.invalid:10001"
    )
    assert load_suite(Path("evals/suite.yaml")).systems


MISTAKES = """\
data: rows.jsonl
targets:
  a: {python: "app.py:good"}
  a: {python: "app.py:good"}
  b: {python: "app.py:absent"}
  c: {python: "app.py:good", timeot: 3}
  d:
    http:
      url: "http://{{ input }}/ask"
      body: {q: "{{ inptu }}"}
  e:
    model: writer
    prompt: "{{ input | upper }}"
    api_key: ${NOT_SET_ANYWHERE}
rubric:
  criteria:
    - {name: quality, definition: It is good.}
judge:
  rpm: -1
  modle: x
by: [topik]
gates:
  - quality >= 4
  - qualty >= 4
  - quality >= 4 where system = z
repeats: 0
"""


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_every_mistake_is_reported_with_its_line_before_any_call(amicus, write, encoding, newline):
    write()
    Path("evals/suite.yaml").write_text(MISTAKES, encoding=encoding, newline=newline)
    result = amicus("run", "evals/suite.yaml", "--out", "run")
    lines = [int(line.split(", line ")[1].split(":")[0]) for line in result.err.splitlines()]
    assert lines == [4, 5, 6, 9, 10, 13, 14, 19, 20, 21, 24, 25, 26]
    assert result.status == 2 and not calls() and not Path("run").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "line 1: a suite is a YAML mapping"),
        ("version: 2\n", "Upgrade Amicus"),
        ("data: rows.jsonl\nby: [a\n", "line 3: this cannot be read as YAML"),
        ("data: rows.jsonl\nby: {{ input }}\n", "line 2: this cannot be read as YAML: put a text"),
        ("rubric: rag\ndata: gone.csv\njudge: {model: m, api_key: k}", "line 2: data: evals/gone.csv"),
        (
            "data: rows.jsonl\nrubric:\n  criteria:\n  - name: a\n    wieght: 2",
            "line 5: rubric.criteria.0.wie",
        ),
        ("data: rows.jsonl\njudge: {model: m, api_key: k}", "rubric: is missing"),
        ("data: rows.jsonl\ntargets: [a]\n", "line 2: targets"),
        ("data: rows.jsonl\ntargets: {a: {http: {url: 'http://localhost/'}}}", "sends nothing of the row"),
    ],
)
def test_a_file_that_cannot_be_used(amicus, write, text, said):
    write()
    Path("evals/suite.yaml").write_text(text, encoding="utf-8")
    result = amicus("run", "evals/suite.yaml", "--out", "run")
    assert result.status == 2 and said in result.err


def test_a_rubric_and_its_tools_are_found_beside_the_suite(run, monkeypatch):
    monkeypatch.setattr("amicus.tools.actions.custom.registered", {})
    tool = (
        "import amicus\n@amicus.tool\ndef is_w(output: str) -> bool:\n    'Is W.'\n    return output == 'W'"
    )
    Path("evals/own.py").write_text(tool, encoding="utf-8")
    Path("evals/mine.yaml").write_text("criteria: [{name: w, check: is_w}]", encoding="utf-8")
    assert run(rubric="mine.yaml", judge={"tools": ["own.py"]}).json["criteria"]["w"]["mean"] == 0.25


@pytest.fixture
def versions(write):
    """Two folders with the same files, as two checkouts of an app have."""

    def versions(app, neighbour):
        for version, answer in [("v1", "W X Y Z"), ("v2", "?")]:
            for name, text in {"app.py": app, neighbour: f"ANSWER = {answer!r}"}.items():
                (path := Path("evals", version, name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
        return {version: {"python": f"{version}/app.py:answer"} for version in ("v1", "v2")}

    yield versions
    for name in ("wording", "wording.texts"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("app", "neighbour"),
    [
        ("import wording\ndef answer(text): return wording.ANSWER", "wording.py"),
        ("from wording import ANSWER\ndef answer(text): return ANSWER", "wording/__init__.py"),
        ("from wording.texts import ANSWER\ndef answer(text): return ANSWER", "wording/texts.py"),
        ("def answer(text):\n    import wording\n    return wording.ANSWER", "wording.py"),
    ],
)
def test_one_version_of_an_app_is_never_graded_with_the_modules_of_another(run, versions, app, neighbour):
    result = run(targets=versions(app, neighbour), gates=["right >= 1"])
    assert result.status == 2
    assert "each have a module 'wording'" in " ".join(result.err.split())


@pytest.mark.parametrize("neighbour", ["wording.py", "json/notes.py"])
def test_folders_may_share_a_name_that_is_not_imported_from_them(run, versions, neighbour):
    targets = versions("import json\ndef answer(text): return text.upper()", neighbour)
    assert run(targets=targets, gates=["right >= 1"]).status == 0


@pytest.mark.parametrize("where", ["call", "import", "http"])
def test_an_error_is_stored_without_a_key_that_the_suite_does_not_name(run, server, monkeypatch, where):
    monkeypatch.setenv("SEARCH_API_KEY", key := "made-up-0123456789")
    app = "import os\ndef good(text): raise ValueError('refused ' + os.environ['SEARCH_API_KEY'])\n"
    server.reply = lambda body: web.Response(status=500, text=f"{'x' * 280} refused {key}")
    targets = {"good": server.target()} if where == "http" else python("good")
    result = run("--junit", "gate.xml", app=app + "good('')" * (where == "import"), targets=targets)
    shown = " ".join((result.out + result.err).split())
    assert "refused [hidden]" in shown
    assert "made-up" not in shown
    assert not [f for f in [Path("gate.xml"), *Path().glob("run/*.*")] if b"made-up" in f.read_bytes()]


def test_an_output_is_stored_without_a_key_that_the_suite_does_not_name(run, monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", "made-up-0123456789")
    run(app="import os\ndef good(text): return 'Use ' + os.environ['SEARCH_API_KEY']")
    assert Run("run")["1:good"][0].output == "Use [hidden]" and b"made-up" not in stored_bytes()


def test_a_password_that_is_also_a_word_changes_no_output(run, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "POSTGRES")
    assert run(rows=[{"input": "postgres", "reference": "POSTGRES"}], gates=["right >= 1"]).status == 0


def test_a_gate_on_a_slice_that_no_row_is_in_is_a_mistake_before_any_call(run):
    result = run(gates=["right >= 1 where topic = c"])
    assert (result.status, calls()) == (2, [])
    assert "gates.0: There is no topic 'c'" in " ".join(result.err.split())


@pytest.mark.parametrize(
    ("row", "advice"),
    [
        ({"question": "w", "reference": "W"}, "map: {FIELD: COLUMN} changes this"),
        ({"question": "w", "query": "x", "reference": "W"}, "Choose with map: {input: COLUMN}"),
    ],
)
def test_advice_on_columns_names_the_suites_key_and_no_flag(run, row, advice):
    said = " ".join(run(rows=[row]).err.split())
    assert advice in said
    assert "--map" not in said
