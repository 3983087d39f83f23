import numpy as np
import pytest
import soundfile

from sedsep.audio.files import audio_info, read_audio
from sedsep.audio.recording import AudioFile, Waveform
from sedsep.errors import UserError

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (80000, 2)).astype(np.float32)


def streamed(recording):
    return np.concatenate(list(recording.blocks(7001)))


def halved(path, **options):
    soundfile.write(path, NOISE, 16000, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3", "aiff", "w64"])
def test_blocks_equal_one_whole_read(tmp_path, caplog, suffix):
    soundfile.write(path := tmp_path / f"a.{suffix}", NOISE, 16000)
    whole = soundfile.read(path, dtype="float32")[0]
    np.testing.assert_allclose(streamed(AudioFile.open(path)), whole.mean(1), atol=1e-6)
    np.testing.assert_allclose(streamed(AudioFile.open(path, 2)), whole[:, 1], atol=1e-6)
    assert not caplog.text


@pytest.mark.parametrize("format", ["WAV", "RF64", "W64", "AIFF", "FLAC"])
def test_a_file_shorter_than_its_header_is_refused(tmp_path, format):
    with pytest.raises(UserError, match=r"a\.audio: .*cut short"):
        streamed(AudioFile.open(halved(tmp_path / "a.audio", format=format)))


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg"])
def test_formats_without_a_sure_length_warn(tmp_path, caplog, name):
    assert 0 < len(streamed(AudioFile.open(halved(tmp_path / name)))) < len(NOISE)
    assert name in caplog.text and "Using what there is" in caplog.text


def test_an_mp3_whose_length_is_underestimated_is_read_whole(tmp_path, caplog):
    loud_then_silent = np.concatenate([NOISE, np.zeros((800000, 2))])
    soundfile.write(path := tmp_path / "a.mp3", loud_then_silent, 44100)
    data = path.read_bytes()
    path.write_bytes(data[data.index(data[:2], 200) :])  # Less the frame that holds its length.
    whole = streamed(AudioFile.open(path))
    assert len(whole) == audio_info(path).samples == pytest.approx(len(loud_then_silent), abs=2304)
    assert not caplog.text
    np.testing.assert_allclose(read_audio(path, 44100, 1.5, 1), whole[66150:110250], atol=1e-4)


def test_an_untagged_mp3_of_constant_rate_is_read_as_libsndfile_reads_it(tmp_path):
    path = tmp_path / "a.mp3"
    soundfile.write(path, NOISE, 44100, bitrate_mode="CONSTANT", compression_level=0.5)
    path.write_bytes(path.read_bytes().replace(b"Info", bytes(4), 1))
    expected = soundfile.read(path, dtype="float32")[0].mean(1)
    np.testing.assert_allclose(streamed(AudioFile.open(path)), expected, atol=1e-7)


def test_joined_mp3_files_warn_of_what_was_not_decoded(tmp_path, caplog):
    soundfile.write(path := tmp_path / "a.mp3", NOISE, 16000)
    path.write_bytes(3 * path.read_bytes())
    assert len(streamed(AudioFile.open(path))) == len(NOISE)
    assert "of it was decoded" in caplog.text


@pytest.mark.parametrize("size", [0xFFFF_FFFF, 0x7FFF_F000])
def test_a_wav_written_to_a_pipe_is_whole(tmp_path, size):
    soundfile.write(path := tmp_path / "a.wav", NOISE, 16000)
    data = path.read_bytes()
    path.write_bytes(data[:40] + size.to_bytes(4, "little") + data[44:])
    assert len(streamed(AudioFile.open(path))) == len(NOISE)


@pytest.mark.parametrize("dtype", ["int16", "int32"])
def test_integers_are_scaled_as_in_a_file(tmp_path, dtype):
    soundfile.write(path := tmp_path / "a.wav", NOISE, 16000)
    integers = Waveform(soundfile.read(path, dtype=dtype)[0].T, 16000)
    np.testing.assert_array_equal(streamed(integers), streamed(AudioFile.open(path)))
