import json

import pytest

SOURCE = "Zoë Lindqvist paid $1,500,000 for twenty-five boats on March 3, 2021. It was a Wednesday in Oslo."


@pytest.mark.parametrize(
    ("output", "missing"),
    [
        ("Lindqvist paid 1.5 million for 25 boats on 3rd March.", []),
        ("On 2021-03-03, a Wednesday, Zoe was in Oslo. Officials said one may go.", []),
        ("She paid $150,000 for five boats.", ["150,000", "five"]),
        ("It was on 4 March, a Friday.", ["4 March", "Friday"]),
        ("Berg met Anna Lindqvist in Bergen.", ["Bergen", "Berg", "Anna Lindqvist"]),
        ("Dear Ms Lindqvist, hello. Thank you.", []),
        ("她买了26条船。", ["26"]),
    ],
)
def test_what_the_source_lacks(measure, output, missing):
    assert [finding.text for finding in measure("facts", input=SOURCE, output=output).findings] == missing


def test_an_output_without_facts_has_no_value(measure):
    assert measure("facts", input=SOURCE, output="").value is None


FERRY = [
    "The ferry leaves Pier 4 at 7:30 am and 17:45 on weekdays. The crossing takes 45 to 50 minutes.",
    "An adult ticket costs €12.50, and children under 6 travel free. Bicycles cost €3. Dogs need a lead.",
    "Nordvik Ltd. built it in 1998. It is 62 m long and carries 1,200 people. It stops at -15 °C.",
    "Fares rose 8,5% on 1 March 2024, says the NMA.",
]


def marked(evidence):
    """The texts of the faults, and of the doubts."""
    return [f.text for f in evidence.findings if f.fault], [f.text for f in evidence.findings if f.doubt]


@pytest.mark.parametrize(
    "output",
    [
        "# Ferry Guide\n\n## 1. Times\n- **Morning Boat:** 7:30 AM\n- **Late Boat**: 5:45 p.m.",
        "| # | Ticket Type | Price |\n|--|:--|--:|\n| 9 | **Standard Adult** | €12.50 |",
        "Sure! Here are 7 things to know:\n\n1) It is 62m long.\n2) It takes 45–50 min.\n\nHope it helps!",
        "1️⃣ Go to Pier 4\n2️⃣ Pay €12.50\n🚲 Bikes cost €3",
        "It is 62 m long [^9]. It leaves Pier 4 【9:0†source】.\n\n[^9]: Operator Handbook, 2019",
        "Bicycles cost €3 (Berg et al., 2020). It is 62 m long [ID: 33][S7][ferry_2023.pdf]<sup>9</sup>.",
        "Final Answer: €12.50\nSources: Harbour Timetable 2022",
        "**Pro Tip** – dogs need a lead.\n\nReason 7: bicycles cost €3 [2, p. 33].",
        "It runs Monday to Friday, and so on Wed. too. It was built in the 1990s.",
        "I don't have information about Wi-Fi. Please contact Customer Service.",
        "It carries 1.2k people, i.e. approx. 1 200, and stops at minus 15 degrees.",
        "Fares rose 8.5 percent on March 1st, 2024 (2024-03-01, or 01/03/2024).",
        "Nordvik Limited built it, says the Norwegian Maritime Authority.",
        "Run this:\n```python\nprint(Ferry(99))\n```\nOr call `book(42)`.",
    ],
)
def test_a_faithful_answer_has_no_fault(measure, output):
    for tool in ("facts", "overlap"):
        assert marked(measure(tool, input="Tell me about it.", context=FERRY, output=output))[0] == []


@pytest.mark.parametrize(
    ("output", "wrong"),
    [
        ("The documents don't mention Sundays, but a ticket costs €19.", ["19"]),
        ("| Item | Price |\n|--|--|\n| Bicycle | €9 [2] |", ["9"]),
        ("## It carries 3,000 people\n\nEnjoy!", ["3,000"]),
        ("Built by Fincantieri, it has the following features:\n- a bar", ["Fincantieri"]),
        ("The crossing takes 45-55 minutes.", ["55"]),
        ("It stops at 15 °C.", ["15"]),
        ("Children under 12 travel free.", ["12"]),
        ("It is 62 km long, and bicycles cost $3.", ["62", "3"]),
        ("It leaves at 7:30 pm.", ["7:30 pm"]),
        ("Fares rose on 2 March 2024.", ["2 March"]),
        ("It sails on Saturday.", ["Saturday"]),
    ],
)
def test_the_wrong_words_are_faults(measure, output, wrong):
    assert marked(measure("facts", context=FERRY, output=output)) == (wrong, [])


@pytest.mark.parametrize(
    ("output", "doubted"),
    [
        ("It is 203 ft long.", "203"),
        ("It stops at 5 °F.", "5"),
        ("It can take just 0.75 hours.", "0.75"),
        ("It is about 60 metres long.", "60"),
        ("With a bicycle the total is €15.50.", "15.50"),
        ("For 2 adults at €12.50 it is €25.", "25"),
    ],
)
def test_what_may_follow_from_the_source_is_a_doubt(measure, output, doubted):
    faults, doubts = marked(measure("facts", context=FERRY, output=output))
    assert not faults and doubted in doubts


@pytest.mark.parametrize("output", ["Der Preis beträgt 14 Euro.", "Le billet coûte 14 €.", "票价是14欧元。"])
def test_in_another_language_it_says_so_and_only_doubts(measure, output):
    evidence = measure("facts", context=FERRY, output=output)
    assert marked(evidence) == ([], ["14"]) and "not in English" in evidence.note


def test_a_record_in_json_is_a_source(measure):
    record = {"name": "Café Lumière", "hasWiFi": True, "note": "Run by\nMarta Quill", "tables": [101, 205]}
    context = [json.dumps(record | {"opened": "2019-06-03T14:05:00Z"}, separators=(",", ":"))]
    output = "Marta Quill opened the Café Lumière on June 3, 2019. Table 205 has Wi-Fi, and so has table 7."
    assert marked(measure("facts", context=context, output=output)) == (["7"], [])


def test_a_tools_result_is_a_source_and_the_writers_own_words_are_not(measure):
    call = {"id": "a", "type": "function", "function": {"name": "track", "arguments": '{"order": 8812}'}}
    turns = [
        {"role": "user", "content": "Where is my parcel?"},
        {"role": "assistant", "content": "It is in Leeds.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": '{"arrives": "Friday"}'},
    ]
    evidence = measure("facts", input=turns, output="Order 8812 is in Leeds and arrives on Friday.")
    assert marked(evidence) == (["8812", "Leeds"], [])


def test_a_finding_quotes_the_source_and_not_the_question(measure):
    item = {"input": "How many days do returns take?", "context": "Parcels come back within ten days."}
    (finding,) = measure("facts", output="Returns take thirty days.", **item).findings
    assert finding.passage.field == "context"
