"""Parses untrusted code, and finds the names that it uses and defines."""

import ast
import builtins
import warnings
from dataclasses import dataclass, field
from functools import lru_cache

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
BUILTINS = frozenset(vars(builtins))

_GRADED = "<graded>"
# Python warns of bad escapes as it parses, and the user cannot fix those in graded code.
warnings.filterwarnings("ignore", module=_GRADED)


def parse(code: str) -> ast.Module | None:
    """A new tree of the code, or None if it is not valid Python."""
    try:
        return ast.parse(code, _GRADED)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=32)
def parsed(code: str) -> ast.Module | None:
    """A cached `parse`. The caller must not change the tree."""
    return parse(code)


def names_defined(tree: ast.Module | None) -> list[str]:
    """The functions and classes at the top level, in order."""
    return [node.name for node in (tree.body if tree else ()) if isinstance(node, DEFINITIONS)]


@dataclass
class NameUsage:
    """How some code uses identifiers. Scopes are not told apart.

    Attributes:
        used: The names that it reads.
        bound: The names that it assigns, defines, imports or takes as parameters.
        attributes: For `a.b`, the key "a" has "b". The key "" has the attributes of other expressions.
        imports: Its import statements.
    """

    used: set[str] = field(default_factory=set)
    bound: set[str] = field(default_factory=set)
    attributes: dict[str, list[str]] = field(default_factory=dict)
    imports: list[ast.Import | ast.ImportFrom] = field(default_factory=list)

    @property
    def free(self) -> set[str]:
        """The names that the code uses and must get from other code."""
        return self.used - self.bound - BUILTINS


def collect_names(*trees: ast.AST | None) -> NameUsage:
    """Walks these syntax trees, and collects the identifiers that they read and bind."""
    names = NameUsage()
    for node in (node for tree in trees if tree for node in ast.walk(tree)):
        if isinstance(node, ast.Name):
            (names.used if isinstance(node.ctx, ast.Load) else names.bound).add(node.id)
        elif isinstance(node, ast.Attribute):
            owner = node.value.id if isinstance(node.value, ast.Name) else ""
            names.attributes.setdefault(owner, []).append(node.attr)
        elif isinstance(node, ast.arg):
            names.bound.add(node.arg)
        elif isinstance(node, IMPORTS):
            names.imports.append(node)
            names.bound.update((each.asname or each.name).partition(".")[0] for each in node.names)
        elif isinstance(node, (*DEFINITIONS, ast.ExceptHandler)) and node.name:
            names.bound.add(node.name)
    return names


def names_bound(statement: ast.stmt) -> set[str]:
    """The names that a statement at the top level binds."""
    return {statement.name} if isinstance(statement, DEFINITIONS) else collect_names(statement).bound
