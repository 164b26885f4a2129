"""Reads contest-style test cases (an input and its expected output), and compares outputs with them."""

import base64
import io
import json
import pickle
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NoReturn

from amicus.tools.actions.python.item_tests import TEST_FIELDS, UnusableTests

# The fields of APPS and TACO, of LiveCodeBench, and of CodeContests.
CASE_FIELDS = (
    "input_output",
    "public_test_cases",
    "private_test_cases",
    "public_tests",
    "private_tests",
    "generated_tests",
    "test_cases",
)
FUNCTION_FIELDS = ("fn_name", "func_name", "entry_point", "starter_code")
# Solutions in LeetCode's style use these without importing them.
PRELUDE = """
import bisect, collections, functools, heapq, itertools, math, operator, re, string, sys
from bisect import *
from collections import *
from functools import *
from heapq import *
from itertools import *
from math import ceil, comb, floor, gcd, inf, isqrt, lcm, log2, sqrt
from typing import Deque, Dict, List, Optional, Set, Tuple, Union
"""
_INPUTS = ("input", "inputs", "stdin")
_OUTPUTS = ("output", "outputs", "stdout", "expected_output", "expected_stdout", "expected")
_TOLERANCE = Decimal("1e-6")
# The relative error that arithmetic on floats can build up. It exceeds the tolerance above ten million.
_FLOAT_ERROR = Decimal("1e-13")
_NUMBER = re.compile(r"[+-]?(?:\d{1,400}(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)
_WHOLE_NUMBER = re.compile(r"[+-]?\d+(?:\.0*)?")


@dataclass(frozen=True)
class ContestCase:
    """`given` is the text on stdin, or a function's arguments as JSON. Any of `expected` is right."""

    given: str
    expected: tuple[Any, ...]


@dataclass(frozen=True)
class ContestCases:
    """The cases that an item has in these `fields`. With a `function`, they call it and run no script."""

    all: list[ContestCase]
    function: str
    fields: list[str]

    def accepts(self, case: ContestCase, output: str) -> bool:
        """Whether this is what the run of a case should have written."""
        if self.function:
            return bool(output) and any(_same_value(_json(output), each) for each in case.expected)
        return _same_text(output, case.expected[0])


def cases_of(fields: Mapping[str, Any]) -> ContestCases | None:
    """All the cases in an item's fields, or None if it has none."""
    rows, held, sources = [], [], [fields, _json(fields.get("metadata"))]
    for name in (*CASE_FIELDS, *TEST_FIELDS):
        value = _json(fields.get(name))
        if name == "private_test_cases" and value and isinstance(value, str):
            value = _unpacked(value)
        if isinstance(value, Mapping):
            sources.append(value)
            rows += _rows(value, name)
        elif isinstance(value, list) and value and all(isinstance(row, Mapping) for row in value):
            rows += [
                (_first(row, _INPUTS, name), _first(row, _OUTPUTS, name), row.get("testtype"))
                for row in value
            ]
        elif value and name in CASE_FIELDS and not any(map(fields.get, TEST_FIELDS)):
            raise UnusableTests(f"`{name}` must hold cases that each have an `input` and an `output`")
        else:
            continue
        held.append(name)
    if not rows:
        return None
    named = [
        each.get(key) for each in sources if isinstance(each, Mapping) for key in ("fn_name", "func_name")
    ]
    if any(kind == "functional" or not isinstance(given, str) for given, _, kind in rows):
        named += [
            fields.get("entry_point"),
            *re.findall(r"def (\w+)\(self", str(fields.get("starter_code")))[-1:],
        ]
    function = str(next(filter(None, named), ""))
    case = _function_case if function else _script_case
    return ContestCases([case(*row) for row in rows], function, held)


def _rows(columns: Mapping[str, Any], field: str) -> list[tuple[Any, Any, Any]]:
    inputs, outputs = _first(columns, _INPUTS, field), _first(columns, _OUTPUTS, field)
    if isinstance(inputs, str):
        return [(inputs, outputs, columns.get("testtype"))]
    if not (isinstance(inputs, list) and isinstance(outputs, list) and len(inputs) == len(outputs)):
        raise UnusableTests(f"`{field}` must have a list of inputs and a list of as many outputs")
    return [(given, expected, "columns") for given, expected in zip(inputs, outputs, strict=True)]


def _first(row: Mapping[str, Any], keys: tuple[str, ...], field: str) -> Any:
    for key in keys:
        if key in row:
            return row[key]
    raise UnusableTests(f"a case in `{field}` has no `{keys[0]}`")


def _script_case(given: Any, expected: Any, kind: str | None) -> ContestCase:
    lines = [each if isinstance(each, list) else [each] for each in (given, expected)]
    if kind == "functional" or not (
        isinstance(given, str) or all(isinstance(line, str) for line in lines[0])
    ):
        raise UnusableTests("the cases call a function, so the item needs an `entry_point`")
    return ContestCase("\n".join(map(str, lines[0])), ("\n".join(map(str, lines[1])),))


def _function_case(given: Any, expected: Any, kind: str | None) -> ContestCase:
    if isinstance(given, str):
        # LiveCodeBench writes each argument as JSON on a line of its own.
        return ContestCase(json.dumps([_json(line) for line in given.splitlines()]), (_json(expected),))
    # APPS wraps most of its results in a list.
    is_wrapped = kind == "columns" and isinstance(expected, list) and len(expected) == 1
    arguments = given if isinstance(given, list) else [given]
    return ContestCase(json.dumps(arguments), (expected[0], expected) if is_wrapped else (expected,))


def _json(value: Any) -> Any:
    """The value that a text holds as JSON, or else the value as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


class _TextOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def _unpacked(text: str) -> Any:
    """LiveCodeBench's private cases are JSON, pickled, compressed and then encoded."""
    try:
        return _json(_TextOnly(io.BytesIO(zlib.decompress(base64.b64decode(text)))).load())
    except (ValueError, zlib.error, pickle.UnpicklingError, EOFError) as error:
        raise UnusableTests(f"`private_test_cases` cannot be read: {error}") from error


def _same_text(output: str, expected: str) -> bool:
    """Compares line by line and word by word, ignoring white space. Decimals may differ by rounding."""
    ours, theirs = (
        [line.split() for line in text.splitlines() if line.strip()] for text in (output, expected)
    )
    return list(map(len, ours)) == list(map(len, theirs)) and all(
        map(_same_word, output.split(), expected.split())
    )


def _same_word(word: str, expected: str) -> bool:
    return word == expected or ("." in expected and _is_close(word, expected))


def _same_value(value: Any, expected: Any) -> bool:
    if isinstance(value, list) and isinstance(expected, list):
        return len(value) == len(expected) and all(map(_same_value, value, expected))
    if isinstance(value, dict) and isinstance(expected, dict):
        return value.keys() == expected.keys() and all(_same_value(value[k], expected[k]) for k in value)
    if isinstance(expected, float) and (type(value) is float or (type(value) is int and expected % 1)):
        return value == expected or _is_close(repr(value), repr(expected))
    return bool(value == expected)


def _is_close(number: str, expected: str) -> bool:
    """Whether two written numbers differ only by rounding. Whole numbers written in full must be equal."""
    if not (_NUMBER.fullmatch(number) and _NUMBER.fullmatch(expected)):
        return False
    one, other = Decimal(number), Decimal(expected)
    if _WHOLE_NUMBER.fullmatch(number) and _WHOLE_NUMBER.fullmatch(expected):
        return one == other
    return abs(one - other) <= max(_TOLERANCE, abs(other) * _FLOAT_ERROR)
