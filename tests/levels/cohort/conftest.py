import json
import textwrap

import pytest

from bidsclf.dataset.names import AnatNames, Source
from bidsclf.levels.cohort.study import StudyData
from bidsclf.settings import Settings
from bidsclf.templates.bundled import load_cerebra


class Dataset:
    """A dataset of tables and made-up participant-level results."""

    def __init__(self, folder):
        self.folder, self.bids, self.out = folder, folder / "bids", folder / "out"
        self.bids.mkdir()

    def write(self, name, text):
        """`|` stands for a tab."""
        path = self.bids / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n").replace("|", "\t"), encoding="utf-8")
        return path

    def scan(self, stem, volume=1000.0, **quality):
        names = AnatNames(self.out, Source(stem))
        names.folder.mkdir(parents=True)
        (self.bids / names.folder.relative_to(self.out)).mkdir(parents=True)
        names.quality.write_text(json.dumps({"passed": True, "tiv_ml": 1500.0} | quality))
        rows = "".join(f"{region.index}\t{region.name}\t{volume}\n" for region in load_cerebra().regions)
        names.regions("CerebrA").write_text(f"index\tname\tgm_volume_mm3\n{rows}")

    def study(self, **settings):
        return StudyData(self.bids, self.out, Settings(**settings))

    def cohort(self, contrast="AD:CN", maps=False, **settings):
        return self.study(**settings).cohort(contrast, maps)

    def reasons(self, contrast="AD:CN", **settings):
        """Why each person is left out."""
        return {
            one.participant_id: one.reason for one in self.cohort(contrast, **settings).decisions if not one.included
        }


@pytest.fixture
def dataset(tmp_path):
    return Dataset(tmp_path)


@pytest.fixture
def three(dataset):
    dataset.write("participants.tsv", "participant_id|diagnosis|tau\nsub-01|AD|300\nsub-02|CN|100\nsub-03|MCI|200\n")
    return dataset
