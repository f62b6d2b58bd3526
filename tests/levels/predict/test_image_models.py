"""Saved models of images, on the simulated study."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from bidsclf.cli import main


@pytest.fixture(scope="module")
def models(copy_study, tmp_path_factory):
    trained = copy_study(tmp_path_factory.mktemp("trained"))
    options = ["--contrast", "AD:CN", "--analysis", "multikernel", "rfe", "--folds", 2, "--repeats", 1, "--nprocs", 1]
    assert trained.run("group", *options) == 0
    return lambda name: trained.out / "group/main/models" / f"contrast-ADvsCN_model-{name}"


def predictions(out):
    return pd.read_csv(out / "predict/main/predictions.tsv", sep="\t").set_index("participant_id")


@pytest.mark.parametrize("name", ["multikernel", "wholegmRfe"])
def test_a_model_parts_its_own_groups_and_scores_the_others(models, study_copy, name):
    assert study_copy.run("predict", "--model", models(name), "--contrast", "MCIc:MCInc") == 0
    rows = predictions(study_copy.out)
    medians = rows.groupby("label")["margin"].median()
    assert medians["AD"] > 0.5 and medians["CN"] < -0.5
    scores = pd.read_csv(study_copy.out / "predict/main/scores.tsv", sep="\t").iloc[0]
    assert scores[["contrast", "trained_on", "n_positive", "n_negative"]].tolist() == ["MCIc:MCInc", "AD:CN", 3, 3]
    assert "hippocampus" in (study_copy.out / "predict/main/sub-01.html").read_text()


def test_an_unprocessed_person_is_processed_first(models, study_copy, tmp_path):
    options = ["--model", str(models("prior")), "--participant-label", "01"]
    assert study_copy.run("predict", *options) == 0
    assert main([str(study_copy.bids), str(tmp_path / "fresh"), "predict", *options]) == 0
    assert np.allclose(predictions(tmp_path / "fresh")["margin"], predictions(study_copy.out)["margin"])
    assert not list((tmp_path / "fresh").rglob("*_pet.nii.gz"))


def test_people_without_scans_are_scored_by_their_csf(models, tmp_path):
    (tmp_path / "bids").mkdir()
    (tmp_path / "bids/participants.tsv").write_text(
        "participant_id\tabeta42\ttau\tptau\n1\t500\t450\t45\n2\t1500\t150\t14\n"
    )
    assert main([str(tmp_path / "bids"), str(tmp_path / "out"), "predict", "--model", str(models("multikernel"))]) == 0
    assert predictions(tmp_path / "out")["margin"].is_monotonic_decreasing


def test_features_made_in_another_way_are_refused_and_left_alone(models, study_copy, capsys):
    model = models("multikernel")
    assert study_copy.run("predict", "--model", model, "--pet-reference", "brain") == 64
    [quality] = study_copy.out.glob("sub-01/ses-M000/anat/*quality_stats.json")
    record = json.loads(quality.read_text())
    record["preprocessing"]["denoise"] = not record["preprocessing"]["denoise"]
    quality.write_text(json.dumps(record))
    assert study_copy.run("predict", "--model", model) == 65
    assert "sub-01 were made in another way" in " ".join(capsys.readouterr().err.split())
    assert json.loads(quality.read_text()) == record


def test_a_model_of_cat12_maps_carries_its_atlas_and_wants_cat12(study, tmp_path):
    for path in study.out.glob("sub-*/ses-M000/anat/*modulated_probseg.nii.gz"):
        (tmp_path / "cat").mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / "cat" / f"mwp1{path.name.partition('_space')[0]}_T1w.nii.gz")
    folders, maps = [str(study.bids), str(tmp_path / "out")], ["--derivatives", str(tmp_path / "cat")]
    options = [
        "--contrast",
        "AD:CN",
        "--analysis",
        "multikernel",
        "--modality",
        "mri",
        "--folds",
        "2",
        "--repeats",
        "1",
    ]
    assert main([*folders, "group", *options, *maps, "--nprocs", "1"]) == 0
    model = ["--model", str(tmp_path / "out/group/main/models/contrast-ADvsCN_model-multikernel")]
    assert main([str(study.bids), str(tmp_path / "new"), "predict", *model]) == 64
    assert main([str(study.bids), str(tmp_path / "new"), "predict", *model, *maps]) == 0
    means = predictions(tmp_path / "new").groupby("label")["margin"].mean()
    assert means["AD"] > 0 > means["CN"]
    assert not list((tmp_path / "new").glob("cache/atlases/*"))
