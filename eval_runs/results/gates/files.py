"""Writes gate results as JUnit XML and as Markdown, with users' text escaped."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from amicus.errors import AmicusError, InputError
from amicus.eval_runs.results.gates.result import GateResult, failures
from amicus.file_writer import FileKind
from amicus.options import option
from amicus.user_files import read_text

_MARKDOWN_LINE = re.compile(r"### amicus \w+: (passed|failed)|- (\*\*\w+\*\*|note:) `.*|")


def _is_junit(path: Path) -> bool:
    root = ElementTree.parse(path).getroot()
    return root.tag == "testsuites" and len(root) == 1 and root[0].attrib["name"].startswith("amicus ")


def _is_markdown(path: Path) -> bool:
    text = read_text(path)
    return text.startswith("### amicus ") and all(map(_MARKDOWN_LINE.fullmatch, text.split("\n")))


_JUNIT = FileKind("an earlier gate's JUnit file", _is_junit)
_MARKDOWN = FileKind("an earlier gate's Markdown file", _is_markdown)


@dataclass(frozen=True)
class GateFiles:
    """The JUnit and Markdown files that a gate is written to, if they were asked for."""

    title: str
    junit: Path | None
    markdown: Path | None

    @contextmanager
    def deciding(self, claim: str) -> Iterator[None]:
        """Wraps the work before a gate. If it raises, the files report `claim` as failed, with the cause."""
        self._clear([GateResult.that(claim, False, "The command is still running, or was killed.")])
        try:
            yield
        except BaseException as error:
            cause = str(error) if isinstance(error, AmicusError) else repr(error)
            with suppress(InputError):
                self.write([GateResult.that(claim, False, f"The command stopped before the gate: {cause}")])
            raise

    def _clear(self, pending: Sequence[GateResult]) -> None:
        """Checks the paths before any request is paid for, and replaces the results of an earlier gate."""
        named = [(path, kind) for path, kind in [(self.junit, _JUNIT), (self.markdown, _MARKDOWN)] if path]
        for path, kind in named:
            kind.check(path)
        if self.junit and self.junit == self.markdown:
            _JUNIT.clear(self.junit)
            if self.junit.is_file():
                raise InputError(
                    f"{option('junit')} and {option('markdown')} both name {self.junit}. "
                    "Give each its own file."
                )
        for path, kind in named:
            kind.clear(path, (to_junit if kind is _JUNIT else to_markdown)(self.title, pending))

    def write(self, checks: Sequence[GateResult], notes: Sequence[str] = ()) -> None:
        """Writes the results to each file that was asked for."""
        if self.junit:
            _JUNIT.write(self.junit, to_junit(self.title, checks, notes))
        if self.markdown:
            _MARKDOWN.write(self.markdown, to_markdown(self.title, checks, notes))


def to_junit(title: str, checks: Sequence[GateResult], notes: Sequence[str] = ()) -> str:
    """Formats gate results as JUnit XML, with a test case for each."""
    results = Counter(check.result for check in checks)
    counts = {"tests": len(checks), "failures": results["failed"], "errors": 0, "skipped": results["skipped"]}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {k: str(n) for k, n in counts.items()}, name=title)
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname=title, name=_visible(check.name))
        detail = _visible(check.detail)
        if check.result != "passed":
            ElementTree.SubElement(case, "failure" if check.result == "failed" else "skipped", message=detail)
        ElementTree.SubElement(case, "system-out").text = detail
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(_visible, notes))
    ElementTree.indent(root)
    return f"{ElementTree.tostring(root, encoding='utf-8', xml_declaration=True).decode()}\n"


def to_markdown(title: str, checks: Sequence[GateResult], notes: Sequence[str] = ()) -> str:
    """Formats gate results as a Markdown list."""
    lines = [f"### {title}: {'failed' if failures(checks) else 'passed'}", ""]
    lines += [f"- **{check.result}** {_code(check.name)}: {_code(check.detail)}" for check in checks]
    lines += [f"- note: {_code(note)}" for note in notes]
    return "\n".join(lines) + "\n"


def _visible(text: str) -> str:
    """Returns the text on one line, with control characters escaped, since XML cannot hold them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(text.split()))


def _code(text: str) -> str:
    """Wraps text in a code span, since backslashes do not stop GitHub from linking URLs and @names."""
    text = _visible(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
