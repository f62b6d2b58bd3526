"""The `retico2015` preset on processed simulated scans, with its study template."""

import nibabel as nib
import numpy as np
import pandas as pd


def test_the_template_is_of_the_training_people_and_travels_with_the_model(study_copy):
    quick = ["--folds", 3, "--repeats", 1, "--vbm-fwhm", 3, "--vbm-permutations", 100, "--rfe-step", 0.7]
    options = ["--config", "retico2015", *quick, "--analysis", "vbm", "rfe", "conversion"]
    assert study_copy.run("group", *options) == 0
    results = study_copy.out / "group" / "main"
    report = (results / "report.html").read_text()
    assert "The study template is on" in report and "from the 12 people of AD:CN and nobody else" in report

    (cache,) = (study_copy.out / "cache").glob("study-templates-*/[!.]*")
    files = {path: path.stat().st_mtime_ns for path in cache.iterdir()}
    assert len(files) == 1 + 12 + 6
    assert study_copy.run("group", *options[:-2], "--name", "again", "--exclude-participant", mci_person(results)) == 0
    assert files == {path: path.stat().st_mtime_ns for path in cache.iterdir()}
    assert len(list(cache.parent.glob("[!.]*"))) == 1

    model = results / "models" / "contrast-ADvsCN_model-wholegm"
    template = nib.load(results / "contrast-ADvsCN" / "contrast-ADvsCN_desc-study_template.nii.gz").get_fdata()
    with np.load(next(model.glob("*.npz"))) as arrays:
        (stored,) = (arrays[name] for name in arrays if name.endswith("template"))
    np.testing.assert_array_equal(stored, template)
    assert study_copy.run("predict", "--model", model, "--participant-label", mci_person(results)) == 0
    predicted = pd.read_csv(study_copy.out / "predict" / "main" / "predictions.tsv", sep="\t")
    assert abs(predicted["margin"][0] - mci_margins(results)["wholegm"][0]) < 0.3


def mci_margins(results):
    return pd.read_csv(next(results.glob("*/*conversion_margins.tsv")), sep="\t")


def mci_person(results):
    return mci_margins(results)["participant_id"][0]
