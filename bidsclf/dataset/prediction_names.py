"""The names of the predict level's files that a study does not have."""

from pathlib import Path

from bidsclf.dataset.study_names import file_label


def prediction_folder(output_dir: Path, name: str) -> Path:
    return output_dir / "predict" / name


def person_page(participant_id: str) -> str:
    """An id from a table may hold any character, and must not lead out of the folder."""
    return f"sub-{file_label(participant_id.removeprefix('sub-'))}.html"
