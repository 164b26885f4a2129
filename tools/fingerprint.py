"""A fingerprint of the values that a user's tool captures, which is the same in every process.

Pickles would not do: they hold addresses, paths and the order of sets, and fail on locks and clients.
"""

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
from collections import deque
from collections.abc import Mapping, Set
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from pydantic import BaseModel

from amicus.item import digest
from amicus.tools.code_facts import facts_of

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), "<frozen")
_SCALARS = (Number, Enum, PurePath, range, datetime.date, datetime.time, datetime.timedelta)
_DEPTH = 40

# What a tool changes as it works, such as a counter or a memo, counts as it was first seen.
# The object is kept with it, so that its id is not used again.
_first_seen: dict[tuple[int, str], tuple[object, object]] = {}


def captured(subject: object) -> str:
    """Covers closures, defaults, partials, bound instances, globals, and the helpers that it calls."""
    walk = _Walk(subject)
    # A pass may learn of a name that bears on a value it has already passed.
    known = -1
    while known < (known := len(walk.names) + len(walk.rebinds) + len(walk.mutates)):
        walk.again(subject)
    walk.settled = True
    return digest(walk.again(subject))


class _Walk:
    def __init__(self, subject: Any) -> None:
        self.names = {"__call__", "measure", "_run", "_arun"}
        self.rebinds: set[str] = set()
        self.mutates: set[str] = set()
        self.settled = False
        # An installed tool's own module counts as the user's code.
        self._home = getattr(getattr(subject, "func", subject), "__module__", None)
        self._depth = 0
        self._met: dict[int, tuple[object, str]] = {}

    def again(self, subject: object) -> object:
        self._met.clear()
        return self._value(subject)

    def _is_users(self, module: str | None) -> bool:
        name = module or ""
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        built_in = name.partition(".")[0] in (*sys.builtin_module_names, "amicus")
        return not built_in and (name == self._home or not file.startswith(_LIBRARIES))

    def _value(self, value: Any) -> object:
        if value is None or type(value) in (str, int, float, bool):
            return value
        if id(value) not in self._met and self._depth < _DEPTH:
            # The type's name stands for an object inside itself, and for one that refuses to be looked at.
            self._met[id(value)] = value, type(value).__qualname__
            self._depth += 1
            with contextlib.suppress(Exception):
                self._met[id(value)] = value, digest(self._inside(value))
            self._depth -= 1
        return [self._met.get(id(value), (value, ""))[1]]

    def _inside(self, value: Any) -> object:
        match value:
            case _ if isinstance(value, (str, *_SCALARS)):
                return repr(value)
            case bytes() | bytearray():
                return hashlib.sha256(value).hexdigest()
            case re.Pattern():
                return repr(value.pattern), value.flags
            case Mapping():
                return sorted(repr((self._value(k), self._value(v))) for k, v in list(value.items()))
            case Set():
                return sorted(repr(self._value(entry)) for entry in list(value))
            case list() | tuple() | deque():
                return [self._value(entry) for entry in list(value)]
            case functools.partial():
                return self._value([value.func, value.args, value.keywords])
            case MethodType():
                return self._value([value.__func__, value.__self__])
            case BuiltinMethodType():
                return value.__qualname__, self._value(value.__self__)
            case FunctionType():
                return self._function(value)
            case property():
                return self._value(value.fget)
            case functools.cached_property():
                self.rebinds.add(value.attrname or "")
                return self._value(value.func)
            case ModuleType():
                return self._members(value) if self._is_users(value.__name__) else value.__name__
            case type():
                bases = [base for base in value.__mro__ if self._is_users(base.__module__)]
                return value.__qualname__, [self._members(base) for base in bases]
        return self._instance(value)

    def _function(self, function: FunctionType) -> object:
        cells = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):
                cells[name] = self._variable(cell, name, cell.cell_contents)
        scope = function.__globals__
        if not self._is_users(scope.get("__name__")):
            return function.__qualname__, cells
        facts = facts_of(function.__code__)
        self.names |= facts.names
        self.rebinds |= facts.rebinds
        self.mutates |= facts.mutates
        read = {name: self._variable(scope, name, scope[name]) for name in facts.globals if name in scope}
        return self._value([facts.text, function.__defaults__, function.__kwdefaults__]), cells, read

    def _members(self, holder: object) -> object:
        """What the tool's code names in a module or a class. A constructor's work is in its instance."""
        used = sorted(self.names & vars(holder).keys() - {"__init__"})
        return {name: self._variable(holder, name, vars(holder)[name]) for name in used}

    def _instance(self, value: Any) -> object:
        kind = type(value)
        slots = [
            name for name, member in inspect.getmembers_static(kind) if inspect.ismemberdescriptor(member)
        ]
        fields = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
        if wrapped := fields.get("__wrapped__"):
            return self._value(wrapped)
        if self._is_users(kind.__module__) or dataclasses.is_dataclass(value):
            declared = getattr(kind, "__dataclass_fields__", {})
            aside = {name for name, field in declared.items() if not field.compare}
            fields = {n: field for n, field in fields.items() if not n.startswith("__") and n not in aside}
        elif hasattr(kind, "__array__"):
            array = value.__array__()
            content = array.tolist() if array.dtype.hasobject else array.tobytes()
            return self._value([content, array.shape, [list(axis) for axis in getattr(value, "axes", [])]])
        else:
            # A library's object, such as a client or a model, is known by its settings and not its workings.
            is_record = isinstance(value, BaseModel | SimpleNamespace)
            fields = {
                name: field
                for name, field in fields.items()
                if not name.startswith("_") and (is_record or isinstance(field, (str, *_SCALARS)))
            }
        return self._value(kind), self._attributes(value, fields)

    def _attributes(self, holder: object, fields: dict[str, object]) -> object:
        # An attribute that the tool sets may not exist yet.
        found = {
            name: self._variable(holder, name, fields.get(name)) for name in sorted({*fields, *self.rebinds})
        }
        return {name: value for name, value in found.items() if value is not None}

    def _variable(self, holder: object, name: str, value: object) -> object:
        if not self.settled or not (name in self.rebinds or name in self.mutates):
            return self._value(value)
        kept, key = (holder, (id(holder), name)) if name in self.rebinds else (value, (id(value), ""))
        if key not in _first_seen:
            _first_seen[key] = kept, self._value(value)
        return _first_seen[key][1]
