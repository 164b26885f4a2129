"""A program written against a release keeps working, so the public surface changes only on purpose.

After adding to it, run this file to write the list again.
"""

import hashlib
import inspect
from importlib import import_module
from pathlib import Path

import pytest
import typer
from pydantic import BaseModel

import amicus
from amicus.app.cli import app
from amicus.app.web.viewer.server import create_app

LISTED = Path(__file__).with_name("surface.txt")
# Each release's list, with the id that git gave it there: `git rev-parse COMMIT:tests/surface.txt`.
RELEASED = {
    "829b652": "bb5f8465a0821b8215312b49c94a58b38197dff9",
    "3298b2a": "feff460c0a9e2f6bf5a8341eff96d5f56bcec559",
}
# Beside `amicus.__all__`: the modules that users import, and the types that public calls give them.
OTHERS = {
    "testing": ["ScriptedJudge", "assert_scores"],
    "app.adapters.inspect_ai": ["amicus_scorer"],
    "app.adapters.langchain": ["as_runnable"],
    "app.adapters.pydantic_evals": ["AmicusEvaluator"],
    "app.adapters.trl": ["reward_function"],
}


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return " ".join(
        p.name + "=" * (p.default is not p.empty) for p in listed if p.name not in ("self", "cls")
    )


def python(name, thing):
    if not inspect.isclass(thing):
        yield f"{name}: {parameters(thing)}"
    elif issubclass(thing, Exception):
        yield f"{name}: {thing.__base__.__name__}"
    elif issubclass(thing, BaseModel):
        ours = [base for base in thing.__mro__[::-1] if base.__module__.startswith("amicus")]
        yield f"{name}: {' '.join(field for base in ours for field in inspect.get_annotations(base))}"
    else:
        if name != "Session":
            yield f"{name}: {parameters(thing)}"
        for method, function in inspect.getmembers(thing):
            if inspect.isfunction(function) and function.__module__.startswith("amicus") and method[0] != "_":
                yield f"{name}.{method}: {parameters(function)}"


def commands(name, command):
    yield f"{name}: {' '.join(flag for p in command.params for flag in [*p.opts, *p.secondary_opts])}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def surface():
    for module, names in {"": amicus.__all__, **OTHERS}.items():
        for name in names:
            yield from python(name, getattr(import_module(f"amicus.{module}".strip(".")), name))
    yield from commands("amicus", typer.main.get_command(app))
    for route in create_app(Path(), "token").routes:
        yield f"{'POST' if 'POST' in route.methods else 'GET'} {route.path}"


def entries(lines):
    return {name.strip(): rest.split() for name, _, rest in (line.partition(":") for line in lines)}


def test_the_surface_is_as_listed():
    listed = entries(LISTED.read_text(encoding="utf-8").splitlines())
    assert {k: sorted(v) for k, v in entries(surface()).items()} == {k: sorted(v) for k, v in listed.items()}


def broken(released, today):
    """What a program that was written against the release would miss. A parameter may become optional."""
    gone = [name for name in released if name not in today]
    for name in released.keys() & today.keys():
        gone += [f"{name}: {word}" for word in released[name] if not {word, word + "="} & set(today[name])]
    return gone


@pytest.mark.parametrize("commit", RELEASED)
def test_nothing_that_was_released_is_gone(commit):
    text = LISTED.with_name("released").joinpath(f"{commit}.txt").read_bytes().replace(b"\r\n", b"\n")
    assert hashlib.sha1(b"blob %d\0" % len(text) + text).hexdigest() == RELEASED[commit], "It was edited."
    assert broken(entries(text.decode().splitlines()), entries(surface())) == []


def test_a_removal_is_noticed():
    released = entries(["f: a b=", "g: c", "GET /old"])
    assert sorted(broken(released, entries(["f: a= b", "g: c d="]))) == ["GET /old", "f: b="]


if __name__ == "__main__":
    LISTED.write_text("".join(f"{line.strip()}\n" for line in surface()), encoding="utf-8")
