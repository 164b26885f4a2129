import json

import pytest

from amicus.tools.actions.python.cases import cases_of


@pytest.mark.parametrize(
    ("output", "expected", "accepted"),
    [
        ("1000000001.0", "1000000000.0", False),
        ("1000000000.5", "1000000000.0", False),
        ("1000000.02", "1000000.01", False),
        ("100000000000000001", "100000000000000000.0", False),
        ("NaN", "1.0", False),
        ("1000000000", "1000000000.0", True),
        ("1000000000.0000002", "1000000000.0", True),
        ("0.3333333333", "0.333333", True),
        ("1.2345678901234567e+20", "1.2345678901234569e+20", True),
    ],
)
def test_numbers_may_differ_only_by_rounding(output, expected, accepted):
    script = cases_of({"tests": [{"input": "", "output": expected}]})
    assert script.accepts(script.all[0], output) is accepted
    call = cases_of({"tests": [{"input": [], "output": {"x": [json.loads(expected)]}}], "fn_name": "f"})
    assert call.accepts(call.all[0], f'{{"x": [{output}]}}') is accepted
