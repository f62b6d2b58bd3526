"""The group level on table columns, through the command line."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bidsclf.cli import main
from bidsclf.learning.scores import METRICS
from bidsclf.settings.files import load_settings

OPTIONS = ["--modality", "csf", "panel=panel_*", "apoe=genotype", "--folds", "4", "--repeats", "2"]
MODELS = ["multikernel", "single-csf", "single-panel", "single-apoe", "concatenation", "vote", "covariates"]


@pytest.fixture(scope="module")
def people():
    """Simulated. People with AD are older, mostly at one site, and far more often have the panel."""
    generator, ill = np.random.default_rng(0), np.arange(90) < 40
    table = pd.DataFrame(generator.normal(size=(90, 8)) + 0.4 * ill[:, None]).add_prefix("panel_")
    table[generator.random(90) > np.where(ill, 0.9, 0.4)] = np.nan
    return table.assign(
        participant_id=[f"sub-{row:02}" for row in range(90)],
        diagnosis=np.where(ill, "AD", np.where(np.arange(90) < 87, "CN", "MCI")),
        age=generator.normal(60 + 15 * ill, 5),
        site=np.where(generator.random(90) < np.where(ill, 0.8, 0.3), "north", generator.choice(["south", "west"], 90)),
        tesla=3,
        genotype=generator.choice(["e3/e3", "e3/e4", "e4/e4"], 90),
        abeta42=generator.normal(900 - 150 * ill, 150),
        tau=generator.normal(250 + 70 * ill, 60),
    )


def run(folder, table, *options):
    (folder / "bids").mkdir(exist_ok=True)
    table.to_csv(folder / "bids" / "participants.tsv", sep="\t", index=False, na_rep="n/a")
    return main([str(folder / "bids"), str(folder / "out"), "group", *options])


@pytest.fixture(scope="module")
def result(people, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    assert run(folder, people, *OPTIONS, "--site-column", "site", "--permutations", "19", "--nprocs", "1") == 0
    return folder / "out" / "group" / "main"


def test_every_model_has_every_score_and_they_follow_from_the_predictions(result):
    scores, predictions = pd.read_table(result / "scores.tsv"), pd.read_table(result / "predictions.tsv")
    assert list(zip(scores.model, scores.metric, strict=True)) == [(m, metric) for m in MODELS for metric in METRICS]
    assert set(scores.contrast) == set(scores.trained_on) == {"AD:CN"}
    assert ((scores.ci_low <= scores.value) & (scores.value <= scores.ci_high)).all()
    own = predictions[predictions.model == "multikernel"]
    aucs = [roc_auc_score(fold.label == "AD", fold.margin) for _, fold in own.groupby(["repeat", "fold"])]
    assert scores.value[0] == pytest.approx(np.mean(aucs))
    assert (scores.n_positive[0], scores.n_negative[0], len(own)) == (40, 47, 2 * 87)
    assert predictions.groupby(["repeat", "participant_id"]).fold.nunique().max() == 1


def test_the_cohort_lists_everyone(result):
    cohort = pd.read_table(result / "cohort.tsv")
    assert (len(cohort), cohort.included.sum()) == (90, 87)
    assert cohort.reason[~cohort.included].notna().all()


def test_the_report_opens_with_the_answer_and_the_worries(result):
    opening = (result / "report.html").read_text().partition("<main>")[2].partition("</section>")[0]
    for words in (
        "Among 40 AD and 47 CN",
        "The groups differ in age",
        "The groups differ in site",
        "the covariates do as well",
        "Whether panel is missing follows the diagnosis",
        "19 shuffles gave p = 0.050",
        "MCI:CN has 3 MCI and 47 CN",
    ):
        assert words in opening


def test_each_figure_is_saved_with_its_numbers(result):
    folder = result / "contrast-ADvsCN"
    figures = list(folder.glob("*.png"))
    assert len(figures) >= 8
    assert all(figure.with_suffix(kind).exists() for figure in figures for kind in (".pdf", ".tsv"))
    assert len(pd.read_table(folder / "contrast-ADvsCN_desc-weights_triangle.tsv")) == 66
    sites = pd.read_table(folder / "contrast-ADvsCN_desc-multikernel_sites.tsv")
    assert set(sites.site) == {"all, pooled", "north", "south", "west"}


def test_row_order_and_nprocs_change_nothing(result, people, tmp_path):
    shuffled = people.sample(frac=1, random_state=0)
    assert run(tmp_path, shuffled, "--config", str(result / "settings.toml"), "--nprocs", "2") == 0
    for table in result.rglob("*.tsv"):
        assert (tmp_path / "out/group/main" / table.relative_to(result)).read_bytes() == table.read_bytes(), table


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--folds", "45", "--contrast", "AD:CN"], 65, "40 AD and 47 CN, too few for 45 folds"),
        (["--contrast", "FTD:CN"], 65, "AD (40)"),
        (["--contrast", "AD"], 64, "POSITIVE:NEGATIVE"),
        (["--modality", "scanner=tesla", "--repeats", "1"], 65, "Nothing could be learned from scanner"),
        (["--analysis", "vbm"], 65, "no grey-matter maps"),
        (["--site-column", "diagnosis", "--repeats", "1"], 65, "No site of column"),
    ],
)
def test_a_study_that_cannot_run_says_why_and_writes_nothing(people, tmp_path, capsys, options, code, words):
    assert run(tmp_path, people, *options) == code
    assert words in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "out/group/main").exists()


def test_the_methods_claim_only_the_checks_that_were_run(result, people, tmp_path):
    claims = ("was also left out in turn", "shuffles of the labels within sites")
    assert all(claim in (result / "report.html").read_text() for claim in claims)
    table = people.assign(diagnosis=[*people.diagnosis[:80], *["MCIc", "MCInc"] * 5])
    options = ["--analysis", "conversion", "--site-column", "site", "--permutations", "19", "--repeats", "1"]
    assert run(tmp_path, table, *options) == 0
    assert not any(claim in (tmp_path / "out/group/main/report.html").read_text() for claim in claims)


def test_the_preset_is_the_papers_protocol():
    preset = load_settings("zhang2011")
    assert (preset.folds, preset.repeats, preset.inner_folds, preset.weight_step, preset.horizon) == (
        10,
        10,
        10,
        0.1,
        18,
    )
    assert preset.complete_cases
    assert not (preset.scale_kernels or preset.balance_classes)


def test_real_csf_data_reach_the_expected_auc(test_data, tmp_path):
    options = ["--contrast", "Impaired:Control", "--modality", "csf", "panel=panel_*", "apoe=apoe4", "--repeats", "3"]
    assert main([str(test_data / "csf"), str(tmp_path), "group", *options]) == 0
    aucs = pd.read_table(tmp_path / "group/main/scores.tsv").query("metric == 'auc'").set_index("model").value
    assert aucs["multikernel"] >= 0.895
    assert aucs["multikernel"] > aucs.filter(like="single").max() + 0.03
