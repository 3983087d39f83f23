from pathlib import Path

import numpy as np
import pytest
import soundfile

from sedsep.corpora.datadir import DataSet
from sedsep.corpora.mini.sounds import CLASSES, write_soundbank
from sedsep.corpora.mixed import MixedSet, plan_set, render_clips, scan_fsd_data
from sedsep.errors import UserError
from sedsep.soundscapes.config import SceneConfig


@pytest.fixture(scope="module")
def soundbank(tmp_path_factory):
    return write_soundbank(tmp_path_factory.mktemp("soundbank"), seed=0)


def mixed(kind, clips=6, **settings):
    return MixedSet(kind=kind, uses=["train"], split="train", clips=clips, **settings)


def plan(config, soundbank, folder, name="set", seed=0):
    return plan_set(name, config, soundbank, folder, 16000, 4.0, seed)


def test_a_clip_depends_only_on_seed_name_and_number(soundbank, tmp_path):
    def sources(clips=3, table=soundbank, **keys):
        return [scene.sources for scene in plan(mixed("strong", clips), table, tmp_path, **keys)[1]]

    assert sources() == sources(9)[:3] == sources(table=soundbank[::-1])
    assert len({*sources(), *sources(seed=1), *sources(name="other")}) == 9


def test_shards_write_the_planned_files(soundbank, tmp_path):
    config, folder = mixed("strong", stems=True, jams=True), tmp_path / "my audio"
    planned, scenes = plan(config, soundbank, folder)
    assert not folder.exists()
    for job in range(2):
        render_clips(scenes[job::2], folder, config)
    planned.save(tmp_path)
    clips = DataSet.load(tmp_path / "set")
    assert set(map(str, folder.rglob("*.flac"))) == {*clips.clips["path"], *clips.stems["path"]}
    assert len(list(folder.glob("*.jams"))) == 6
    assert set(clips.stems["role"]) == {"background", "foreground", "other"}
    for clip in clips.clips.itertuples():
        stems = clips.stems[clips.stems["filename"] == clip.filename]
        total = sum(soundfile.read(path)[0] for path in stems["path"])
        np.testing.assert_allclose(total, soundfile.read(clip.path)[0], atol=len(stems) / 2**15)
        events = clips.events[clips.events["filename"] == clip.filename]
        assert set(events["event_label"]) == set(stems["label"][stems["role"] == "foreground"])


def test_each_kind_has_only_its_own_labels(soundbank, tmp_path):
    strong, weak, unlabelled = (
        plan(mixed(kind), soundbank, tmp_path)[0] for kind in ("strong", "weak", "unlabelled")
    )
    tags = strong.events[["filename", "event_label"]].drop_duplicates()
    assert sorted(weak.tags.to_numpy().tolist()) == sorted(tags.to_numpy().tolist())
    for table in (strong.tags, strong.stems, weak.events, unlabelled.events, unlabelled.tags):
        assert table is None


def test_separation_sets_are_shaped_like_fuss(soundbank, tmp_path):
    config = mixed("separation", 200, family="dry")
    planned, scenes = plan(config, soundbank, tmp_path)
    by_clip = planned.stems.groupby("filename")["label"]
    assert set(by_clip.size()) == {1, 2, 3, 4}
    assert by_clip.size().equals(by_clip.nunique())
    assert set(planned.stems["label"]) > {*CLASSES, "buzz"}
    assert (set(planned.stems["role"]), set(planned.clips["path"])) == ({"other"}, {""})
    events = [source for scene in scenes for source in scene.sources[1:]]
    assert (min(e.snr for e in events), max(e.snr for e in events)) == pytest.approx(
        (-5, 25), abs=1
    )
    assert {(event.pitch, event.room) for event in events} == {(0, None)}
    render_clips(scenes[:1], tmp_path, config)
    assert [path.name for path in tmp_path.iterdir()] == ["set_000000_events"]


@pytest.mark.parametrize("scene", [{"snr": (0, 5)}, SceneConfig(snr=(0, 5))])
def test_a_separation_set_keeps_what_it_is_told(scene):
    config = mixed("separation", family="reverberant", scene=scene)
    assert (config.scene.snr, config.scene.events) == ((0, 5), (0, 3))
    assert config.scene.reverb is not None
    assert MixedSet.model_validate(config.model_dump(mode="json")) == config


def test_an_empty_split_is_named(soundbank, tmp_path):
    with pytest.raises(UserError, match="no foreground sound for its train split"):
        plan(mixed("strong"), soundbank[soundbank["split"] == "eval"], tmp_path)


def test_fuss_is_remixed_from_its_sources_and_rooms(tmp_path):
    rng = np.random.default_rng(0)
    seconds = {
        f"fsd_data/{split}/sound/{number}.wav": length
        for split in ("train", "validation", "eval")
        for number, length in enumerate([1, 2, 10, 10.5])
    } | {
        f"rir_data/train/rirs_{room}/{name}.wav": 0.01
        for room in range(2)
        for name in ("background0", "foreground0", "foreground1", "foreground2")
    }
    for name, length in seconds.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / name, rng.uniform(-0.1, 0.1, round(length * 16000)), 16000)
    table = scan_fsd_data(tmp_path / "fsd_data")
    assert table["duration"][table["role"] == "background"].tolist() == [10.5] * 3
    config = mixed("separation", scene={"reverb": {"folder": tmp_path / "rir_data"}})
    planned, scenes = plan(config, table, tmp_path / "out")
    for scene in scenes:
        responses = [Path(source.room) for source in scene.sources]
        assert responses[0].stem == "background0"
        assert len(set(responses)) == len(responses)
        assert len({response.parent for response in responses}) == 1
    render_clips(scenes, tmp_path / "out", config)
    assert all(soundfile.read(path)[0].any() for path in planned.stems["path"])
    with pytest.raises(UserError, match="no rirs_"):
        plan(mixed("separation", scene={"reverb": {"folder": tmp_path}}), table, tmp_path)
