import pytest

SOURCE = "Zoë Lindqvist paid $1,500,000 for twenty-five boats on March 3, 2021. It was a Wednesday in Oslo."


@pytest.mark.parametrize(
    ("output", "missing"),
    [
        ("Lindqvist paid 1.5 million for 25 boats on 3rd March.", []),
        ("On 2021-03-03, a Wednesday, Zoe was in Oslo. Officials said one may go.", []),
        ("She paid $150,000 for five boats.", ["150,000", "five"]),
        ("It was on 4 March, a Friday.", ["4 March", "Friday"]),
        ("Berg met Anna Lindqvist in Bergen.", ["Berg", "Anna Lindqvist", "Bergen"]),
        ("Dear Ms Lindqvist, hello. Thank you.", []),
        ("她买了26条船。", ["26"]),
    ],
)
def test_what_the_source_lacks(measure, output, missing):
    assert [finding.text for finding in measure("facts", input=SOURCE, output=output).findings] == missing


def test_an_output_without_facts_has_no_value(measure):
    assert measure("facts", input=SOURCE, output="").value is None
