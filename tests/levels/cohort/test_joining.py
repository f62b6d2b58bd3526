import contextlib

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bidsclf.dataset.clinical import clinical_rows, table_problems
from bidsclf.dataset.study_tables import StudyTables
from bidsclf.dataset.timeline import visits_of
from bidsclf.dataset.visit_records import VisitRecords
from bidsclf.errors import BidsclfError, DataError, UsageError
from bidsclf.settings import Settings

ADNIMERGE = """
    RID,PTID,VISCODE,DX_bl,AGE,PTGENDER,APOE4,ABETA,TAU,PTAU,DX,M,ABETA_bl
    1,002_S_0001,m24,LMCI,70.0,Male,1,,,,MCI to Dementia,24,500
    1,002_S_0001,bl,LMCI,70.0,Male,1,500,300,30,MCI,0,500
    2,002_S_0002,bl,CN,75.5,Female,0,>1700,<80,<8,NL,0,>1700
    3,002_S_0003,bl,AD,80.0,Male,2,400,350,35,,0,400
    4,002_S_0004,bl,EMCI,65.0,Female,0,900,200,20,MCI,0,900
    4,002_S_0004,m36,EMCI,65.0,Female,0,,,,MCI,36,900
    9,009_S_0009,bl,CN,60.0,Male,0,1000,100,10,CN,0,1000
"""


def test_tables_are_joined_by_id_in_any_order_and_spelling(three):
    three.write("phenotype/csf.tsv", "Participant ID|CSF Abeta42 (pg/mL)\n03|3\nsub-02|2\n 01 |1\n")
    cohort = three.cohort()
    assert cohort.participant_ids == ("sub-01", "sub-02")
    assert cohort.modalities["csf"].names == ("abeta42", "tau")
    assert cohort.modalities["csf"].values.tolist() == [[1, 300], [2, 100]]


@pytest.mark.parametrize("prefix", ["sub-ADNI002S000", "sub-002S000"])
def test_adnimerge_as_it_comes(dataset, prefix):
    for number in "1234":
        dataset.scan(f"{prefix}{number}_ses-M000")
    data = dataset.study(table=[dataset.write("ADNIMERGE.csv", ADNIMERGE)])
    cohort = data.cohort("AD:CN")
    assert cohort.modalities["csf"].values.tolist() == [[1700, 80, 8], [400, 350, 35]]
    assert cohort.demographics.values.tolist() == [[75.5, 0, 1500], [80, 1, 1500]]
    assert cohort.session_ids == ("ses-M000", "ses-M000")
    assert cohort.label_values == {"AD": {"AD": 1}, "CN": {"NL": 1}}
    assert data.cohort("MCIc:MCInc").labels.tolist() == [1, 0]
    assert any("009_S_0009" in note for note in data.notes)


def test_a_later_visit_has_its_own_diagnosis_and_age(dataset):
    dataset.scan("sub-ADNI002S0001_ses-M024")
    dataset.scan("sub-ADNI002S0002_ses-M000")
    cohort = dataset.cohort(table=[dataset.write("ADNIMERGE.csv", ADNIMERGE)])
    assert cohort.labels.tolist() == [1, 0]
    assert cohort.demographic("age").tolist() == [72, 75.5]
    np.testing.assert_equal(cohort.modalities["csf"].values[0], [500, np.nan, np.nan])


def test_a_scan_without_a_session_is_the_first_visit(dataset):
    for number in "14":
        dataset.scan(f"sub-ADNI002S000{number}")
    cohort = dataset.cohort("MCIc:MCInc", table=[dataset.write("ADNIMERGE.csv", ADNIMERGE)])
    assert (cohort.session_ids, cohort.labels.tolist()) == ((None, None), [1, 0])


def test_a_baseline_diagnosis_does_not_outlive_a_change(three):
    three.write("sub-03/sub-03_sessions.tsv", "session_id|diagnosis\nses-M000|MCI\nses-M012|AD\nses-M024|n/a\n")
    for person in ("01", "02"):
        three.write(f"sub-{person}/sub-{person}_sessions.tsv", "session_id\nses-M024\n")
    assert three.reasons(session_label=["M024"]) == {"sub-03": "no value in the label column diagnosis"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id|ptau\n01|1\n02|2\n01|3\n", r"'1' in .*t\.tsv, row 2, column ptau and '3' in .*t\.tsv, row 4, column ptau"),
        ("id|TAU\n01|301\n", r"participants\.tsv, row 2, column tau.*t\.tsv, row 2, column TAU"),
        ("id|DX\n01|Dementia\n02|MCI\n", r"t\.tsv, row 3, column DX.*participants\.tsv, row 3"),
        ("id|ptau\n01|1\n02|haemolysed\n", r"t\.tsv, row 3, column ptau: 'haemolysed' is text among numbers"),
        ("id|ptau\n01|1\n|2\n", r"t\.tsv, row 3, column ptau: '2' stands in a row that has no id"),
        ("id|ptau\n1|1\n2|2\n", r"t\.tsv, column id.*'1' in row 2 is likely sub-01, '2' in row 3 is likely sub-02"),
        ("id|age\n01|840\n02|70\n", r"t\.tsv, row 2, column age: '840' cannot be an age"),
    ],
)
def test_faults_in_used_columns_name_file_row_and_column(three, text, message):
    with pytest.raises(DataError, match=message):
        three.cohort(table=[three.write("t.tsv", text)])


def test_harmless_repeats_and_faults_in_unused_columns_pass(three):
    table = three.write("t.tsv", "id|dx|tau|note|mmse\n01|Dementia|300,0|a|30\n01|AD|3e2|b|refused\n")
    data = three.study(table=[table, three.write("other.tsv", "id|height\n1|170\n")])
    assert data.cohort("AD:CN").modalities["csf"].values.tolist() == [[300], [100]]
    assert any("mmse column is not used" in note for note in data.notes)


def test_age_ranges_and_adnis_codes_for_missing_do_not_stop_a_study(three):
    data = three.study(table=[three.write("t.tsv", "id|age|mmse\n01|70-75|-1\n02|65-70|29\n")])
    np.testing.assert_equal(data.cohort("AD:CN").mmse, [np.nan, 29])
    assert any("age column is not used" in note for note in data.notes)


def test_a_formula_without_a_result_matters_only_in_a_used_cell(three):
    book = openpyxl.Workbook()
    for row in (["id", "ptau", "ratio"], ["01", 1, "=B2/2"], ["02", 2, "=B3/2"]):
        book.active.append(row)
    book.save(three.bids / "t.xlsx")
    assert three.cohort(table=[three.bids / "t.xlsx"]).modalities["csf"].names == ("tau", "ptau")
    with pytest.raises(DataError, match=r"row 2, column ratio.*formula without a result"):
        three.cohort(table=[three.bids / "t.xlsx"], modality=["ratio=ratio"])


def test_a_byte_that_is_not_utf8_matters_only_in_a_used_cell(three):
    (three.bids / "t.csv").write_bytes("id,town,ptau\n01,Zürich,1\n02,Bern,2\n".encode("cp1252"))
    assert three.cohort(table=[three.bids / "t.csv"]).modalities["csf"].names == ("tau", "ptau")
    with pytest.raises(DataError, match=r"row 2, column town.*CSV UTF-8"):
        three.cohort(table=[three.bids / "t.csv"], modality=["place=town"])


def test_an_unreadable_table_stops_the_study_until_it_is_ignored(three):
    three.write("phenotype/old.tsv", "no header here")
    with pytest.raises(DataError, match=r"--ignore-table phenotype/old\.tsv"):
        three.cohort()
    assert len(three.cohort(ignore_table=["phenotype/old.tsv"])) == 2


def test_settings_name_other_columns_and_codes(dataset):
    table = dataset.write("t.csv", "Code;Status;Marker\nA1;3;1,5\nA2;1.0;2,5\n")
    cohort = dataset.cohort(
        table=[table], id_column="code", label_column="Status", label_values=["AD=3", "CN=1"], tau_column="marker"
    )
    assert (cohort.labels.tolist(), cohort.modalities["csf"].values.tolist()) == ([1, 0], [[1.5], [2.5]])


def test_a_bracket_may_tell_two_columns_apart(dataset):
    table = dataset.write("t.csv", "id,Diagnosis (follow-up),Diagnosis,tau [plasma],tau\n1,AD,CN,5,9\n2,CN,AD,6,8\n")
    cohort = dataset.cohort(table=[table])
    assert (cohort.labels.tolist(), cohort.modalities["csf"].values.tolist()) == ([0, 1], [[9], [8]])
    assert dataset.cohort(table=[table], label_column="Diagnosis (follow-up)").labels.tolist() == [1, 0]


def test_a_blood_marker_is_not_taken_for_csf(dataset):
    table = dataset.write("t.csv", "id,Diagnosis,tau (plasma),ptau (pg/mL)\n1,AD,5,9\n2,CN,6,8\n")
    assert dataset.cohort(table=[table]).modalities["csf"].values.tolist() == [[9], [8]]


def test_patterns_and_categories(three):
    three.write("phenotype/p.tsv", "id|p_b|P_a|APOE|smoker\n01|1|2|E4/E3|yes\n02|3|4|33|No\n03|5|6|3/4|YES\n")
    modalities = three.cohort(modality=["panel=p_*", "genes=apoe,smoker"]).modalities
    assert modalities["panel"].names == ("P_a", "p_b")
    assert modalities["genes"].names == ("apoe=e3/e3", "apoe=e3/e4", "smoker=No", "smoker=YES")
    assert modalities["genes"].values.tolist() == [[0, 1, 0, 1], [1, 0, 1, 0]]


def test_measurements_with_much_text_do_not_become_categories(dataset):
    rows = "".join(f"{n}|{'AD' if n % 2 else 'CN'}|{n if n < 4 else 'below limit'}\n" for n in range(10))
    dataset.write("participants.tsv", f"participant_id|diagnosis|x\n{rows}")
    with pytest.raises(DataError, match="'below limit' is text among numbers"):
        dataset.cohort(modality=["m=x"])


@pytest.mark.parametrize("setting", [{"modality": ["m=diagnosis"]}, {"modality": ["m=DX_bl"]}, {"covariates": ["DX"]}])
def test_the_label_is_never_a_feature(three, setting):
    three.write("phenotype/p.tsv", "id|DX_bl\n01|AD\n")
    with pytest.raises(UsageError, match="leak"):
        three.cohort(**setting)


def test_a_pattern_passes_over_the_label_and_the_ids(three):
    data = three.study(modality=["all=*"])
    assert data.cohort("AD:CN").modalities["all"].names == ("tau",)
    assert any("holds the label" in note for note in data.notes)


def test_sex_is_no_covariate_when_it_is_the_label(dataset):
    dataset.write("participants.tsv", "participant_id|sex|age|tau\n1|M|70|1\n2|F|71|2\n")
    assert dataset.cohort("M:F", label_column="sex").demographics.names == ("age",)


def test_a_column_that_defines_the_groups_is_pointed_out(dataset):
    rows = "".join(f"{n}|{'AD' if n % 2 else 'CN'}|{n % 2 * n}\n" for n in range(12))
    dataset.write("participants.tsv", f"participant_id|diagnosis|cdr\n{rows}")
    assert "cdr alone tells AD from CN" in dataset.cohort(modality=["m=cdr"]).notes[0]


def test_unknown_names_get_what_is_there(three):
    with pytest.raises(UsageError, match=r"Did you mean tau\?.*diagnosis, tau"):
        three.cohort(modality=["m=taus"])
    with pytest.raises(DataError, match=r"FTD.*AD \(1\), CN \(1\), MCI \(1\)"):
        three.cohort("FTD:CN")


def clinical(dataset, person, session, **options):
    chosen = Settings(**options)
    records = VisitRecords(StudyTables(dataset.bids, chosen, only=[person]), chosen)
    problems = table_problems(records)
    [visit] = [visit for visit in visits_of(records, person, [session]) if visit.session_id == session]
    return clinical_rows(records, visit, problems), problems


def test_clinical_values_carry_their_source_and_survive_faults(three):
    three.write("sub-01/sub-01_sessions.tsv", "session_id|adni_abeta|MMSE\nses-M000|>1700|refused\n")
    three.write("sub-02/sub-02_sessions.tsv", "another person's broken file")
    three.write("phenotype/broken.tsv", "")
    rows, problems = clinical(three, "sub-01", "ses-M000")
    assert [(row["name"], row["value"], row["source"], row["row"]) for row in rows] == [
        ("diagnosis", "AD", "participants.tsv", 2),
        ("abeta42", 1700, "sub-01/sub-01_sessions.tsv", 2),
        ("tau", 300, "participants.tsv", 2),
    ]
    assert [("broken.tsv" in problem, "refused" in problem) for problem in problems] == [(True, False), (False, True)]


PIECES = ["01", "02", "1", "bl", "m12", "v2", "AD", "CN", "MCI", "1,5", "2.5", "M", "n/a", "", '"', "2020-01-31", "é"]
NAMES = ["visit", "months", "date", "dx", "dx_bl", "age", "sex", "tau", "apoe", "site", "mmse", "id", ""]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(NAMES), max_size=5),
    st.lists(st.tuples(st.sampled_from(PIECES[:3]), st.lists(st.sampled_from(PIECES), max_size=5)), max_size=6),
)
def test_any_table_gives_a_cohort_or_a_message(three, names, rows):
    lines = [["id", *names], *([person, *cells] for person, cells in rows)]
    table = three.write("t.tsv", "\n".join(map("|".join, lines)))
    with contextlib.suppress(BidsclfError):
        assert len(three.cohort(table=[table], modality=["all=*"]).decisions) == 3
