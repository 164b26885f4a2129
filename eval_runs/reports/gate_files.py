"""A gate's checks as JUnit XML and as Markdown. Users' text stays text in both."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from amicus.errors import InputError
from amicus.eval_runs.reports.gate import Check, failures


@dataclass(frozen=True)
class GateFiles:
    title: str
    junit: Path | None
    markdown: Path | None

    def clear(self) -> None:
        """Finds a bad path before any work is paid for, and leaves no earlier pass lying about."""
        _write(self.junit, "")
        _write(self.markdown, "")

    def write(self, checks: Sequence[Check], notes: Sequence[str] = ()) -> None:
        _write(self.junit, to_junit(self.title, checks, notes))
        _write(self.markdown, to_markdown(self.title, checks, notes))


def to_junit(title: str, checks: Sequence[Check], notes: Sequence[str] = ()) -> str:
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


def to_markdown(title: str, checks: Sequence[Check], notes: Sequence[str] = ()) -> str:
    lines = [f"### {title}: {'failed' if failures(checks) else 'passed'}", ""]
    lines += [f"- **{check.result}** {_code(check.name)}: {_code(check.detail)}" for check in checks]
    lines += [f"- note: {_code(note)}" for note in notes]
    return "\n".join(lines) + "\n"


def _visible(text: str) -> str:
    """One line, with control characters spelled out: XML cannot hold them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(text.split()))


def _code(text: str) -> str:
    """A code span, since backslashes do not stop a forge from linking addresses and @names."""
    text = _visible(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _write(path: Path | None, text: str) -> None:
    if path is None:
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
