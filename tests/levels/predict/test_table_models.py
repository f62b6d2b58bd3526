"""Training and prediction through the command line, on simulated tables."""

import hashlib
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from bidsclf.cli import main
from bidsclf.dataset.models import read_model


def simulate(seed, people):
    rng = np.random.default_rng(seed)
    ill = np.arange(people) % 2
    return pd.DataFrame(
        {
            "participant_id": [f"sub-S{seed}x{n:03}" for n in range(people)],
            "diagnosis": np.where(ill, "AD", "CN"),
            "age": rng.uniform(60, 85, people),
            "site": rng.choice(["north", "south"], people),
            "abeta42": rng.normal(1100 - 400 * ill, 200),
            "tau": rng.normal(220 + 120 * ill, 70),
            "apoe": np.where(rng.random(people) < 0.2 + 0.4 * ill, "E3/E4", "E3/E3"),
            "rare": np.where(np.arange(people) == 1, 4321.0987, np.nan),
        }
    )


def as_dataset(folder, table):
    (folder / "bids").mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / "bids" / "participants.tsv", sep="\t", index=False, na_rep="n/a")
    return [str(folder / "bids"), str(folder / "out")]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    options = ["--modality", "csf", "genes=apoe,rare", "--covariates", "site", "--folds", "4", "--repeats", "2"]
    assert main([*as_dataset(folder, simulate(0, 80)), "group", *options, "--nprocs", "1"]) == 0
    return folder / "out/group/main/models/contrast-ADvsCN_model-multikernel"


@pytest.fixture
def predict(model, tmp_path):
    def run(table, *options):
        assert main([*as_dataset(tmp_path, table), "predict", "--model", str(model), *options]) == 0
        return pd.read_csv(tmp_path / "out/predict/main/predictions.tsv", sep="\t").set_index("participant_id")

    return run


def unlabelled(people):
    return simulate(1, people).drop(columns="diagnosis")


def test_a_labelled_cohort_gets_external_scores(predict, tmp_path):
    rows = predict(simulate(1, 60))
    folder, ill = tmp_path / "out/predict/main", rows["label"] == "AD"
    scores = pd.read_csv(folder / "scores.tsv", sep="\t").set_index("metric")["value"]
    assert scores["auc"] == pytest.approx(
        np.mean(rows["margin"][ill].to_numpy()[:, None] > rows["margin"][~ill].to_numpy())
    )
    assert scores["accuracy"] == pytest.approx(np.mean(rows["predicted"] == rows["label"]))
    assert scores["auc"] > 0.9 and scores["brier"] < 0.13
    assert rows["flags"].isna().all()
    assert (folder / "calibration.pdf").exists() and (folder / "sub-S1x000.html").exists()


def test_a_margin_depends_on_nobody_else_and_on_no_label_or_spelling(predict):
    together = predict(unlabelled(12))["margin"]
    alone = simulate(1, 12).iloc[[7]].rename(columns={"abeta42": "ABETA"}).assign(diagnosis="MCI").iloc[:, ::-1]
    assert predict(alone)["margin"].iloc[0] == together.iloc[7]


def test_the_models_contrast_turned_round_is_refused(model, tmp_path, capsys):
    arguments = [*as_dataset(tmp_path, simulate(1, 12)), "predict", "--model", str(model)]
    assert main([*arguments, "--contrast", "Control:AD"]) == 64
    assert "turned round" in " ".join(capsys.readouterr().err.split())


def test_the_prevalence_moves_the_odds(predict):
    even, rare = (predict(unlabelled(4), "--prevalence", share)["probability"] for share in ("0.5", "0.1"))
    assert (rare / (1 - rare)).to_numpy() == pytest.approx((even / (1 - even) / 9).to_numpy(), rel=1e-4)


def test_people_with_some_modalities_are_scored_and_those_with_none_are_listed(predict, tmp_path):
    table = unlabelled(3)
    table.loc[[0, 2], ["apoe", "rare"]] = np.nan
    table.loc[2, ["abeta42", "tau"]] = np.nan
    assert predict(table)["missing"].tolist() == ["no genes values", np.nan]
    assert "no csf values" in (tmp_path / "out/predict/main/cohort.tsv").read_text()


def test_odd_people_and_columns_are_flagged(predict, tmp_path):
    table = unlabelled(30)
    table.loc[0, "tau"], table.loc[1, "site"], table.loc[2, "age"] = 3000, "east", 25
    flags = predict(table)["flags"].dropna().tolist()
    assert [flag.split()[0] for flag in flags] == ["unlike", "site", "age"]
    assert "another assay" not in (tmp_path / "out/predict/main/report.html").read_text()
    rescaled = predict(unlabelled(30).assign(abeta42=lambda table: table["abeta42"] / 6))
    assert rescaled["flags"].str.contains("abeta42").all()
    assert "abeta42 (here" in (tmp_path / "out/predict/main/report.html").read_text()


def test_markup_in_an_id_stays_text_inside_the_folder(predict, tmp_path):
    predict(unlabelled(1).assign(participant_id="../<script>alert(1)</script>"))
    pages = list(tmp_path.rglob("*.html"))
    assert {page.parent for page in pages} == {tmp_path / "out/predict/main"}
    assert not any("<script>alert" in page.read_text() for page in pages)


def test_scoring_the_training_people_is_called_optimistic(model):
    folder = model.parents[4]
    options = ["--model", str(model), "--participant-label", "S0x001"]
    assert main([str(folder / "bids"), str(folder / "out"), "predict", *options]) == 0
    assert "trained on 1 of the 1 scored here" in (folder / "out/predict/main/report.html").read_text()


def test_a_model_holds_no_id_and_no_measurement(model):
    saved, text = read_model(model), (model / "model.json").read_text()
    numbers = np.concatenate([array.ravel() for array in (*saved.arrays.values(), *saved.norms.values())])
    measured = simulate(0, 80)[["age", "abeta42", "tau", "rare"]].to_numpy().ravel()
    assert not np.isclose(numbers[:, None], measured, rtol=1e-7, atol=0).any()
    assert "S0x" not in text and str(model.parents[4]) not in text


def edit_description(folder, **changes):
    (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_text()) | changes))


def replace_arrays(folder, **arrays):
    np.savez(folder / "arrays.npz", **arrays)
    edit_description(folder, arrays_sha256=hashlib.sha256((folder / "arrays.npz").read_bytes()).hexdigest())


@pytest.mark.parametrize(
    ("damage", "code", "message"),
    [
        (lambda folder: edit_description(folder, format_version=2), 65, "newer"),
        (lambda folder: edit_description(folder, calibration="steep"), 65, "damaged"),
        (lambda folder: edit_description(folder, features={}), 65, "not those"),
        (lambda folder: (folder / "arrays.npz").write_bytes(b"cut short"), 65, "damaged"),
        (lambda folder: replace_arrays(folder, weights=np.array([{}])), 65, "damaged"),
        (lambda folder: replace_arrays(folder, weights=np.zeros(3)), 65, "damaged"),
        (lambda folder: (folder / "model.json").unlink(), 66, "not a saved model"),
    ],
)
def test_a_model_that_cannot_be_trusted_is_refused(model, tmp_path, capsys, damage, code, message):
    damage(copy := shutil.copytree(model, tmp_path / "model"))
    assert main([*as_dataset(tmp_path, unlabelled(2)), "predict", "--model", str(copy)]) == code
    assert message in " ".join(capsys.readouterr().err.split())


def test_scoring_imports_nothing_slow(model, tmp_path):
    arguments = [*as_dataset(tmp_path, unlabelled(1)), "predict", "--model", str(model)]
    script = f"import sys; from bidsclf.cli import main; assert main({arguments}) == 0; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "numba", "nilearn", "matplotlib", "pandas", "bids"} & set(modules)
