import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidsclf.dataset.diagnoses import ConversionRule, Sighting
from bidsclf.dataset.visit_labels import label_months, visit_key
from bidsclf.dataset.visit_records import Visit
from bidsclf.dataset.vocabulary import broad_group, diagnosis_word


@pytest.mark.parametrize(
    ("group", "spellings"),
    [
        ("CN", ["CN", "nl", "HC", "CTRL", "Control", "SMC", "Cognitively normal", "MCI to NL"]),
        ("MCI", ["mci", "EMCI", "LMCI", "NL to MCI", "Dementia to MCI", "MCI-c"]),
        ("AD", ["AD", "Dementia", "MCI to Dementia", "Alzheimer's disease", "AD Dementia"]),
    ],
)
def test_usual_diagnoses(group, spellings):
    assert {broad_group(diagnosis_word(text)) for text in spellings} == {group}


@pytest.mark.parametrize("text", ["Dementia (FTD)", "non-AD dementia", "CN+", "CN-", "unrelated to AD", "old"])
def test_other_diagnoses_are_not_taken_for_usual_ones(text):
    assert diagnosis_word(text) == text.casefold()


def test_spellings_of_a_visit():
    assert [label_months(label) for label in ("M024", "m24", "bl", "ses1", "01")] == [24, 24, 0, None, None]
    assert visit_key("M000") == visit_key("bl") != visit_key("sc")
    assert visit_key("01") == visit_key("1") != visit_key("10")


def outcome(seen, start=0, dated=False):
    sightings = [Sighting(Visit("sub-1", None, None, months, dated), word) for months, word in seen.items()]
    return ConversionRule(24, 3).outcome(Visit("sub-1", None, None, start, dated), sightings)


@pytest.mark.parametrize(
    ("seen", "group", "reason"),
    [
        ({12: "MCI", 24: "AD"}, "MCIc", ""),
        ({6: "AD", 36: "AD"}, "MCIc", ""),
        ({24: "MCI", 36: "AD"}, "MCInc", ""),
        ({36: "CN"}, "MCInc", ""),
        ({}, None, "no follow-up"),
        ({12: "MCI"}, None, "last seen at 12"),
        ({12: "MCI", 25: "AD"}, None, "first seen with AD at 25"),
        ({12: "AD", 36: "MCI"}, None, "did not stay"),
        ({12: "ftd", 24: "MCI"}, None, "'ftd'"),
        ({None: "AD"}, None, "cannot be timed"),
    ],
)
def test_conversion(seen, group, reason):
    assert outcome(seen).group == group
    assert reason in outcome(seen).reason


def test_the_horizon_counts_from_the_chosen_visit():
    assert outcome({36: "AD"}, start=12).group == "MCIc"
    assert outcome({24: "MCI"}, start=12).group is None


def test_dates_get_a_window():
    groups = [outcome(seen, dated=True).group for seen in ({26: "AD"}, {22: "MCI"}, {22: "MCI", 26: "AD"}, {28: "AD"})]
    assert groups == ["MCIc", "MCInc", "MCIc", None]


@given(st.dictionaries(st.integers(1, 60), st.sampled_from(["CN", "MCI", "AD"]), max_size=6))
def test_conversion_agrees_with_its_definition(seen):
    seen = dict(sorted(seen.items()))
    first_ad = min((months for months, word in seen.items() if word == "AD"), default=1000)
    converter = first_ad <= 24 and all(word == "AD" for months, word in seen.items() if months > first_ad)
    stable = any(24 <= months < first_ad for months in seen)
    assert outcome(seen).group == ("MCIc" if converter else "MCInc" if stable else None)
