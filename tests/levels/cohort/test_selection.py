import numpy as np
import pytest

from bidsclf.errors import DataError, MissingInputError
from bidsclf.levels.cohort.cohort import cohort_rows


def people(dataset, count):
    rows = "".join(f"sub-{n:02}|{'AD' if n % 2 else 'CN'}\n" for n in range(count))
    dataset.write("participants.tsv", f"participant_id|diagnosis\n{rows}")


def test_default_contrasts_are_those_whose_groups_are_there(three):
    assert three.study().contrasts == ("AD:CN", "MCI:CN")
    data = three.study(exclude_participant=["sub-03"])
    assert data.contrasts == ("AD:CN",)
    assert any(note.startswith("MCI:CN cannot be formed") for note in data.notes)
    with pytest.raises(DataError, match="--contrast"):
        _ = three.study(participant_label=["01"]).contrasts


@pytest.mark.parametrize(
    ("contrast", "values"),
    [
        ("MCI:CN", {"MCI": {"EMCI": 1, "LMCI": 1, "MCI": 1}, "CN": {"Control": 1, "nl": 1}}),
        ("lmci:Control", {"lmci": {"LMCI": 1}, "Control": {"Control": 1, "nl": 1}}),
        ("MCI:EMCI", {"MCI": {"LMCI": 1, "MCI": 1}, "EMCI": {"EMCI": 1}}),
        ("NL:Control", {"NL": {"nl": 1}, "Control": {"Control": 1}}),
        ("Odd one:HC", {"Odd one": {"odd one": 1}, "HC": {"Control": 1, "nl": 1}}),
    ],
)
def test_contrasts_in_the_tables_own_words(dataset, contrast, values):
    labels = ["EMCI", "LMCI", "MCI", "Control", "nl", "odd one"]
    dataset.write("participants.tsv", "id|dx|tau\n" + "".join(f"{n}|{label}|1\n" for n, label in enumerate(labels)))
    assert dataset.cohort(contrast).label_values == values


def test_each_person_has_the_first_visit_with_data_and_its_diagnosis(three):
    three.write(
        "sub-03/sub-03_sessions.tsv", "session_id|diagnosis\nses-M120|AD\nses-M24|AD\nses-M006|MCI\nses-bl|MCI\n"
    )
    three.scan("sub-03_ses-M006", passed=False)
    three.scan("sub-03_ses-M24")
    three.scan("sub-03_ses-M120")
    data = three.study()
    assert data.cohort("AD:CN").session_ids == (None, None, "ses-M24")
    assert "group MCI" in data.lacks("MCI:CN")


def test_missing_modalities_are_kept_unless_complete_cases_are_asked_for(three):
    three.write("phenotype/p.tsv", "id|dx|ptau\n01|AD|1\n02|CN|2\n04|CN|3\n")
    three.write("participants.tsv", "id|tau\n01|1\n02|2\n04|n/a\n05|n/a\n")
    for person in ("01", "02", "05"):
        three.scan(f"sub-{person}")
    cohort = three.cohort()
    assert cohort.modalities["mri"].present.tolist() == [True, True, False]
    assert cohort.decisions[2].reason == "no processed T1w or map; no tau"
    assert three.reasons(complete_cases=True) == {
        "sub-04": "no processed T1w or map; no tau; only complete cases are used",
        "sub-05": "no value in the label column diagnosis; no csf values; only complete cases are used",
    }
    assert three.cohort(maps=True).participant_ids == ("sub-01", "sub-02")


def test_converters_by_dates_and_by_a_stated_column(three):
    three.write("participants.tsv", "id|dx|tau|went\n01|MCI|1|no\n02|MCI|2|yes\n03|MCI|3|n/a\n")
    for person, later in {"01": "15.02.2022|AD", "02": "20.11.2021|MCI", "03": "01.06.2020|MCI"}.items():
        three.write(
            f"sub-{person}/sub-{person}_sessions.tsv", f"session_id|date|dx\nses-a|{later}\nses-b|15.01.2020|MCI\n"
        )
    cohort = three.cohort("MCIc:MCInc")
    assert (cohort.labels.tolist(), cohort.session_ids) == ([1, 0], ("ses-b", "ses-b"))
    assert "before the horizon of 24" in cohort.decisions[2].reason
    assert three.cohort("MCIc:MCInc", conversion_column="went").labels.tolist() == [0, 1]


def test_a_months_column_goes_before_labels(three):
    three.write("participants.tsv", "id|dx|tau\n01|MCI|1\n02|MCI|2\n")
    table = three.write("t.tsv", "id|visit|months|dx\n01|bl|0|MCI\n01|m36|20|AD\n02|bl|0|MCI\n02|m12|30|MCI\n")
    assert three.cohort("MCIc:MCInc", table=[table]).labels.tolist() == [1, 0]


def test_the_stable_diagnosis_rule(dataset):
    dataset.write("participants.tsv", "id|tau\n01|1\n02|2\n03|3\n")
    table = dataset.write("t.tsv", "id|visit|dx\n01|bl|AD\n02|bl|CN\n02|m12|NL\n03|bl|CN\n03|m12|MCI\n")
    assert dataset.reasons(table=[table]) == {}
    assert dataset.reasons(table=[table], stable_diagnosis=True) == {
        "sub-03": "the diagnosis changed to MCI at ses-m12, and it must be stable"
    }


def test_a_failed_scan_is_left_out_with_its_reason_unless_overruled(dataset):
    people(dataset, 3)
    dataset.scan("sub-00")
    dataset.scan("sub-01")
    dataset.scan("sub-02", passed=False, problems=["Half the brain is missing."])
    assert dataset.reasons() == {"sub-02": "the T1w failed quality control (Half the brain is missing)"}
    assert dataset.reasons(keep_failed=["sub-02"]) == dataset.reasons(keep_failed=["all"]) == {}
    with pytest.raises(MissingInputError, match=r"--keep-failed.*sub-2"):
        dataset.study(keep_failed=["2"])


def test_volumes_are_scaled_by_each_persons_own_tiv(dataset):
    people(dataset, 2)
    dataset.scan("sub-00", tiv_ml=1200.0)
    dataset.scan("sub-01", tiv_ml=2000.0)
    mri = dataset.cohort().modalities["mri"]
    assert mri.values[:, 0].tolist() == [1250, 750]
    assert not [name for name in mri.names if any(word in name.lower() for word in ("ventricle", "white", "cerebell"))]
    assert dataset.cohort(tiv_correction=False).modalities["mri"].values[:, 0].tolist() == [1000, 1000]


def test_a_few_stripped_scans_are_not_pooled_with_corrected_ones(dataset):
    people(dataset, 6)
    for n in range(6):
        dataset.scan(f"sub-{n:02}", stripped=n == 5)
    assert list(dataset.reasons()) == ["sub-05"]
    assert "skull-stripped" in dataset.reasons()["sub-05"]


def test_with_many_stripped_scans_nobody_is_corrected_and_the_report_says_so(dataset):
    people(dataset, 4)
    for n in range(4):
        dataset.scan(f"sub-{n:02}", stripped=n > 1, tiv_ml=1000.0 + 100 * n)
    data = dataset.study()
    cohort = data.cohort("AD:CN")
    assert np.all(cohort.modalities["mri"].values == 1000)
    assert "tiv" not in cohort.demographics.names
    assert "Nobody's volumes are corrected" in data.notes[0]


def test_scans_made_with_other_settings_are_not_pooled(dataset):
    people(dataset, 2)
    dataset.scan("sub-00", preprocessing={"denoise": False})
    dataset.scan("sub-01", preprocessing={"denoise": True})
    with pytest.raises(DataError, match=r"denoise differs: False \(sub-00\) and True \(sub-01\)"):
        dataset.cohort()


def test_covariates_must_be_known_and_site_numbers_are_categories(three):
    three.write("phenotype/p.tsv", "id|site\n01|011\n02|22\n")
    assert three.cohort(covariates=["site"]).covariates.names == ("site=11", "site=22")
    assert three.reasons(covariates=["site"]) == {"sub-03": "no value for the covariate site"}


def test_cohort_rows_have_everyone_once_per_analysis(three):
    data = three.study()
    rows = cohort_rows({"multikernel": [data.cohort("AD:CN"), data.cohort("MCI:CN")], "vbm": [data.cohort("AD:CN")]})
    assert [(row["label"], row["included"], row["contrasts"]) for row in rows] == [
        ("AD", True, "AD:CN"),
        ("CN", True, "AD:CN MCI:CN"),
        ("MCI", True, "MCI:CN"),
        ("AD", True, "AD:CN"),
        ("CN", True, "AD:CN"),
        ("MCI", False, None),
    ]
    assert rows[-1]["reason"] == "is MCI, not in the contrast"
