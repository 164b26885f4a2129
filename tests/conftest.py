import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings
from support.endpoint import Endpoint
from support.loaded import Loaded

from amicus import Judge
from amicus.app.cli import main

_SETTINGS = (
    "AMICUS_",
    "OPENAI_",
    "ANTHROPIC_",
    "AWS_",
    "AZURE_",
    "GOOGLE_",
    "GEMINI_",
    "OLLAMA_",
    "LANGSMITH_",
)

# Torch's idle threads would spin on the core that the other worker needs. It reads this on import.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker loads the models, and a file's tests share its cluster or its browser."""
    heavy = {item.path for item in items if item.get_closest_marker("models")}
    for item in items:
        item.add_marker(pytest.mark.xdist_group("models" if item.path in heavy else item.path.stem))


@pytest.fixture(scope="module")
def loaded():
    models = Loaded()
    yield models
    models.free()


@pytest.fixture(autouse=True)
def few_models(request, monkeypatch):
    """A model stays in memory only while one test after another of the same file needs it."""
    if request.node.get_closest_marker("models"):
        models = request.getfixturevalue("loaded")
        models.begin_test()
        monkeypatch.setattr("amicus.tools.models._loading", models.loading)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the developer's settings, keys, cache or working folder."""
    for name in os.environ:
        if name.startswith(_SETTINGS) and not name.startswith("AMICUS_TEST_"):
            monkeypatch.delenv(name)
    # No SDK may look for credentials, on disk or at a cloud's metadata address.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AMICUS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("AMICUS_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr("amicus.agent.models.retries._FIRST_DELAY", 0.01)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def endpoint():
    server = Endpoint().start()
    yield server
    server.stop()


@pytest.fixture
def make_judge(endpoint):
    def make(**options):
        defaults = {"base_url": endpoint.url, "tools": ["overlap"]}
        if "rubric" not in options:
            defaults["criteria"] = ["quality: how good it is"]
        return Judge(options.pop("model", "scripted"), **defaults | options)

    return make


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


@pytest.fixture
def amicus(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main([str(argument) for argument in arguments])
        return Result(exit_.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def write_items(tmp_path):
    def write(rows, name="items.jsonl"):
        lines = [json.dumps(row, ensure_ascii=False) + "\n" for row in rows]
        (tmp_path / name).write_text("".join(lines), encoding="utf-8")
        return name

    return write


@pytest.fixture
def score(amicus, endpoint, write_items):
    """`amicus score` on these rows, with the scripted endpoint, into the folder `run`."""

    def run(rows, *flags):
        rubric = [] if "--rubric" in flags else ["--criterion", "quality: how good it is"]
        judge = ["--judge", "scripted", "--base-url", endpoint.url, "--tools", "overlap"]
        return amicus("score", write_items(rows), *rubric, *judge, "--out", "run", *flags)

    return run
