"""A saved model's recipe makes features as the study made them."""

import numpy as np
import pytest

from bidsclf.cli import main
from bidsclf.dataset.models import read_model
from bidsclf.dataset.output_folder import prepare
from bidsclf.learning.multikernel_learner import MULTIKERNEL, MultiKernelLearner
from bidsclf.learning.validation import Fold
from bidsclf.levels.cohort.study import StudyData
from bidsclf.levels.predict.scoring import score_cohort
from bidsclf.settings import Settings


def test_predict_gives_the_margins_of_the_refitted_model(dataset):
    prepare(dataset.bids, dataset.out, Settings().derivative_folders)
    random, rows = np.random.default_rng(0), ""
    for n in range(30):
        tiv, ill = random.uniform(1200, 1800), n % 2
        tau = "n/a" if n % 7 == 3 else random.normal(200 + 60 * ill, 50)
        rows += f"sub-{n:02}|{'AD' if ill else 'CN'}|{random.uniform(60, 85)}|{tau}\n"
        if n % 7 != 5:
            dataset.scan(f"sub-{n:02}", tiv**0.7 * random.normal(10 - 0.3 * ill, 0.2), tiv_ml=tiv)
    dataset.write("participants.tsv", f"participant_id|diagnosis|age|tau\n{rows}")
    options = ["--analysis", "multikernel", "--covariates", "age", "--folds", "2", "--repeats", "1", "--nprocs", "1"]
    assert main([str(dataset.bids), str(dataset.out), "group", *options]) == 0

    model = read_model(dataset.out / "group/main/models/contrast-ADvsCN_model-multikernel")
    assert model.description.recipe.tiv_exponent == pytest.approx(0.7, abs=0.1)
    predicted = score_cohort(model, StudyData(dataset.bids, dataset.out, Settings(), model).cohort("AD:CN"), Settings())

    cohort, everyone = dataset.cohort(covariates=["age"]), np.arange(30)
    values = {name: features.values for name, features in cohort.modalities.items()}
    learner = MultiKernelLearner(values, cohort.covariates.values, volumes=("mri", cohort.tiv_factors))
    [fit] = learner([Fold(0, 0, everyone, cohort.labels == 1, everyone, Settings().random_seed)]).fits
    assert predicted.margins == pytest.approx(fit.margins[MULTIKERNEL], abs=1e-6)
