import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from bidsclf.errors import MissingInputError, UsageError
from bidsclf.settings import Settings
from bidsclf.settings.files import load_settings, preset_names, settings_to_toml
from bidsclf.settings.options import OPTIONS


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "study.toml"

    def write(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def test_flags_overrule_the_file_and_the_file_the_defaults(config):
    settings = load_settings(config("folds = 4\nrepeats = 3"), {"folds": "5"})
    assert (settings.folds, settings.repeats, settings.name) == (5, 3, "main")


def test_a_file_as_people_type_it(config):
    settings = load_settings(
        config("\ufeffrandom-seed = 7\r\ncontrast = 'AD:CN'\r\nparticipant_label = [12, 'sub-03']")
    )
    assert (settings.random_seed, settings.contrast, settings.participant_label) == (7, ("AD:CN",), ("12", "03"))


def test_paths_are_relative_to_where_they_were_given(config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = config("table = 'a.csv'\nderivatives = ['cat=../cat12']\natlas = ['mine.nii.gz', 'Schaefer2018']")
    settings = load_settings(path, {"model": "saved"})
    assert settings.table == (path.parent / "a.csv",)
    assert settings.derivative_folders == (("cat", path.parent.parent / "cat12"),)
    assert settings.atlas == (str(path.parent / "mine.nii.gz"), "Schaefer2018")
    assert settings.model == tmp_path / "saved"


@pytest.mark.parametrize("preset", [None, *preset_names()])
def test_saved_settings_load_back_the_same_but_for_the_machine(config, preset):
    flags = {"table": ['é "x".csv'], "derivatives": ["cat12"], "random_seed": 5}
    saved = settings_to_toml(load_settings(preset, flags | {"nprocs": 3, "scheduler": "tcp://gone"}))
    assert load_settings(config(saved)) == load_settings(preset, flags)


def test_both_papers_are_presets():
    assert all(load_settings(name) != Settings() for name in ("zhang2011", "retico2015"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("repeets = 3", "Did you mean repeats?"),
        ("folds = 'many'", "study.toml: folds cannot be 'many'"),
        ("folds = true", "study.toml: folds cannot be True"),
        ("random_seed = true", "study.toml: random_seed cannot be True"),
        ("[group]\nfolds = 3", "no [heading]"),
        ("name = pilot", "line 1"),
        ("name = '../up'", "one folder"),
        ("random_seed = 1\nrandom-seed = 2", "twice"),
        ("format_version = 2\nfuture = 1", "Upgrade"),
        ("folds = 3".encode("utf-16"), "UTF-8"),
    ],
)
def test_mistakes_are_named(config, content, message):
    with pytest.raises(UsageError) as error:
        load_settings(config(content))
    assert message in str(error.value)


def test_a_mistyped_preset_and_a_missing_file():
    with pytest.raises(UsageError, match="Did you mean zhang2011"):
        load_settings("zang2011")
    with pytest.raises(MissingInputError):
        load_settings("absent.toml")


@pytest.mark.parametrize(("size", "megabytes"), [("8000", 8000), ("8G", 8192), ("1.5gb", 1536), ("512MiB", 512)])
def test_memory_sizes(size, megabytes):
    assert Settings(mem=size).mem == megabytes


SCALARS = st.booleans() | st.integers(-5, 10**12) | st.floats() | st.text(max_size=8) | st.dates()


@given(st.dictionaries(st.sampled_from(sorted(OPTIONS)), SCALARS | st.lists(SCALARS, max_size=3), max_size=2))
def test_any_values_are_refused_in_words_or_survive_saving(config, values):
    try:
        saved = settings_to_toml(load_settings(config(tomli_w.dumps(values))))
    except UsageError as error:
        assert str(error).endswith(".")
    else:
        assert settings_to_toml(load_settings(config(saved))) == saved


def test_derivatives_never_share_a_name_with_each_other_or_the_dataset():
    settings = Settings(derivatives=("/a/prep", "/b/prep", "/a/prep", "/c/raw"))
    assert [name for name, _ in settings.derivative_folders] == ["prep", "prep-2", "raw-2"]
