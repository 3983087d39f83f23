"""A scene as a JAMS document that Scaper can render."""

import math
from pathlib import Path
from typing import Any

from sedsep.soundscapes.scene import FADE_SECONDS, Scene, Sound, Source

JAMS_VERSION = "0.3.4"


def to_jams(scene: Scene) -> dict[str, Any]:
    """What Scaper can express of `scene`: not its rooms, equalisers or generated noise."""
    files = [(s, s.sound) for s in scene.sources if isinstance(s.sound, Sound)]
    # Scaper insists on two folders that exist, but takes each file's own path as it stands.
    folders = [str(Path(sound.path).parent.parent) for _, sound in files] or ["."]
    settings = {
        "duration": scene.duration,
        "original_duration": scene.duration,
        "bg_path": folders[0],
        "fg_path": folders[-1],
        "protected_labels": [],
        "sr": scene.sample_rate,
        "ref_db": scene.ref_db,
        "n_channels": 1,
        "fade_in_len": FADE_SECONDS,
        "fade_out_len": FADE_SECONDS,
        "reverb": None,
        "fix_clipping": True,
    }
    annotation = {
        "namespace": "scaper",
        "annotation_metadata": {"annotation_tools": "sedsep"},
        "time": 0,
        "duration": scene.duration,
        "data": [_observation(source, sound) for source, sound in files],
        "sandbox": {"scaper": settings},
    }
    metadata = {"title": scene.name, "duration": scene.duration, "jams_version": JAMS_VERSION}
    return {"annotations": [annotation], "file_metadata": metadata, "sandbox": {}}


def _observation(source: Source, sound: Sound) -> dict[str, Any]:
    value: dict[str, Any] = {
        "label": source.label,
        "source_file": sound.path,
        "source_time": sound.start + source.start,
        "event_time": source.onset,
        "event_duration": source.duration,
        "snr": source.snr,
        "role": "background",
        "pitch_shift": None,
        "time_stretch": None,
    }
    if source.role == "background":
        # Scaper fails on a loop that begins in the middle of its file.
        value["source_time"] = min(source.start, max(sound.duration - source.duration, 0))
    else:
        # A change of speed is a stretch and a shift of pitch.
        value |= {
            "role": "foreground",
            "event_duration": source.duration * source.speed,
            "pitch_shift": source.pitch + 12 * math.log2(source.speed) or None,
            "time_stretch": None if source.speed == 1 else 1 / source.speed,
        }
    return {"time": source.onset, "duration": source.duration, "value": value, "confidence": 1.0}
