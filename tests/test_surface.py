"""Everything that the manual of the last release showed still exists, and has a docstring.

Each line of the list is `NAME: WORD ...`. The words are a class's fields, a function's parameters or a
command's flags, and a parameter that ends in `=` is optional. `NAME()` is what that method returns.
"""

import inspect
from importlib import import_module
from pathlib import Path
from typing import get_type_hints

import pytest
import typer
from pydantic import BaseModel

import amicus
from amicus.app.cli import app

RELEASED = Path(__file__).with_name("released") / "3298b2a.txt"
MODULES = {
    "amicus": amicus.__all__,
    "amicus.testing": ["ScriptedJudge", "assert_scores"],
    "amicus.app.adapters.inspect_ai": ["amicus_scorer"],
    "amicus.app.adapters.langchain": ["as_runnable"],
    "amicus.app.adapters.pydantic_evals": ["AmicusEvaluator"],
    "amicus.app.adapters.trl": ["reward_function"],
}


@pytest.fixture
def public(make_judge):
    """The public classes and functions by name, with the types that users get from calls."""
    session = type(make_judge().session())
    named = {name: getattr(import_module(module), name) for module in MODULES for name in MODULES[module]}
    return named | {
        "Judge.estimate()": get_type_hints(amicus.Judge.estimate)["return"],
        "Judge.session()": session,
        "Judge.session().ask()": get_type_hints(session.ask)["return"],
    }


def parameters(function):
    return [
        p.name + "=" * (p.default is not p.empty) for p in inspect.signature(function).parameters.values()
    ]


def words(thing):
    if not inspect.isclass(thing):
        return parameters(thing)
    if issubclass(thing, Exception):
        return [base.__name__ for base in thing.__mro__]
    if issubclass(thing, BaseModel):
        return list(thing.model_fields)
    return parameters(thing)


def methods(thing):
    """Yields the names and functions of the public methods and properties that Amicus defines."""
    for owner in reversed(getattr(thing, "__mro__", ())):
        for name, member in vars(owner).items():
            wrapped = (getattr(member, way) for way in ("fget", "func", "__func__") if hasattr(member, way))
            function = next(wrapped, member)
            if name[0] != "_" and inspect.isfunction(function) and function.__module__.startswith("amicus"):
                yield name, function


def commands(name, command):
    yield name, [flag for p in command.params for flag in [*p.opts, *p.secondary_opts]]
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def entries(lines):
    return {name: rest.split() for name, _, rest in (line.partition(":") for line in lines)}


def missing(released, today):
    """Returns what a program written against the release would miss. A parameter may become optional."""
    gone = [name for name in released if name not in today]
    for name in released.keys() & today.keys():
        gone += [f"{name}: {word}" for word in released[name] if not {word, word + "="} & set(today[name])]
    return gone


def test_nothing_that_the_manual_showed_is_gone(public):
    today = dict(commands("amicus", typer.main.get_command(app)))
    for name, thing in public.items():
        today[name] = words(thing)
        today |= {f"{name}.{method}": parameters(function) for method, function in methods(thing)}
    assert missing(entries(RELEASED.read_text(encoding="utf-8").splitlines()), today) == []


def test_a_removal_is_noticed():
    released = entries(["f: a b=", "g: c", "old:"])
    assert sorted(missing(released, entries(["f: a= b", "g: c d="]))) == ["f: b=", "old"]


def test_every_public_name_has_a_docstring(public):
    things = [*public.values(), *(function for thing in public.values() for _, function in methods(thing))]
    # A dataclass without a docstring is given its signature as one.
    bare = [t for t in things if not t.__doc__ or t.__doc__.startswith(f"{t.__name__}(")]
    assert [thing.__qualname__ for thing in bare] == []


def test_judge_documents_every_argument():
    described = {
        name.strip(" *")
        for line in amicus.Judge.__doc__.splitlines()
        for name in line.split(":")[0].split(",")
    }
    assert set(inspect.signature(amicus.Judge).parameters) <= described
