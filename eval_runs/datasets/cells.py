"""Parses lists and dicts in a table's cells, as JSON, Python and NumPy write them."""

import ast
import io
import json
import tokenize
import warnings
from contextlib import suppress
from typing import Any

from amicus.user_files import dict_of_unique_keys

_NAMES = {"nan": None, "null": None, "true": True, "false": False}


def parse_literal(cell: str) -> Any:
    """Returns the list or dict that a cell holds, or None. No code is evaluated.

    A dict with a duplicate key gives None, since one of its values would be lost.
    """
    text = cell.strip()
    if not text.startswith(("[", "{", "array(")):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False, object_pairs_hook=dict_of_unique_keys)
    broken = ValueError, SyntaxError, TypeError, RecursionError, MemoryError, tokenize.TokenError
    with suppress(*broken), warnings.catch_warnings(action="ignore"):
        value = _value(ast.parse(_with_commas(text), mode="eval").body)
        return value if isinstance(value, list | dict) else None
    return None


def _with_commas(text: str) -> str:
    """Adds the commas that NumPy leaves out, without which Python would join adjacent strings."""
    pieces, after_value = [], False
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            raise ValueError("text follows the list")
        if token.string.strip():
            is_value = token.type in (tokenize.STRING, tokenize.NUMBER, tokenize.NAME)
            pieces += [","] * (after_value and (is_value or token.string in ("[", "{"))) + [token.string]
            after_value = is_value or token.string in ("]", "}", ")")
    return " ".join(pieces)


def _value(node: ast.expr) -> Any:
    match node:
        case ast.List(entries) | ast.Tuple(entries):
            return list(map(_value, entries))
        case ast.Dict(keys, values):
            return dict_of_unique_keys(
                [(_value(k), _value(v)) for k, v in zip(keys, values, strict=True) if k]
            )
        case ast.Name(name) if name in _NAMES:
            return _NAMES[name]
        case ast.Call(args=[wrapped]):  # array([...], dtype=object), np.str_("...")
            return _value(wrapped)
        case ast.Call(ast.Name(name), [], fields):  # Document(page_content=...), AIMessage(content=...)
            kind = {"type": name.removesuffix("Message").lower()} if name.endswith("Message") else {}
            return kind | {field.arg: _value(field.value) for field in fields}
        case ast.Constant(value) if value is ...:
            raise ValueError("the list was cut short when it was printed")
    return ast.literal_eval(node)
