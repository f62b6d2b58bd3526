"""Making the new people's image features as the model's were made."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bidsclf.dataset.atlases import store_atlas
from bidsclf.dataset.models import ON_MAPS, ON_TEMPLATE, SavedModel
from bidsclf.dataset.t1w_scans import OWN_SEGMENTATION
from bidsclf.dataset.tracers import tracer_name
from bidsclf.errors import DataError, UsageError
from bidsclf.levels.cohort.scans import MRI, PET, find_scans, is_selected, refuse_other_making
from bidsclf.settings import Settings
from bidsclf.settings.scans import ScanSettings

# A model is someone else's file, so it may set these and never, say, a path or a scheduler.
_PREPROCESSING_KEYS = {"denoise", "tracer", "pet_reference", "pet_window"}


def settings_for(model: SavedModel, settings: Settings) -> Settings:
    """The user's settings with the model's preprocessing, and with its label column and horizon unless they differ."""
    recipe = model.description.recipe
    saved = {key: value for made in recipe.preprocessing.values() for key, value in made.items()}
    try:
        needed = ScanSettings(**{key: saved[key] for key in _PREPROCESSING_KEYS & saved.keys()})
    except ValidationError as fault:
        raise DataError(f"{settings.model}: its preprocessing settings cannot be used: {fault}") from None
    adopted: dict[str, Any] = {key: getattr(needed, key) for key in needed.model_fields_set}
    for key in sorted(adopted.keys() & settings.model_fields_set):
        if _plain(key, getattr(settings, key)) != _plain(key, adopted[key]):
            raise UsageError(
                f"--{key.replace('_', '-')} is {getattr(settings, key)}, but the model's features were made with "
                f"{adopted[key]}, and it refuses features made in another way. Leave the option out."
            )
    defaults = {"label_column": recipe.label_column, "horizon": recipe.horizon}
    adopted |= {key: value for key, value in defaults.items() if key not in settings.model_fields_set}
    return settings.model_copy(update=adopted)


def _plain(key: str, value: Any) -> Any:
    return tracer_name(value) if key == "tracer" else value


def process_scans(bids_dir: Path, output_dir: Path, settings: Settings, model: SavedModel) -> int:
    """Run the participant level, which skips finished scans, if the model needs it. Gives its exit code."""
    preprocessing = model.description.recipe.preprocessing
    ours = [name for name in preprocessing if name == PET or ON_MAPS not in model.atlases]
    if ON_MAPS in model.atlases and MRI in preprocessing and not settings.derivatives:
        tool = preprocessing[MRI].get("tool")
        raise UsageError(f"The model's maps come from {tool}. Give that tool's output with --derivatives.")
    if not ours:
        return 0
    # Results made with other settings are refused here, before the participant level would replace them.
    existing = [scans for visit, scans in find_scans(output_dir, settings).items() if is_selected(visit, settings)]
    for modality in ours:
        refuse_other_making(existing, modality, preprocessing[modality])
    segmentation = preprocessing.get(MRI, {}).get("segmentation", OWN_SEGMENTATION)
    if segmentation != OWN_SEGMENTATION and not settings.derivatives:
        if not existing:
            raise UsageError(f"The model's features come from {segmentation}'s output. Give it with --derivatives.")
        return 0

    from bidsclf.levels import participant

    if atlas := model.atlases.get(ON_TEMPLATE):
        store_atlas(atlas, output_dir)
        settings = settings.model_copy(update={"atlas": (atlas.name,)})
    return participant.run(bids_dir, output_dir, settings, pet=PET in ours)
