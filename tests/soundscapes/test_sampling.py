from collections import Counter

import pytest

from sedsep.config import validate
from sedsep.errors import UserError
from sedsep.soundscapes.config import SceneConfig, Variation
from sedsep.soundscapes.soundbank import scan_soundbank


def test_scenes_fill_their_ranges(draw):
    scenes = draw(1000, events=(2, 3), empty_share=0.2, interferers=1, snr=(6, 9), pitch=(-1, 3))
    counts = Counter(sum(s.role == "foreground" for s in scene.sources) for scene in scenes)
    assert counts == pytest.approx({0: 200, 2: 400, 3: 400}, abs=45)
    events = [source for scene in scenes for source in scene.sources[1:]]
    for values, bounds in [
        ([event.snr for event in events], (6, 9)),
        ([event.pitch for event in events], (-1, 3)),
        ([scene.ref_db for scene in scenes], (-58, -42)),
        ([time for e in events for time in (e.onset, e.onset + e.duration)], (0, 10)),
    ]:
        assert bounds[0] <= min(values) < bounds[0] + 0.1
        assert bounds[1] - 0.1 < max(values) <= bounds[1]
    assert all("/train/" in source.sound.path for scene in scenes for source in scene.sources)


def test_a_class_with_one_file_is_drawn_as_often_as_the_others(draw, soundbank):
    thin = soundbank[(soundbank["label"] != "beep") | soundbank["path"].str.endswith("00.wav")]
    scenes = draw(600, table=thin, events=3, interferers=0, empty_share=0)
    counts = Counter(source.label for scene in scenes for source in scene.sources[1:])
    assert list(counts.values()) == pytest.approx([300] * 6, abs=50)


@pytest.mark.parametrize("seconds", [1, 5])
@pytest.mark.parametrize("suffix", ["_nOn", "_nOff", "_nOn_nOff"])
def test_sounds_without_onset_or_offset_touch_the_clips_edge(
    suffix, seconds, draw, write_noise, tmp_path
):
    write_noise(f"Frying{suffix}/a.wav", seconds)
    table = scan_soundbank(tmp_path, 0)
    for scene in draw(5, seconds=3.0, table=table, events=1, empty_share=0):
        [(onset, offset, label)] = scene.events
        assert (onset == 0, offset == 3, label) == ("_nOn" in suffix, "_nOff" in suffix, "Frying")
        event = scene.sources[1]
        if suffix == "_nOn":
            assert event.start + event.duration == pytest.approx(seconds)
        if suffix == "_nOff":
            assert event.start == 0


def test_blocks_can_be_switched_on_and_off():
    config = SceneConfig(reverb=False, variation=True)
    assert (config.reverb, config.variation) == (None, Variation())
    assert SceneConfig(reverb=True) == SceneConfig()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"snr": [20, 5]}, "snr: write the lower end first"),
        ({"pitch": [-30, 0]}, "pitch.0"),
        ({"ref_db": -70}, "raise ref_db by 8"),
    ],
)
def test_bad_ranges_are_refused(values, message):
    with pytest.raises(UserError, match=message):
        validate(SceneConfig, values, "scene.yaml")
