"""Splits an output into blocks of code: fenced, in tags, or bare in prose."""

import ast
import html
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from amicus.tools.actions.python.syntax import parsed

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
_LEAD_IN_LINE = re.compile(r"^([*#]* ?[A-Z][^\n]*:\**)[ \t]*$", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
# Words that introduce a block as the answer, or as code that is not to be used.
_INTRODUCTION = re.compile(
    r"""\b(?:
        (?P<answer>
            fix(?:e[sd]|ing)? | correct(?:ed|ion)? | (?:to|that|which)\ avoids? | avoiding | without
            | should\ be | again | rewrit\w+ | updated | improved | revised | final | better | use\ this
            | modified | changed | refactored | optimi[sz]ed | simplified | keeps? | keeping | preserv\w+
            | oops | wait | sorry | I\ made | my\ (?:mistake|bad) | (?:that|above)(?:'s|\ is|\ was|\ has)
        ) | (?P<counterexample>
            originally | (?:the|your)\ original(?=\W*$|\ was) | buggy | anti-?pattern | pitfalls? | mistakes?
            | (?:common|typical|frequent|classic)\ (?:bug|error|trap)s? | for\ (?:comparison|contrast)
            | (?:original|broken|faulty|flawed|wrong|incorrect|bad|old|naive|unfixed)\)?\ (?:\w+\ )?
                (?:code|version|way|approach|solution|implementation|attempt|example|function|program|one)
                (?!,?\ with\ (?!(?:the|its|a)\ (?:bug|error|mistake)\W*$))
            | (?:do\ not|don.t|never|not\ to|avoid)\ (?:do|write|use|doing|writing|this)
            | (?:would|will)\ (?:be\ (?:wrong|incorrect)|fail|not\ work) | not\ correct
            | before\ (?:the|my)\ (?:fix|change) | ^(?:wrong|incorrect|bad|broken|original|before)
                (?=\W*$|\ ?[:(-])
        )
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)


class Block(NamedTuple):
    """A block of code, and the prose between it and the previous block."""

    code: str
    lead_in: str = ""

    @property
    def is_counterexample(self) -> bool:
        """Whether the block is introduced as code not to use, such as "the original buggy code".

        The nearest sentence that says either decides, by the first such word in it. A comment on the block's
        first line is nearest, then comes the last paragraph of the lead-in, and then a heading above that.
        """
        *earlier, paragraph = self.lead_in.strip()[-1000:].split("\n\n")
        heading = [each for each in earlier[-1:] if each.startswith(("#", "**"))]
        sentences = [*heading, *_SENTENCE_END.split(paragraph)]
        # "This is a common mistake." is about the previous block, unless it is the last sentence.
        sentences[:-1] = [each for each in sentences[:-1] if not each.startswith(("This ", "That "))]
        for sentence in reversed([*sentences, *re.findall(r"\A\s*#(.{,80})\n", self.code)]):
            words = re.sub(r"^\W+|[*_`]", "", sentence)
            if re.search(r"(?i)(?:,|\bbugs?|\bnow|\() ?(?:fixed|corrected)\W*$", words):
                return False
            if found := _INTRODUCTION.search(words):
                return found.lastgroup == "counterexample"
        return False


def blocks(text: str) -> list[str]:
    """The code of the fenced blocks that may be Python, or the whole text if it is code or has no fence."""
    return [block.code for block in _fenced(text)]


def _fenced(text: str) -> list[Block]:
    if parsed(text) or not (fences := list(_FENCE.finditer(text))):
        return [Block(text)]
    found, opening, prose_start = [], None, 0
    before = text[: fences[0].start()]
    if len(fences) % 2 and not fences[0]["label"] and _ends_in_code(before):
        # The prompt opened the fence, and the output only closes it.
        found, prose_start, fences = [Block(before)], fences[0].end(), fences[1:]
    for fence in [*fences, None]:
        if opening is None:
            opening = fence
        elif fence is None or _closes(text, opening, fence):
            if opening["label"].lower() in _PYTHON:
                indent = re.match("[ >]*", text[text.rfind("\n", 0, opening.start()) + 1 :])
                block = text[opening.end() : fence.start() if fence else None]
                code = re.sub(rf"(?m)^[ >]{{0,{len(indent[0]) if indent else 0}}}", "", block)
                found.append(Block(code, text[prose_start : opening.start()]))
            opening, prose_start = None, fence.end() if fence else 0
    return found


def _closes(text: str, opening: re.Match[str], fence: re.Match[str]) -> bool:
    """A shorter fence closes nothing, and nor does one in a string of the code."""
    code = text[opening.end() : fence.start()]
    is_last = "```" not in text[fence.end() :]
    in_string = any(code.count(quotes) % 2 for quotes in ("'''", '"""')) and not parsed(code)
    in_line = bool(code.rpartition("\n")[2].strip(" >\t") and fence[0].strip(" `~\n"))
    is_as_long = fence["fence"].strip().startswith(opening["fence"].strip())
    return is_as_long and (is_last or not (in_string or in_line))


def blocks_in_output(output: str) -> list[Block]:
    """The blocks of a model's answer, without its thinking. Bare code may still have prose around it."""
    if parsed(output) and not re.match(_TAG, output.lstrip()):
        return [Block(output)]
    text = _THINKING.sub("", output.replace("\r\n", "\n"))
    found = _fenced(text)
    is_fenced = any(has_definition(block.code) for block in found) or not has_definition(_unfenced(text))
    if found != [Block(text)] and is_fenced:
        return found
    # The code is outside any fence. Fences that it has beside it only show its use.
    bare = _AROUND.sub("\n", _unfenced(text))
    if "<code" in text and not parsed(without_prose(bare)):
        bare = html.unescape(bare)
    first, *rest = _LEAD_IN_LINE.split(bare)
    found = [Block(first), *map(Block, rest[1::2], rest[::2])]
    is_split = any(block.is_counterexample for block in found) and not parsed(bare)
    return found if is_split else [Block(bare)]


def _unfenced(text: str) -> str:
    return re.sub(r"(?s)```.*?(?:```|\Z)", "\n", text)


def has_definition(block: str) -> bool:
    """Whether a line starts a function or a class. The block need not be valid Python."""
    return bool(re.search(r"(?m)^[ \t]*(?:(?:async )?def \w+ ?\(|class \w+ ?[:(])", block))


def _ends_in_code(text: str) -> bool:
    last = text.rstrip().rpartition("\n")[2]
    return has_definition(text) or bool(
        last and (last[0].isspace() or is_statement(last) or "return " in last)
    )


def is_statement(code: str) -> bool:
    """Whether it is valid Python that does something. A word, or a label with a colon, parses too."""
    tree = parsed(code)
    return bool(tree) and any(
        isinstance(node.value, ast.Call) if isinstance(node, ast.Expr) else getattr(node, "value", True)
        for node in (tree.body if tree else ())
    )


def without_prose(block: str) -> str:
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
        end = next((end for end in ends if is_statement("".join(parts[start:end]))), None)
        head, _, rest = first.partition("\n")
        if (
            end
            or _STARTS_CODE.match(head)
            or (re.match(r"(?:for|while|if|with|try)\b.*:$", head) and rest.strip())
        ):
            yield "".join(parts[start : end or start + 1]).rstrip() + "\n"
        elif has_definition(rest) and (inner := textwrap.dedent(rest)) != rest:
            yield from _statements(inner)
        start = end or start + 1
