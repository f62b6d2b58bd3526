import numpy as np
import pytest

from bidsclf.demo.cli import main
from bidsclf.demo.heads import simulate_head, simulate_pet
from bidsclf.demo.people import Design, invent_people


@pytest.fixture(scope="module")
def healthy():
    return simulate_head(1)


def test_the_planted_share_of_grey_matter_becomes_csf(healthy):
    atrophied = simulate_head(1, 0.2)
    lost = healthy.medial_temporal.data.sum() - atrophied.medial_temporal.data.sum()
    assert lost / healthy.medial_temporal.data.sum() == pytest.approx(0.2, abs=0.005)
    assert (atrophied.csf.data - healthy.csf.data).sum() == pytest.approx(lost, rel=1e-3)
    np.testing.assert_array_equal(atrophied.wm.data, healthy.wm.data)


def test_a_later_visit_shows_the_same_brain_in_another_pose(healthy):
    later = simulate_head(1, visit=12)
    assert later.gm.data.sum() == pytest.approx(healthy.gm.data.sum(), rel=0.003)
    assert np.abs(later.gm.data - healthy.gm.data).max() > 0.9


def test_the_scan_has_t1_contrast(healthy):
    wm, gm, csf = (healthy.t1w.data[tissue.data > 0.95].mean() for tissue in (healthy.wm, healthy.gm, healthy.csf))
    assert wm > 1.2 * gm > 2 * csf


def test_hypometabolism_lowers_uptake_only_locally(healthy):
    normal, reduced = (simulate_pet(healthy, 1, loss).data for loss in (0, 0.3))
    ratio = (reduced / np.maximum(normal, 1))[normal > 0.4 * normal.max()]
    assert ratio.min() < 0.8
    assert np.median(ratio) == pytest.approx(1, abs=0.01)


def test_groups_differ_but_overlap():
    people = invent_people(Design(control=200, dementia=200), 0)
    controls, patients = (np.array([p.atrophy for p in people if p.diagnoses[0] == group]) for group in ("CN", "AD"))
    assert 0.9 < (patients[:, None] > controls).mean() < 0.995


def test_the_demo_leaves_a_users_dataset_alone(tmp_path, capsys):
    (tmp_path / "bids").mkdir()
    (tmp_path / "bids" / "participants.tsv").write_text("mine")
    assert main([str(tmp_path)]) == 73
    assert "other data" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "bids").iterdir()] == ["participants.tsv"]
