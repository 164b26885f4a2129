"""A program written against a release keeps working, so the public surface changes only on purpose."""

import inspect
from importlib import import_module
from pathlib import Path

import typer
from pydantic import BaseModel

import amicus
from amicus.app.cli import app
from amicus.app.web.server import create_app

LISTED = Path(__file__).with_name("surface.txt")
# Beside `amicus.__all__`: the modules that users import, and the types that public calls give them.
OTHERS = {
    "testing": ["ScriptedJudge", "assert_scores"],
    "app.adapters.inspect_ai": ["amicus_scorer"],
    "app.adapters.langchain": ["as_runnable"],
    "app.adapters.pydantic_evals": ["AmicusEvaluator"],
    "eval_runs.chat.session": ["Answer", "Session"],
    "eval_runs.estimate": ["Estimate"],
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
        for method, function in vars(thing).items():
            if inspect.isfunction(function) and not method.startswith("_"):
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


def test_the_surface_is_as_listed():
    assert [line.strip() for line in surface()] == LISTED.read_text(encoding="utf-8").splitlines()
