import pytest

from sedsep.config import load_config, read_yaml
from sedsep.detection.config import DetectorConfig
from sedsep.errors import UserError
from sedsep.recipe.config import RecipeConfig, Table
from sedsep.separation.config import SeparatorConfig


@pytest.fixture
def quick(repository):
    return repository / "egs/TEMPLATE/conf/detector/quick.yaml"


def test_every_shipped_file_loads_and_survives_saving(repository, tmp_path):
    kinds = {"detector": DetectorConfig, "separator": SeparatorConfig, "tables": Table}
    files = [
        (kind, path)
        for name, kind in kinds.items()
        for path in repository.glob(f"egs/*/conf/{name}/*.yaml")
    ]
    files += [(RecipeConfig, path) for path in repository.glob("egs/*/conf/recipe.yaml")]
    assert len(files) > 30
    for kind, path in files:
        config = load_config(kind, path)
        (tmp_path / "saved.yaml").write_text(config.to_yaml())
        assert load_config(kind, tmp_path / "saved.yaml") == config


@pytest.mark.parametrize(
    "written", ["training.learning_rate=1e-4", "--training.learning-rate 1e-4"]
)
def test_an_override_changes_one_key(quick, written):
    changed, plain = load_config(DetectorConfig, quick, written), load_config(DetectorConfig, quick)
    assert changed.training == plain.training.model_copy(update={"learning_rate": 0.0001})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("training.epoch=3", "unknown key 'training.epoch'"),
        ("encoder.depth=3", "unknown key 'encoder.depth'"),
        ("encoder.type=os", "must be one of gated, multiscale, strided"),
        ("training.epochs", "has no value"),
        ("training=epochs:3", "training: expected lines of .* not 'epochs:3'"),
        ("training.epochs=-1", "training.epochs: Input should be greater than 0"),
        ("fresh=of", "fresh: expected on, off, or keys of its own, not 'of'"),
        ("fresh.scene.pitch=[-2, 2]", "with no space inside"),
        ("fine_tuning.steps_share=200", "less than or equal to 1"),
        ("features.mels=50", "features.mels must be a multiple of"),
    ],
)
def test_a_mistake_is_named(quick, overrides, message):
    with pytest.raises(UserError, match=message):
        load_config(DetectorConfig, quick, overrides)


def test_a_file_from_windows_reads_the_same(quick, tmp_path):
    for encoding in "utf-8-sig", "utf-16":
        (tmp_path / "a.yaml").write_text(quick.read_text(), encoding, newline="\r\n")
        assert load_config(DetectorConfig, tmp_path / "a.yaml") == load_config(
            DetectorConfig, quick
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: a.yaml", "leads back to itself"),
        ("a: [1", "not valid YAML.*line 1"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("batch: {weak: 1}\nbatch: {strong: 1}", "'batch' is given twice.*line 2"),
        ("", "expected lines of"),
    ],
)
def test_a_broken_file_is_named(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UserError, match=rf"a\.yaml.*{message}"):
        load_config(DetectorConfig, tmp_path / "a.yaml")


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25)
)
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}, *a{n}]}}\n" for n in range(14)
)
ALIAS_CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(400))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("a: " + "[" * 5000 + "]" * 5000, "32 levels", id="deep"),
        pytest.param("a: &a [*a]", "32 levels", id="loop"),
        pytest.param(ALIAS_CHAIN, "32 levels", id="chain"),
        pytest.param(ALIAS_BOMB, "100,000 values", id="aliases"),
        pytest.param(MERGE_BOMB, "100,000 values", id="merges"),
        pytest.param("#" * 2**20 + "\na: 1", "1 MiB", id="long"),
        pytest.param("a: " + "9" * 5000, "not valid YAML", id="digits"),
    ],
)
def test_yaml_past_the_limits_is_refused(tmp_path, text, message):
    (path := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UserError, match=rf"a\.yaml.*{message}"):
        read_yaml(path)


def test_ordinary_aliases_are_read(tmp_path):
    (path := tmp_path / "a.yaml").write_text("a: &a {x: [1]}\nb: {<<: *a, y: 2}\nc: *a")
    assert read_yaml(path) == {"a": {"x": [1]}, "b": {"x": [1], "y": 2}, "c": {"x": [1]}}
