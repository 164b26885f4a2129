"""Finds the Python code in an output: in fences or tags, bare in prose, or as the body of a stub."""

import ast
import html
import re
import textwrap
from collections.abc import Collection, Iterator

from amicus.tools.actions.python.harness.syntax import (
    DEFINITIONS,
    FUNCTIONS,
    IMPORTS,
    names_bound,
    names_defined,
    names_in,
    parsed,
)

_PYTHON = ("", "python", "python3", "py", "py3")
_THINKING = re.compile(r"\A.*</(?:think|thinking|reasoning)>(?=.*\S)", re.DOTALL)
# A fence may have prose or code before it on its line, and the start of the code after its label.
_FENCE = re.compile(
    r"(?P<fence>`{3,}|^[ \t]*~{3,})[ \t]*(?P<label>[\w+#-]*)(?: (?=def |class |import |from )|[^\n`]*$\n?)",
    re.MULTILINE,
)
_TAG = r"</?[a-z_]+(?: [a-z]+=[^<>\n]*)?>|\[/?(?:PYTHON|CODE|BEGIN|DONE)\]"
# What is around bare code: tags at either end of a line, or a lead-in or a backtick on its first line.
_AROUND = re.compile(
    rf"^(?:{_TAG})+|(?:{_TAG})+[ \t]*$|^(?:\w[^\n]*?)??(?:: `?|`|<code>)(?=def \w+\(.*\).*:)|`$", re.MULTILINE
)
_STARTS_CODE = re.compile(r"(?:async )?def \w+ ?\(|class \w+ ?[:(]|@\w|import [\w.]+$|from [\w.]+ import ")
# A statement at the top level begins at any line that neither is indented nor continues the last one.
_STATEMENT = re.compile(r"^(?![\s)\]}#]|(?:else|elif|except|finally)\b|\Z)", re.MULTILINE)
_MOST_JOINED = 40
_SHOWS = re.compile(
    r"if __name__ == '__main__'|if '__main__' == __name__|doctest\.testmod\(|unittest\.main\(|help\("
)
_BRACES = re.compile(r"\)[^\n(){}]*\s*\{.*\}|=>.*;", re.DOTALL)


def blocks(text: str) -> list[str]:
    """The fenced blocks that may be Python, or the whole text if it is code or has no fence."""
    if parsed(text) or not (fences := list(_FENCE.finditer(text))):
        return [text]
    found, opening = [], None
    before = text[: fences[0].start()]
    if len(fences) % 2 and not fences[0]["label"] and _ends_in_code(before):
        # The prompt opened the fence, and the output only closes it.
        found, fences = [before], fences[1:]
    for fence in [*fences, None]:
        if opening is None:
            opening = fence
        elif fence is None or _closes(text, opening, fence):
            if opening["label"].lower() in _PYTHON:
                indent = re.match("[ >]*", text[text.rfind("\n", 0, opening.start()) + 1 :])
                block = text[opening.end() : fence.start() if fence else None]
                found.append(re.sub(rf"(?m)^[ >]{{0,{len(indent[0]) if indent else 0}}}", "", block))
            opening = None
    return found


def _closes(text: str, opening: re.Match[str], fence: re.Match[str]) -> bool:
    """A shorter fence closes nothing, and nor does one in a string of the code."""
    code = text[opening.end() : fence.start()]
    is_last = "```" not in text[fence.end() :]
    in_string = any(code.count(quotes) % 2 for quotes in ("'''", '"""')) and not parsed(code)
    in_line = bool(code.rpartition("\n")[2].strip(" >\t") and fence[0].strip(" `~\n"))
    is_as_long = fence["fence"].strip().startswith(opening["fence"].strip())
    return is_as_long and (is_last or not (in_string or in_line))


def code_of(output: str, input: str, wanted: Collection[str] = ()) -> list[str]:
    """The pieces to import, in order. `wanted` holds the names that their user needs.

    There are none if all the output's code is in another language.
    """
    found, stub = _blocks_of(output), stub_of(input)
    if stub and (whole := next(filter(None, (_completed(stub, block) for block in reversed(found))), None)):
        name = names_defined(parsed(whole))[-1]
        if not any(name in names_defined(parsed(_as_code(block))) for block in found):
            return [_without_main(whole)]
    found = [_as_code(block) for block in found if not _is_foreign(block)]
    found = [block for block in found if not _only_tests(block)] or found
    kept = _needed(found, wanted) or [block for block in found if parsed(block)] or found[:1]
    # An answer may rely on the stub's imports and helpers without repeating them.
    return list(map(_without_main, [stub, *kept] if kept and stub and parsed(stub) else kept))


def script_of(output: str) -> list[str]:
    """The last whole program in the output, after what it needs from earlier blocks."""
    found = [_as_code(block) for block in _blocks_of(output) if not _is_foreign(block)]
    reading = [block for block in found if re.search(r"\binput\b|\bstdin\b|\bopen\(0|\bread\(0", block)]
    if not (scripts := reading or [block for block in found if "print" in block] or found):
        return []
    script = scripts[-1]
    earlier, free = found[: found.index(script)], names_in(parsed(script)).free
    return [*(_only(block, None) for block in earlier if free & names_in(parsed(block)).bound), script]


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


def _blocks_of(output: str) -> list[str]:
    if parsed(output) and not re.match(_TAG, output.lstrip()):
        return [output]
    text = _THINKING.sub("", output.replace("\r\n", "\n"))
    found = blocks(text)
    if found != [text] and (any(map(_has_definition, found)) or not _has_definition(_unfenced(text))):
        return found
    # The code is outside any fence. Fences that it has beside it only show its use.
    bare = _AROUND.sub("\n", _unfenced(text))
    return [html.unescape(bare) if "<code" in text and not parsed(_as_code(bare)) else bare]


def _unfenced(text: str) -> str:
    return re.sub(r"(?s)```.*?(?:```|\Z)", "\n", text)


def _has_definition(block: str) -> bool:
    return bool(re.search(r"(?m)^[ \t]*(?:(?:async )?def \w+ ?\(|class \w+ ?[:(])", block))


def _ends_in_code(text: str) -> bool:
    last = text.rstrip().rpartition("\n")[2]
    return _has_definition(text) or bool(
        last and (last[0].isspace() or _is_statement(last) or "return " in last)
    )


def _is_statement(code: str) -> bool:
    """Whether it is valid Python that does something. A word, or a label with a colon, parses too."""
    tree = parsed(code)
    return bool(tree) and any(
        isinstance(node.value, ast.Call) if isinstance(node, ast.Expr) else getattr(node, "value", True)
        for node in (tree.body if tree else ())
    )


def _as_code(block: str) -> str:
    """The block without the prose around its code. Code with a mistake in it is kept, and so fails."""
    block = textwrap.dedent(block)
    if parsed(block):
        return block
    statements = list(_statements(block))
    names = [re.findall(r"\A(?:async )?(?:def|class) (\w+)", each) for each in statements]
    # A definition with a mistake in it is a draft if the same name is defined again.
    is_draft = [bool(name) and name in names[index + 1 :] for index, name in enumerate(names)]
    return (
        "".join(each for each, draft in zip(statements, is_draft, strict=True) if not draft or parsed(each))
        or block
    )


def _statements(text: str) -> Iterator[str]:
    parts, start = _STATEMENT.split(text), 0
    while start < len(parts):
        first = parts[start]
        # A decorator, or a string or a bracket that spans lines, is whole only with the parts that follow.
        spans = first.startswith("@") or re.search(r"'''|\"\"\"|[(\[{,\\]\s*$", first, re.MULTILINE)
        ends = range(start + 1, min(start + (_MOST_JOINED if spans else 1), len(parts)) + 1)
        end = next((end for end in ends if _is_statement("".join(parts[start:end]))), None)
        head, _, rest = first.partition("\n")
        if (
            end
            or _STARTS_CODE.match(head)
            or (re.match(r"(?:for|while|if|with|try)\b.*:$", head) and rest.strip())
        ):
            yield "".join(parts[start : end or start + 1]).rstrip() + "\n"
        elif _has_definition(rest) and (inner := textwrap.dedent(rest)) != rest:
            yield from _statements(inner)
        start = end or start + 1


def _needed(found: list[str], wanted: Collection[str]) -> list[str]:
    """The blocks that define something, without drafts. Other blocks mostly show a use, or what it prints."""
    defining = [block for block in found if _defines(block)]
    if len(found) < 2:
        return defining
    names = {block: set(re.findall(r"(?m)^(?:async )?(?:def|class) (\w+)", block)) for block in defining}
    free = names_in(*map(parsed, defining)).free | (set(wanted) - set().union(*names.values()))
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
        return _has_definition(block) and "\n" in block.strip()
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
    return is_assignment and bool(names_in(node).used & {*names_defined(tree), "input"})


def _is_foreign(block: str) -> bool:
    """Code in a language of braces, with no label that says so."""
    is_python = re.search(r"\bdef \w+|\blambda\b|\binput\(", block) or parsed(textwrap.dedent(block))
    return not is_python and bool(_BRACES.search(block[:2000]))


def _only_tests(block: str) -> bool:
    """The output's own tests, for a runner."""
    names = names_defined(parsed(block))
    has_runner = re.search(r"^(?:import|from) (?:unittest|pytest)\b", block, re.MULTILINE)
    cases = re.findall(r"^class (\w+)\([\w.]*TestCase\)", block, re.MULTILINE)
    return bool(has_runner and names) and all(n in cases or n.lower().startswith("test") for n in names)


def _completed(stub: str, block: str) -> str | None:
    name = names_defined(parsed(stub) or parsed(f"{stub}\n    pass"))[-1]
    if f"def {name}(" in block or ("return" not in block and "yield" not in block and block[:1] != " "):
        return None
    alone = parsed(block)
    if alone and names_defined(alone) and not any(isinstance(node, ast.Return) for node in alone.body):
        return None
    # A body may have lost its indentation, or only that of its first line.
    is_indented = block.lstrip("\n")[:1].isspace()
    body = block if is_indented else textwrap.indent(block, "    ") if alone else f"    {block}"
    whole = _as_code(f"{stub}\n{body}") if is_indented else f"{stub}\n{body}"
    return whole if parsed(whole) else None


def _without_main(code: str) -> str:
    """As on import, the main block does not run. Nor do calls that only print a report."""
    if not re.search(r"__main__|testmod|main\(|help\(", code) or not (tree := parsed(code)):
        return code
    return ast.unparse(ast.Module([node for node in tree.body if not _SHOWS.match(ast.unparse(node))], []))
