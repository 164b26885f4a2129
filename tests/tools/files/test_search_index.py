import pytest

from amicus.tools.files.search_index import SearchIndex, search

OTHERS = ["The 36 stores sold 500 kettles.", "Retries reach a max.", "期限已过，货物退回。"]


def index(*texts):
    return SearchIndex((text, "") for text in texts)


@pytest.mark.parametrize(
    ("query", "written"),
    [
        ("36500", "Total $36,500"),
        ("36,500", "Total 36500.00"),
        ("36500", "Summe 36.500,00 €"),
        ("36500", "Total 36\u202f500"),
        ("1250.5", "(1,250.50)"),
        ("1234567", "₹12,34,567"),
        ("250", "kettle,25,250"),
        ("FY2018", "fiscal 2018"),
        ("max_retries", "MAX_RETRIES = 3"),
        ("maxRetries", "self.max_retries"),
        ("http response", "parseHTTPResponse()"),
        ("pepsico", "PepsiCo, Inc."),
        ("depreciation", "less depre-\n  ciation"),
        ("refunded", "Refunds"),
        ("creme", "CRÈME"),
        ("final", "ﬁnal"),
        ("退货期限", "退货期限是三十天。"),
        ("そうこ", "東京のそうこから"),
        ("환불", "환불은 가능합니다"),
        ("возврат", "ВОЗВРАТ"),
        ("if not", "if not x"),
    ],
)
def test_spellings_that_match(query, written):
    assert search([index(*OTHERS, written)], query, 1) == [(0, len(OTHERS))]


def test_a_decimal_point_matters():
    assert search([index("125", "1.25", "12.5")], "1.25", 3) == [(0, 1)]


def test_files_are_ranked_as_one_collection():
    texts = ["red fox", "red hen", "red red cow", "fox fox red", "a grey fox in a red barn"]
    apart = search([index(*texts[:2]), index(), index(*texts[2:])], "red fox", 5)
    assert apart[0] == (0, 0)
    assert [at + number for at, number in apart] == [n for _, n in search([index(*texts)], "red fox", 5)]
