"""The simulated cohort as a raw BIDS dataset."""

from functools import partial
from pathlib import Path

from bidsclf import __version__
from bidsclf.dataset.atomic import atomic_directory, write_json, write_text, write_tsv
from bidsclf.dataset.images import write_compact_image
from bidsclf.dataset.inputs import read_json_object
from bidsclf.demo.heads import simulate_head, simulate_pet
from bidsclf.demo.people import Design, Person, invent_people, session_id
from bidsclf.errors import OutputError
from bidsclf.runtime.parallel import Workers

NOTICE = "These data are simulated. No real person was scanned, and no score on them says how bidsclf does on patients."

_MAKER = "bidsclf-demo"
_WORKER_MB = 1000
_ATROPHY_A_MONTH = 0.003
_PET_SIDECAR = {
    "Manufacturer": "Simulated",
    "ManufacturersModelName": "Simulated",
    "Units": "Bq/mL",
    "TracerName": "FDG",
    "TracerRadionuclide": "F18",
    "InjectedRadioactivity": 185,
    "InjectedRadioactivityUnits": "MBq",
    **dict.fromkeys(
        ("InjectedMass", "InjectedMassUnits", "SpecificRadioactivity", "SpecificRadioactivityUnits"), "n/a"
    ),
    "ModeOfAdministration": "bolus",
    "TimeZero": "10:00:00",
    "InjectionStart": 0,
    "ScanStart": 1800,
    "FrameTimesStart": [1800],
    "FrameDuration": [1800],
    "AcquisitionMode": "list mode",
    "ImageDecayCorrected": True,
    "ImageDecayCorrectionTime": 0,
    "AttenuationCorrection": "Simulated without attenuation",
    "ReconMethodName": "Simulated",
    "ReconMethodParameterLabels": ["none"],
    "ReconFilterType": "none",
}


def simulate_cohort(bids_dir: Path, design: Design, seed: int, workers: Workers) -> None:
    """Write the dataset, unless it is there already. A folder that holds anything else is refused."""
    description = {
        "Name": "Simulated dementia study",
        "BIDSVersion": "1.11.1",
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": _MAKER, "Version": __version__, "Description": f"Simulated: {design}, seed {seed}"}],
    }
    if bids_dir.exists() and any(bids_dir.iterdir()):
        earlier = bids_dir / "dataset_description.json"
        if not earlier.exists() or read_json_object(earlier) != description:
            raise OutputError(f"{bids_dir} holds other data, which the demo will not replace. Give it a new folder.")
        return
    people = invent_people(design, seed)
    with atomic_directory(bids_dir) as root:
        workers.map(partial(_write_scans, root), people, "Simulating people", item_mb=_WORKER_MB, threads=True)
        _write_tables(root, people)
        write_text(root / "README", f"{NOTICE}\nThe true values of what was planted are in sourcedata/truth.tsv.\n")
        write_json(root / "trc-FDG_pet.json", _PET_SIDECAR)
        write_json(root / "dataset_description.json", description)


def _write_scans(root: Path, person: Person) -> None:
    for months in person.scan_months:
        atrophy = person.atrophy + _ATROPHY_A_MONTH * months
        head = simulate_head(person.seed, atrophy, thinning=person.thinning, size=person.size, visit=months)
        folder, stem = (
            root / person.participant_id / session_id(months),
            f"{person.participant_id}_{session_id(months)}",
        )
        write_compact_image(folder / "anat" / f"{stem}_T1w.nii.gz", head.t1w)
        if months == 0 and person.hypometabolism is not None:
            pet = simulate_pet(head, person.seed, person.hypometabolism)
            write_compact_image(folder / "pet" / f"{stem}_trc-FDG_pet.nii.gz", pet)


def _write_tables(root: Path, people: list[Person]) -> None:
    def columns(*names: str) -> list[dict[str, object]]:
        return [{name: getattr(person, name) for name in ("participant_id", *names)} for person in people]

    write_tsv(root / "participants.tsv", columns("sex", "site"))
    write_tsv(root / "sourcedata" / "truth.tsv", columns("severity", "atrophy", "thinning", "hypometabolism"), digits=3)
    baseline = {"session_id": session_id(0)}
    csf = [{"participant_id": person.participant_id} | baseline | person.csf for person in people if person.csf]
    write_tsv(root / "phenotype" / "csf.tsv", csf)
    for person in people:
        write_tsv(root / person.participant_id / f"{person.participant_id}_sessions.tsv", person.visits())
