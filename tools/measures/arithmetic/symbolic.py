"""Compares two expressions with math-verify, in a process that ends itself if it takes too long.

The library's own limits use signals, which reach only the main thread and cannot stop a huge power. The
process runs this file as a script, so it imports nothing of Amicus.
"""

import contextlib
import faulthandler
import itertools
import json
import logging
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

_SECONDS = 4
_BYTES = 2**31
# Two irrational numbers that agree to this many digits are equal.
_DIGITS = 1000


class Comparer:
    """Sends comparisons to a math-verify subprocess, which it starts or restarts when needed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def same(self, expected: str, given: str) -> bool | None:
        """Whether two LaTeX expressions mean the same, or None if that cannot be told. Blocks."""
        with self._lock:
            if not self._process or self._process.poll() is not None:
                self._start()
            if not (answer := self._ask(json.dumps([expected, given]))):
                self.close()
            return {"true": True, "false": False}.get(answer)

    def close(self) -> None:
        """Ends the subprocess."""
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            text=True,
        )
        if self._ask('["1", "1"]') != "true":
            self.close()
            raise RuntimeError("math-verify cannot be started")

    def _ask(self, line: str) -> str:
        assert self._process and self._process.stdin and self._process.stdout
        with contextlib.suppress(OSError):
            print(line, file=self._process.stdin, flush=True)
        return self._process.stdout.readline().strip()


class _Numbers:
    """Replaces math-verify's comparison of numbers, which takes all very small numbers to be equal."""

    def __init__(self) -> None:
        self.saw_rounding = False

    def equal(self, one: Any, other: Any, *_precision: int) -> bool:
        from math_verify.grader import get_pct_val
        from sympy import Float, MatrixBase, Rational
        from sympy.core.evalf import PrecisionExhausted

        # A per cent sign may be left out.
        if get_pct_val(one, one) == get_pct_val(other, other):
            return True
        decimals = {number: Rational(str(number)) for side in (one, other) for number in side.atoms(Float)}
        ours, theirs = (side.xreplace(decimals).doit() for side in (one, other))
        if isinstance(ours, MatrixBase) or isinstance(theirs, MatrixBase):
            is_alike = getattr(ours, "shape", None) == getattr(theirs, "shape", None)
            return is_alike and all(map(self.equal, one.doit(), other.doit()))
        difference = (ours - theirs).expand() if decimals else ours - theirs
        if ours == theirs or difference == 0:
            return True
        if not (difference.is_number and difference.is_finite):
            return False
        try:
            apart = abs(difference.evalf(strict=True, maxn=_DIGITS))
        except PrecisionExhausted:
            return True
        for decimal in decimals.values():
            places = next(n for n in itertools.count() if (decimal * 10**n).is_integer)
            if places > 1 and apart * 10**places <= 0.5:
                if places >= 6 and apart < abs(decimal) * 2e-6:
                    return True
                self.saw_rounding = True
        return bool(apart == 0)


def _entries(value: Any) -> list[Any]:
    """The entries of a list, a set or a tuple as they were written, with any repeats."""
    if getattr(value, "is_Interval", False):
        return [value.start, value.end]
    if getattr(value, "is_FiniteSet", False):
        return list(getattr(value, "_unsorted_args", value.args))
    return list(value.args) if type(value).__name__ == "Tuple" else [value]


def _same_entries(one: Any, other: Any, texts: list[str], equal: Callable[[Any, Any], bool]) -> bool | None:
    """Checks a match by math-verify, which ignores repeated entries and takes a set for a tuple."""
    ours, theirs = _entries(one), _entries(other)
    if len(ours) != len(theirs):
        # An inequality may equal an interval, but a repeat may be meant.
        has_repeats = any(len(set(entries)) < len(entries) for entries in (ours, theirs))
        return None if has_repeats else True
    is_set = [getattr(value, "is_FiniteSet", False) for value in (one, other)]
    if len(ours) == 1:
        return True
    if all(is_set):
        repeated = [entry for side in (ours, theirs) for entry in side if side.count(entry) > 1]
        return all(sum(equal(x, a) for a in ours) == sum(equal(x, b) for b in theirs) for x in repeated)
    # A list without braces may be a tuple.
    if any(is_set) and re.search(r"^\{|\\\{", texts[is_set.index(True)]):
        return False
    pairs = zip(ours, theirs, strict=True)
    return all(equal(a, b) and _same_entries(a, b, texts, equal) for a, b in pairs) or None


def _serve() -> None:
    from latex2sympy2_extended import NormalizationConfig
    from math_verify import LatexExtractionConfig, grader, parse, verify

    logging.disable()
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_BYTES, _BYTES))

    # LaTeX only: the library's reader of plain expressions passes them to `eval`. Its list of units would
    # drop the end of `2m` and of `5 \text{ million}`.
    whole = NormalizationConfig(units=False, malformed_operators=True, nits=True, boxed="all")
    config = [LatexExtractionConfig(boxed_match_priority=0, normalization_config=whole)]

    def equal(one: Any, other: Any) -> bool:
        return bool(
            verify(one, other, allow_set_relation_comp=True, timeout_seconds=None, raise_on_error=True)
        )

    def same(texts: list[str]) -> bool | None:
        expected, given = (
            parse(rf"$\boxed{{{text}}}$", config, "no_fallback", "first_match", None, raise_on_error=True)
            for text in texts
        )
        if not expected or not given:
            return None
        numbers = _Numbers()
        grader.sympy_numeric_eq = numbers.equal
        if equal(expected[0], given[0]):
            return _same_entries(expected[0], given[0], texts, equal)
        return None if numbers.saw_rounding else False

    # The grammar is built on first use, which must not count against an answer.
    same([r"\frac{x}{2}", r"(\sqrt{2}, 1)"])
    for line in sys.stdin:
        # This watchdog is a thread in C, so it needs neither a signal nor the interpreter's lock.
        faulthandler.dump_traceback_later(_SECONDS, exit=True)
        try:
            answer = same(json.loads(line))
        except Exception:
            answer = None
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve()
