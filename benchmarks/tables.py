"""Time the reading of a simulated ADNI-like study's tables: for one person, as a cluster job does, and for a cohort."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from bidsclf.dataset.clinical import clinical_rows, table_problems
from bidsclf.dataset.study_tables import StudyTables
from bidsclf.dataset.timeline import visits_of
from bidsclf.dataset.visit_records import VisitRecords
from bidsclf.levels.cohort.study import StudyData
from bidsclf.settings import Settings

MONTHS = (0, 12, 24)
OTHER_COLUMNS = 110


def simulate(folder: Path, people: int) -> Settings:
    """A sessions file for each person, a table like ADNIMERGE, and a panel of assays."""
    rng, others = np.random.default_rng(0), [f"x{n}" for n in range(OTHER_COLUMNS)]
    merged = [",".join(["PTID", "VISCODE", "DX", "AGE", "PTGENDER", "ABETA", "TAU", "PTAU", *others])]
    panel = ["\t".join(["participant_id", *(f"panel_{name}" for name in others)])]
    for number in range(people):
        ptid, diagnosis = f"{number // 1000:03}_S_{number % 1000:04}", ("CN", "MCI", "AD")[number % 3]
        person = f"sub-ADNI{ptid.replace('_', '')}"
        (folder / person).mkdir()
        visits = "".join(f"ses-M{months:03}\t{diagnosis}\t27\n" for months in MONTHS)
        (folder / person / f"{person}_sessions.tsv").write_text(f"session_id\tdiagnosis\tMMSE\n{visits}")
        values = [f"{value:.2f}" for value in rng.uniform(10, 900, 3 + OTHER_COLUMNS)]
        merged += [",".join([ptid, f"m{months:02}", diagnosis, "72.5", "Male", *values]) for months in MONTHS]
        panel.append("\t".join([person, *values[3:]]))
    (folder / "phenotype").mkdir()
    (folder / "phenotype/panel.tsv").write_text("\n".join(panel))
    (folder / "ADNIMERGE.csv").write_text("\n".join(merged))
    return Settings(table=(folder / "ADNIMERGE.csv",))


def one_person(folder: Path, settings: Settings) -> None:
    person = "sub-ADNI000S0001"
    records = VisitRecords(StudyTables(folder, settings, only=[person]), settings)
    problems = table_problems(records)
    assert all(clinical_rows(records, visit, problems) for visit in visits_of(records, person, [])) and not problems


def cohorts(folder: Path, settings: Settings) -> None:
    data = StudyData(folder, folder / "out", settings)
    assert all(len(data.cohort(contrast)) for contrast in data.contrasts)


def cohorts_with_panel(folder: Path, settings: Settings) -> None:
    cohorts(folder, settings.model_copy(update={"modality": ("csf", "panel=panel_*")}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[500, 5000])
    print(f"{'job':<20}{'people':>8}{'CPU s':>8}")
    for people in parser.parse_args().people:
        with tempfile.TemporaryDirectory() as folder:
            settings = simulate(Path(folder), people)
            for job in (one_person, cohorts, cohorts_with_panel):
                start = time.process_time()
                job(Path(folder), settings)
                print(f"{job.__name__:<20}{people:>8}{time.process_time() - start:>8.2f}", flush=True)


if __name__ == "__main__":
    main()
