import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile


class Disk:
    """Lays out stand-ins for the official corpora. Audio files are links to one short file."""

    def __init__(self, folder):
        self.sound = folder / "stand-in.wav"
        soundfile.write(self.sound, np.full(4000, 0.1), 8000)

    def audio(self, folder, names):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.link(self.sound, folder / name)

    def write(self, path, contents):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)

    def soundscapes(self, root, name, clips, stems=0):
        """A set such as `train/synthetic20`, whose first `stems` clips have stems."""
        rows = "".join(f"{clip}.wav\t0.1\t0.4\tKettle\n" for clip in range(clips))
        table = root / "metadata" / name / "soundscapes.tsv"
        self.write(table, f"filename\tonset\toffset\tevent_label\n{rows}")
        folder = root / "audio" / name / "soundscapes"
        self.audio(folder, [f"{clip}.wav" for clip in range(clips)])
        for clip in range(stems):
            names = ["background0_sins.wav", "foreground0_Kettle_nOn_nOff.wav"]
            self.audio(folder / f"{clip}_events", names)
        return folder

    def fuss(self, folder, split, examples):
        """Example n has n % 4 foregrounds."""
        lines = []
        for number in range(examples):
            name = f"{split}/example{number:05d}"
            sources = ["background0", *(f"foreground{index}" for index in range(number % 4))]
            files = [f"{name}.wav", *(f"{name}_sources/{source}_sound.wav" for source in sources)]
            self.audio(folder, files)
            lines.append("\t".join(files) + "\n")
        self.write(folder / f"{split}_example_list.txt", "".join(lines))

    def jams(self, path, events):
        """A ten-second soundscape over `sins/room.wav`; `events` are (label, onset, duration)."""
        sources = [("background", "sins", "room.wav", 0, 10)]
        sources += [("foreground", label, "1.wav", *times) for label, *times in events]
        data = [
            {
                "time": onset,
                "duration": duration,
                "value": {"role": role, "label": label, "source_file": f"/far/{label}/{file}"},
            }
            for role, label, file, onset, duration in sources
        ]
        annotation = {"namespace": "scaper", "data": data, "sandbox": {"scaper": {"duration": 10}}}
        self.write(path, json.dumps({"annotations": [annotation]}))

    def pack(self, folder, name):
        """The contents of `folder`, which is removed, as the bytes of the archive `name`."""
        kind = "zip" if name.endswith(".zip") else "gztar"
        archive = shutil.make_archive(str(self.sound.with_name("packed")), kind, folder)
        shutil.rmtree(folder)
        return Path(archive).read_bytes()

    def files(self, folder):
        """The files below `folder`, but for those of work in hand."""
        paths = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
        return sorted(str(path) for path in paths if path.parts[0] != ".unpacking")


@pytest.fixture
def disk(tmp_path_factory):
    return Disk(tmp_path_factory.mktemp("disk"))


@pytest.fixture
def root(tmp_path):
    return tmp_path / "my corpus"
