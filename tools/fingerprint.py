"""Hashes the code and the values that a user's tool reaches, so that no result outlives a change to them.

A pickle cannot serve as the hash: it names an importable function without its code or globals, differs
between processes, and fails on locks and clients.
"""

import ast
import contextlib
import dataclasses
import datetime
import functools
import hashlib
import inspect
import re
import site
import sys
import sysconfig
import textwrap
from collections import deque
from collections.abc import Mapping, Set
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from pydantic import BaseModel

from amicus.item import digest

# Fingerprints of different schemes cannot be compared.
_SCHEME = 2
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), "<frozen")
_SCALARS = (str, Number, Enum, PurePath, range, datetime.date, datetime.time, datetime.timedelta)
_MUTATORS = {"add", "append", "appendleft", "clear", "extend", "insert", "pop", "setdefault", "update"}

# The first hash of each variable that a tool changes itself, such as a counter, a memo or a lazily loaded
# model. The object is kept too, so that its id is not reused.
_first_seen: dict[tuple[int, str], tuple[object, object]] = {}


def fingerprint(subject: object) -> str:
    """Hashes a callable with its closure, defaults, instance, globals and the user's functions it calls."""
    walk, known = _Walk(subject), -1
    # A pass may find a name that matters to a value which it has already passed.
    while known < (known := len(walk.names) + len(walk.assigned) + len(walk.mutated)):
        walk.run()
    return f"{_SCHEME}:{digest(walk.run(is_final=True))}"


class _Walk:
    """Follows references from a callable, and collects the names that its code uses and changes."""

    def __init__(self, subject: Any) -> None:
        self.names = {"__call__", "measure", "_run", "_arun"}
        self.assigned: set[str] = set()
        self.mutated: set[str] = set()
        self._subject = subject
        # An installed tool's own module counts as the user's code.
        self._module = getattr(getattr(subject, "func", subject), "__module__", None)

    def run(self, is_final: bool = False) -> object:
        self._is_final, self._visited = is_final, dict[int, tuple[object, str]]()
        return self._hash(self._subject)

    def _is_users(self, module: str | None) -> bool:
        name = module or ""
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        built_in = name.partition(".")[0] in (*sys.builtin_module_names, "amicus")
        return not built_in and (name == self._module or not file.startswith(_LIBRARIES))

    def _hash(self, value: Any) -> object:
        if value is None or type(value) in (str, int, float, bool):
            return value
        if id(value) not in self._visited:
            # An object that contains itself, or cannot be inspected, is represented by its type's name.
            self._visited[id(value)] = value, type(value).__qualname__
            with contextlib.suppress(Exception):
                self._visited[id(value)] = value, digest(self._contents(value))
        return [self._visited[id(value)][1]]

    def _contents(self, value: Any) -> object:
        match value:
            case _ if isinstance(value, _SCALARS):
                return repr(value)
            case bytes() | bytearray():
                return hashlib.sha256(value).hexdigest()
            case re.Pattern():
                return repr(value.pattern), value.flags
            case Mapping():
                return sorted(repr((self._hash(k), self._hash(v))) for k, v in list(value.items()))
            case Set():
                return sorted(repr(self._hash(entry)) for entry in list(value))
            case list() | tuple() | deque():
                return [self._hash(entry) for entry in list(value)]
            case functools.partial():
                return self._hash([value.func, value.args, value.keywords])
            case MethodType():
                return self._hash([value.__func__, value.__self__])
            case BuiltinMethodType():
                return value.__qualname__, self._hash(value.__self__)
            case FunctionType():
                return self._function(value)
            case property():
                return self._hash(value.fget)
            case functools.cached_property():
                self.assigned.add(value.attrname or "")
                return self._hash(value.func)
            case ModuleType():
                return self._members(value) if self._is_users(value.__name__) else value.__name__
            case type():
                bases = [base for base in value.__mro__ if self._is_users(base.__module__)]
                return value.__qualname__, [self._members(base) for base in bases]
        return self._instance(value)

    def _function(self, function: FunctionType) -> object:
        code, scope, cells = function.__code__, function.__globals__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):
                cells[name] = self._variable(cell, name, cell.cell_contents)
        if not self._is_users(scope.get("__name__")):
            return function.__qualname__, cells
        source, nodes = _parse(code)
        codes = _with_nested(code)
        names = {name for inner in codes for name in inner.co_names}
        self.names |= names
        self._note_changes(nodes, names | cells.keys())
        # `co_names` holds attributes as well as globals. A name that may be either counts as a global.
        attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        attributes -= {node.id for node in nodes if isinstance(node, ast.Name)}
        used = names - attributes if source else names
        read = {name: self._variable(scope, name, scope[name]) for name in sorted(used) if name in scope}
        # Two lambdas may share a line. Compiled code is the second choice, as it differs between Pythons.
        compiled = [
            (c.co_code, c.co_names, [x for x in c.co_consts if not isinstance(x, CodeType)]) for c in codes
        ]
        text = source if source and code.co_name != "<lambda>" else compiled
        return self._hash([text, function.__defaults__, function.__kwdefaults__]), cells, read

    def _note_changes(self, nodes: list[ast.AST], outer_names: set[str]) -> None:
        """Records the globals, closure variables and attributes that a function changes."""
        for node in nodes:
            match node:
                case ast.Global(names) | ast.Nonlocal(names):
                    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
                    self.assigned |= outer_names & stored & set(names)
                case ast.Attribute(_, name, ast.Store()):
                    self.assigned |= outer_names & {name}
                case ast.Subscript(ast.Name(name) | ast.Attribute(_, name), _, ast.Store()):
                    self.mutated |= outer_names & {name}
                case ast.Attribute(ast.Name(name) | ast.Attribute(_, name), method) if method in _MUTATORS:
                    self.mutated |= outer_names & {name}

    def _members(self, holder: object) -> object:
        """The members of a module or a class that the tool's code names. `__init__` shows in the instance."""
        used = sorted(self.names & vars(holder).keys() - {"__init__"})
        return {name: self._variable(holder, name, vars(holder)[name]) for name in used}

    def _instance(self, value: Any) -> object:
        kind = type(value)
        slots = inspect.getmembers_static(kind, inspect.ismemberdescriptor)
        fields = {name: getattr(value, name, None) for name, _ in slots} | getattr(value, "__dict__", {})
        if wrapped := fields.get("__wrapped__"):
            return self._hash(wrapped)
        if self._is_users(kind.__module__) or dataclasses.is_dataclass(value):
            ignored = {n for n, f in getattr(kind, "__dataclass_fields__", {}).items() if not f.compare}
            fields = {n: f for n, f in fields.items() if not n.startswith("__") and n not in ignored}
        elif hasattr(kind, "__array__"):
            array = value.__array__()
            content = array.tolist() if array.dtype.hasobject else array.tobytes()
            return self._hash([content, array.shape, [list(axis) for axis in getattr(value, "axes", [])]])
        else:
            # A library's object, such as a client, counts by its public settings and not by its connections.
            public = {n: f for n, f in fields.items() if not n.startswith("_")}
            is_record = isinstance(value, BaseModel | SimpleNamespace)
            fields = {n: f for n, f in public.items() if is_record or isinstance(f, _SCALARS)}
        class_hash = self._hash(kind)
        # An attribute that the tool sets may not exist yet.
        hashes = {n: self._variable(value, n, fields.get(n)) for n in sorted({*fields, *self.assigned})}
        return class_hash, {name: found for name, found in hashes.items() if found is not None}

    def _variable(self, holder: object, name: str, value: object) -> object:
        if not self._is_final or not (name in self.assigned or name in self.mutated):
            return self._hash(value)
        kept, key = (holder, (id(holder), name)) if name in self.assigned else (value, (id(value), ""))
        if key not in _first_seen:
            _first_seen[key] = kept, self._hash(value)
        return _first_seen[key][1]


@functools.lru_cache(4096)
def _parse(code: CodeType) -> tuple[str, list[ast.AST]]:
    """A function's source and its syntax nodes. The source is empty if it is not what is running."""
    try:
        source = textwrap.dedent(inspect.getsource(code))
        # The file may have been edited since it was imported.
        on_disk = compile("".join(inspect.findsource(code)[0]), code.co_filename, "exec", dont_inherit=True)
        return source if code in _with_nested(on_disk) else "", list(ast.walk(ast.parse(source)))
    except (OSError, SyntaxError):
        return "", []


def _with_nested(code: CodeType) -> list[CodeType]:
    return [
        code,
        *(c for inner in code.co_consts if isinstance(inner, CodeType) for c in _with_nested(inner)),
    ]
