import pytest

from amicus.tools.text.claims import claims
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


@pytest.mark.parametrize(("wanted", "written"), ALIKE)
def test_overlap_sees_through_typesetting(measure, wanted, written):
    details = measure(
        "overlap", output=f"She said {written} twice.", reference=f"She said {wanted} twice."
    ).details
    assert (details["rougeL"], details["chrf"]) == (1, 1)


@pytest.mark.parametrize("typeset", ["We met Mar\u00adtin in ２０１９.", "We met Ｍartin in 20\u200b19."])
def test_facts_and_claims_see_through_typesetting(measure, typeset):
    plain = "We met Martin in 2019."
    assert [claim.said for claim in claims(typeset)] == [plain]
    for output, context in (plain, typeset), (typeset, plain):
        assert measure("facts", output=output, context=context).details == {"checked": 2, "missing": 0}
    found = measure("facts", output=typeset, context="We met Martin in 2018.").findings
    assert [finding.text for finding in found] == [typeset.split()[-1].rstrip(".")]


@pytest.mark.parametrize("gap", ["\n", "  ", "\t", " \r\n", "\u00a0 "])
def test_a_space_in_a_phrase_is_any_white_space(measure, gap):
    output = f"Yes, I{gap}promise."
    (finding,) = measure("match", options={"contains_none": "I promise"}, output=output).findings
    assert finding.text == f"I{gap}promise"
    assert measure("match", options={"contains": "I promise"}, output=output).value == 1
    assert measure("match", options={"contains": "I\n\npromise"}, output=output).value == 0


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
