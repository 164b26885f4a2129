import pytest

from amicus.tools.text.unicode import normalize

ALIKE = [
    ("won't", "won’t"),
    ("won’t", "won't"),
    ('"no"', "“no”"),
    ("30 days", "30\u202fdays"),
    ("e-mail", "e\u2011mail"),
    ("9-5", "9–5"),
    ("secret", "se\u200bcr\u00adet"),
    ("ID 42", "ＩＤ\u3000４２"),
    ("fine", "ﬁne"),
    ("caf\u00e9", "cafe\u0301"),
    ("cafe\u0301", "caf\u00e9"),
    ("ガス", "ｶﾞｽ"),
]


@pytest.mark.parametrize(("wanted", "written"), ALIKE)
def test_every_check_sees_through_typesetting(measure, wanted, written):
    output = f"Ve\u0301ra… said {written} twice"
    assert measure("match", options={"equals": wanted}, output=written).value == 1
    assert measure("match", options={"contains": wanted}, output=output).value == 1
    for tool, option in (("match", "contains_none"), ("format", "forbidden")):
        assert [f.text for f in measure(tool, options={option: wanted}, output=output).findings] == [written]
    for schema in ({"const": wanted}, {"enum": [wanted]}, {"pattern": f"^{wanted}$"}):
        assert measure("format", options={"schema": {"items": schema}}, output=[written]).value == 1


@pytest.mark.parametrize(
    ("one", "other"), [("x²", "x2"), ("H₂", "H2"), ("2½", "21/2"), ("é", "e"), ("ℝ", "R"), ("㎡", "m2")]
)
def test_what_differs_in_meaning_stays_apart(one, other):
    assert normalize(one) != normalize(other)


@pytest.mark.parametrize(
    ("tool", "options", "marked"),
    [
        ("match", {"contains_none": "’"}, "it’s"),
        ("match", {"contains_none": "—"}, "so—no"),
        ("match", {"contains_none": "\u200b"}, "n\u200bo"),
        ("format", {"forbidden": "[“”]"}, "“no”"),
        ("format", {"forbidden": r"\s–\s"}, "so – no"),
        ("format", {"forbidden": r"[^\x00-\x7f]"}, "it’s"),
    ],
)
def test_a_ban_on_a_typographic_mark_spares_the_plain_one(measure, tool, options, marked):
    assert measure(tool, options=options, output='it\'s - "no"').value == 1
    assert measure(tool, options=options, output=marked).value == 0
