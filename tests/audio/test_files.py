import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

from sedsep.audio.files import find_audio, read_audio
from sedsep.errors import UserError


def test_a_phone_recording_is_named_and_hidden_files_are_not(tmp_path):
    for name in "phone.M4A", "._a.wav", "notes.txt":
        (tmp_path / name).write_bytes(b"\0\0\0 ftypM4A ")
    (found,) = find_audio(tmp_path)
    with pytest.raises(UserError, match=r"phone\.M4A: .* Convert it"):
        read_audio(found, 16000)


def test_an_excerpt_is_the_mean_of_the_channels_at_the_new_rate(tmp_path):
    def tone(rate, start, seconds):
        return np.sin(2 * np.pi * 441 * (start + np.arange(seconds * rate) / rate))

    soundfile.write(tmp_path / "a.flac", tone(44100, 0, 3)[:, None] * [0.2, 0.6], 44100)
    excerpt = read_audio(tmp_path / "a.flac", 16000, start=0.5, duration=1)
    np.testing.assert_allclose(excerpt[200:-200], 0.4 * tone(16000, 0.5, 1)[200:-200], atol=1e-3)


def test_every_file_in_a_folder_is_found_or_named(tmp_path, caplog, monkeypatch):
    audio = ["a.wav", "b.bwf", "c.CAF", "site/d.m4a"]
    others = ["e.wav.bak", "f", ".g.wav", *(f"{number}.txt" for number in range(50))]
    for folder in "site", "lost+found":
        (tmp_path / folder).mkdir()
    for name in audio + others:
        (tmp_path / name).touch()
    (tmp_path / "site" / "up").symlink_to(tmp_path)
    listing = Path.iterdir

    def closed(folder):  # Permissions would not stop root.
        if folder.name == "lost+found":
            raise PermissionError(13, "Permission denied")
        return listing(folder)

    monkeypatch.setattr(Path, "iterdir", closed)
    assert find_audio(tmp_path) == [tmp_path / name for name in audio]
    for words in "e.wav.bak", "skipped f (", ".g.wav", "and 30 more", "site/up", "lost+found":
        assert words in caplog.text


def test_a_named_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "a.wav")
    with pytest.raises(UserError, match="is a stream"):
        read_audio(tmp_path / "a.wav", 16000)
