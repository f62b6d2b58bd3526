import nibabel as nib
import numpy as np
import pytest
import requests

from bidsclf.dataset.atlases import load_atlas, study_atlas
from bidsclf.dataset.images import write_image
from bidsclf.errors import DataError, MissingInputError, UsageError
from bidsclf.imaging.resample import resample
from bidsclf.imaging.volume import Volume
from bidsclf.templates.bundled import load_cerebra, load_template

CEREBRA = load_cerebra()
# New codes, one of them too large for a byte, for the hippocampi, a ventricle and half of the cerebellum.
CODES = {48: 1, 99: 2, 41: 3, 46: 1000}
TABLE = "index\tname\n0\tnothing\n1\tRight one\n2\tLeft one\n3\tHole\n1000\tBehind\n7\tabsent\n"


@pytest.fixture(scope="module")
def labels():
    recoded = np.zeros(256, np.uint16)
    recoded[list(CODES)] = list(CODES.values())
    return CEREBRA.labels.like(recoded[CEREBRA.labels.data])


@pytest.fixture
def atlas_file(tmp_path, labels):
    write_image(tmp_path / "atlas-Mine_dseg.nii.gz", labels)
    (tmp_path / "atlas-Mine_dseg.tsv").write_text(TABLE)
    return tmp_path / "atlas-Mine_dseg.nii.gz"


@pytest.fixture(autouse=True)
def templateflow(tmp_path, monkeypatch):
    """A folder that lists an atlas without holding it, and a network that is down."""

    def no_network(*arguments, **options):
        raise requests.ConnectionError

    folder = tmp_path / "templateflow" / "tpl-Other"
    folder.mkdir(parents=True)
    for name in ("res-02_T1w.nii.gz", "res-02_atlas-Toy_dseg.nii.gz", "atlas-Toy_dseg.tsv"):
        (folder / f"tpl-Other_{name}").touch()
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(folder.parent))
    monkeypatch.delenv("TEMPLATEFLOW_USE_DATALAD", raising=False)
    monkeypatch.setattr(requests.Session, "send", no_network)
    return folder


def test_an_added_atlas_redoes_nothing_and_agrees_with_cerebra(site, atlas_file):
    site.add_t1w("sub-1")
    site.add_pet("sub-1_trc-FDG")
    site.run()
    assert (site.run("--atlas", atlas_file), site.segmented, site.registered_pets) == (0, [], [])
    mine, visit = study_atlas(["Mine"], site.out), site.visit()
    assert [(region.index, region.is_grey, region.is_cerebral) for region in mine.regions] == [
        (1, True, True),
        (2, True, True),
        (3, False, True),
        (1000, True, False),
    ]
    same = [[region.index for region in CEREBRA.regions].index(code) for code in CODES]
    for scan in (visit.t1w, visit.pet):
        np.testing.assert_allclose(scan.regional(mine), scan.regional(CEREBRA)[same], rtol=0.01)

    atlas_file.with_name("atlas-Mine_dseg.tsv").write_text(TABLE.replace("Hole", "Gap"))
    with pytest.raises(DataError, match="another atlas of the same name"):
        visit.t1w.regional(load_atlas(str(atlas_file), site.out))
    assert (site.run("--atlas", atlas_file), site.segmented) == (0, [])
    assert "Gap" in visit.t1w.names.regions("Mine").read_text()


def test_a_table_as_a_spreadsheet_saves_it(tmp_path, labels):
    write_image(tmp_path / "my regions.nii.gz", labels)
    (tmp_path / "my regions.csv").write_bytes(b"\xef\xbb\xbfLabel;ID\r\nb;2\r\na;1\r\n\r\nc;3\r\nc;1000\r\n")
    atlas = load_atlas(str(tmp_path / "my regions.nii.gz"), tmp_path / "out")
    assert (atlas.name, [region.name for region in atlas.regions]) == ("myregions", ["a", "b", "c 3", "c 1000"])


@pytest.mark.parametrize(
    ("table", "error", "cause"),
    [
        (None, MissingInputError, "needs its table"),
        ("index\tname\n0\ta\n1\tb\n2\tc\n", DataError, "does not name: 3, 1000"),
        (TABLE + "1\tagain\n", DataError, "row 8"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, atlas_file, table, error, cause):
    path = atlas_file.with_name("atlas-Mine_dseg.tsv")
    path.write_text(table) if table else path.unlink()
    with pytest.raises(error, match=cause):
        load_atlas(str(atlas_file), tmp_path / "out")


def test_an_atlas_that_misses_the_brain_is_refused(tmp_path, atlas_file, labels):
    write_image(atlas_file, Volume(labels.data, np.eye(4)))
    with pytest.raises(DataError, match="outside the brain"):
        load_atlas(str(atlas_file), tmp_path / "out")


def test_a_templateflow_atlas_is_carried_over_from_its_own_template(tmp_path, templateflow, labels):
    template = load_template()
    elsewhere = nib.affines.from_matvec(np.diag([1.06, 1.0, 1.1]), [4, -9, 7])
    grid = template.t1w.grid.with_spacing(2.0)
    write_image(templateflow / "tpl-Other_res-02_T1w.nii.gz", resample(template.t1w, grid, elsewhere))
    write_image(templateflow / "tpl-Other_res-02_atlas-Toy_dseg.nii.gz", resample(labels, grid, elsewhere, True))
    (templateflow / "tpl-Other_atlas-Toy_dseg.tsv").write_text(TABLE)
    atlas = load_atlas("Toy", tmp_path / "out")
    for code in CODES.values():
        found, true = atlas.labels.data == code, labels.data == code
        assert 2 * (found & true).sum() / (found.sum() + true.sum()) > 0.8
    assert atlas.regions[0].name == "Right one"


def test_without_a_network_the_message_says_how_to_fetch(tmp_path):
    with pytest.raises(MissingInputError, match=r"(?s)beforehand.*api.get\(.*atlas='Toy'.*suffix='T1w'"):
        load_atlas("Toy", tmp_path / "out")


@pytest.mark.parametrize(
    ("spec", "advice"),
    [("Tot", "Did you mean Toy"), ("HO", "atlas-HO_desc-th0, atlas-HO_desc-th25"), ("a/b", "neither")],
)
def test_a_name_that_settles_nothing(tmp_path, templateflow, spec, advice):
    for threshold in (0, 25):
        (templateflow / f"tpl-Other_atlas-HO_desc-th{threshold}_dseg.nii.gz").touch()
    with pytest.raises(UsageError, match=advice):
        load_atlas(spec, tmp_path / "out")
