"""Chooses the code to run from an output's blocks, leaving out drafts, counterexamples and demos."""

import ast
import re
import textwrap
from collections.abc import Collection

from amicus.tools.actions.python.blocks import (
    blocks,
    blocks_in_output,
    has_definition,
    is_statement,
    without_prose,
)
from amicus.tools.actions.python.syntax import (
    DEFINITIONS,
    FUNCTIONS,
    IMPORTS,
    collect_names,
    names_bound,
    names_defined,
    parsed,
)

_DEMO = re.compile(
    r"if __name__ == '__main__'|if '__main__' == __name__|doctest\.testmod\(|unittest\.main\(|help\("
)
_DEFINED = r"(?m)^(?:async )?(?:def|class) (\w+)"
_BRACES = re.compile(r"\)[^\n(){}]*\s*\{.*\}|=>.*;", re.DOTALL)


def code_of(output: str, input: str, wanted: Collection[str] = ()) -> list[str]:
    """The output's code, as pieces to run in order. `wanted` holds the names that the tests need.

    There are none if all the output's code is in another language.
    """
    found, stub = _answer_blocks(output, wanted), stub_of(input)
    if stub and (whole := next(filter(None, (_completed(stub, block) for block in reversed(found))), None)):
        name = names_defined(parsed(whole))[-1]
        if not any(name in names_defined(parsed(without_prose(block))) for block in found):
            return [_without_main(whole)]
    found = [without_prose(block) for block in found if not _is_foreign(block)]
    found = [block for block in found if not _only_tests(block)] or found
    kept = _needed(found, wanted) or [block for block in found if parsed(block)] or found[:1]
    # An answer may rely on the stub's imports and helpers without repeating them.
    return list(map(_without_main, [stub, *kept] if kept and stub and parsed(stub) else kept))


def script_of(output: str) -> list[str]:
    """The last whole program in the output, after what it needs from earlier blocks."""
    found = [without_prose(block) for block in _answer_blocks(output, ()) if not _is_foreign(block)]
    reading = [block for block in found if re.search(r"\binput\b|\bstdin\b|\bopen\(0|\bread\(0", block)]
    if not (scripts := reading or [block for block in found if "print" in block] or found):
        return []
    script = scripts[-1]
    earlier, free = found[: found.index(script)], collect_names(parsed(script)).free
    return [*(_only(block, None) for block in earlier if free & collect_names(parsed(block)).bound), script]


def stub_of(input: str) -> str:
    """The input's code, if it ends in a function that has no body yet."""
    for block in reversed(blocks(input) if "def " in input else []):
        tree = parsed(block) or parsed(f"{block}\n    pass")
        if tree and tree.body and is_empty(tree.body[-1]):
            return block.rstrip()
    return ""


def is_empty(node: ast.stmt) -> bool:
    """Whether this is a function with nothing but a docstring, `pass` or `...`."""
    return isinstance(node, FUNCTIONS) and all(
        isinstance(each, ast.Pass) or (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
        for each in node.body
    )


def _answer_blocks(output: str, wanted: Collection[str]) -> list[str]:
    """The output's blocks. A counterexample that follows the answer adds only what the answer lacks."""
    found: list[str] = []
    answer: list[str] = []
    for block in blocks_in_output(output):
        code = without_prose(block.code)
        if not block.is_counterexample:
            found.append(block.code)
            answer += [code] if has_definition(code) or is_statement(code) else []
        elif not answer:
            found.append(block.code)
        else:
            given, tree = collect_names(*map(parsed, answer)), parsed(code)
            defined = {name for each in answer for name in re.findall(_DEFINED, each)}
            if ({*wanted, *given.free} - given.bound - defined).intersection(names_defined(tree)):
                found.append(_only(code, collect_names(tree).bound - defined))
    return found


def _needed(found: list[str], wanted: Collection[str]) -> list[str]:
    """The blocks that define something, without drafts. Other blocks mostly show a use, or what it prints."""
    defining = [block for block in found if _defines(block)]
    if len(found) < 2:
        return defining
    names = {block: set(re.findall(_DEFINED, block)) for block in defining}
    free = collect_names(*map(parsed, defining)).free | (set(wanted) - set().union(*names.values()))
    kept = []
    for index, block in enumerate(found):
        if block not in defining:
            kept.append(_only(block, free))
        elif any(names[block] & names.get(later, set()) for later in found[index + 1 :]):
            kept.append(_only(block, None))
        elif parsed(block) or names[block] & {*wanted, *free} or not any(map(parsed, defining)):
            kept.append(block)
    return list(filter(None, kept))


def _defines(block: str) -> bool:
    """A signature with no body, as an explanation quotes it, defines nothing."""
    if not (tree := parsed(block)):
        return has_definition(block) and "\n" in block.strip()
    return any(isinstance(node, DEFINITIONS) and not is_empty(node) for node in tree.body)


def _only(block: str, names: set[str] | None) -> str:
    """The statements that bind one of these names. With None, those that define something and run nothing."""
    tree = parsed(block)
    kept: list[ast.stmt] = [
        node
        for node in (tree.body if tree else ())
        if isinstance(node, (*DEFINITIONS, *IMPORTS, ast.Assign, ast.AnnAssign))
        and (names_bound(node) & names if names is not None else not _runs_own_code(node, tree))
    ]
    return ast.unparse(ast.Module(kept, []))


def _runs_own_code(node: ast.stmt, tree: ast.Module | None) -> bool:
    is_assignment = isinstance(node, ast.Assign | ast.AnnAssign)
    return is_assignment and bool(collect_names(node).used & {*names_defined(tree), "input"})


def _is_foreign(block: str) -> bool:
    """Whether an unlabelled block is in a language with braces, such as JavaScript."""
    is_python = re.search(r"\bdef \w+|\blambda\b|\binput\(", block) or parsed(textwrap.dedent(block))
    return not is_python and bool(_BRACES.search(block[:2000]))


def _only_tests(block: str) -> bool:
    """Whether the block holds only unittest or pytest tests that the output wrote for itself."""
    names = names_defined(parsed(block))
    has_runner = re.search(r"^(?:import|from) (?:unittest|pytest)\b", block, re.MULTILINE)
    cases = re.findall(r"^class (\w+)\([\w.]*TestCase\)", block, re.MULTILINE)
    return bool(has_runner and names) and all(n in cases or n.lower().startswith("test") for n in names)


def _completed(stub: str, block: str) -> str | None:
    """The stub with the block as its body, or None if the block is not a function's body."""
    name = names_defined(parsed(stub) or parsed(f"{stub}\n    pass"))[-1]
    if f"def {name}(" in block or ("return" not in block and "yield" not in block and block[:1] != " "):
        return None
    alone = parsed(block)
    if alone and names_defined(alone) and not any(isinstance(node, ast.Return) for node in alone.body):
        return None
    # A body may have lost its indentation, or only that of its first line.
    is_indented = block.lstrip("\n")[:1].isspace()
    body = block if is_indented else textwrap.indent(block, "    ") if alone else f"    {block}"
    whole = without_prose(f"{stub}\n{body}") if is_indented else f"{stub}\n{body}"
    return whole if parsed(whole) else None


def _without_main(code: str) -> str:
    """The code without its `__main__` block, and without calls that run its own tests or print help."""
    if not re.search(r"__main__|testmod|main\(|help\(", code) or not (tree := parsed(code)):
        return code
    return ast.unparse(ast.Module([node for node in tree.body if not _DEMO.match(ast.unparse(node))], []))
