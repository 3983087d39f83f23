"""Files as recorders leave them give the samples that were written."""

import io
import struct

import av
import numpy as np
import pytest
import soundfile

from sedsep.audio.files import AUDIO_SUFFIXES, audio_info, read_audio
from sedsep.audio.recording import AudioFile
from sedsep.errors import UserError

RATE = 16000
SAMPLES = np.random.default_rng(0).integers(-9000, 9000, 48001).astype(np.int16)
TRAILERS = [b"", b"LIST\x04\0\0\0INFO", b"abcd\x65\0\0\0" + b"x" * 101 + b"guan\2\0\0\0hi"]


def encoded(samples=SAMPLES, subtype="PCM_16", **options):
    soundfile.write(buffer := io.BytesIO(), samples, RATE, subtype, **options)
    return bytearray(buffer.getvalue())


def assert_reads_as(path, expected):
    assert audio_info(path).samples == len(expected)
    np.testing.assert_array_equal(read_audio(path, RATE), expected)
    np.testing.assert_array_equal(np.concatenate([*AudioFile.open(path).blocks(7001)]), expected)
    np.testing.assert_array_equal(read_audio(path, RATE, 2, 99), expected[2 * RATE :])


@pytest.mark.parametrize("trailer", TRAILERS, ids=["bare", "list", "unpadded"])
@pytest.mark.parametrize("size", ["right", 0, 32000, "+36", "+44", "file", 2**32 - 1, 2**31 - 1])
@pytest.mark.parametrize("subtype", ["PCM_16", "FLOAT"])
def test_a_wav_is_read_whole_whatever_size_it_states(tmp_path, caplog, subtype, size, trailer):
    data = encoded(SAMPLES / 2**15, subtype, format="WAV")
    expected = soundfile.read(io.BytesIO(data), dtype="float32")[0]
    start = data.index(b"data") + 8
    true = len(data) - start
    stated = {"right": true, "+36": true + 36, "+44": true + 44, "file": len(data + trailer)}
    struct.pack_into("<I", data, start - 4, stated.get(size, size))
    struct.pack_into("<I", data, 4, min(stated.get(size, size) + start - 8, 2**32 - 1))
    (path := tmp_path / "a.wav").write_bytes(data + trailer)
    assert_reads_as(path, expected)
    assert ("a.wav: its header gives a wrong length" in caplog.text) == (size != "right")
    assert path.read_bytes() == data + trailer


@pytest.mark.parametrize("trailer", [bytes(500), b"TAG" + b"x" * 125, b"LIST\xff\0\0\0INF"])
def test_padding_and_tags_after_a_wav_are_not_sound(tmp_path, trailer):
    (path := tmp_path / "a.wav").write_bytes(encoded(format="WAV") + trailer)
    assert_reads_as(path, SAMPLES / 2**15)


@pytest.mark.parametrize("written", [0, RATE])
@pytest.mark.parametrize("format", ["RF64", "AIFF", "W64", "WAVEX", "RIFX", "CAF", "AU"])
def test_other_containers_with_a_stale_header(tmp_path, format, written):
    options = {"format": "WAV", "endian": "BIG"} if format == "RIFX" else {"format": format}
    data, early = encoded(**options), encoded(SAMPLES[:written], **options)
    header = len(data) - SAMPLES.nbytes
    (path := tmp_path / "a.audio").write_bytes(early[:header] + data[header:])
    assert_reads_as(path, SAMPLES / 2**15)


@pytest.mark.parametrize("trailer", [b"", b"info" + (5).to_bytes(8) + b"hello"])
@pytest.mark.parametrize("size", [SAMPLES.nbytes + 4, 32004, -1])
def test_a_caf_is_read_up_to_the_chunks_after_its_samples(tmp_path, size, trailer):
    data = encoded(format="CAF")
    struct.pack_into(">q", data, data.index(b"data") + 4, size)
    (path := tmp_path / "a.caf").write_bytes(data + trailer)
    assert_reads_as(path, SAMPLES / 2**15)


@pytest.mark.parametrize(
    "format, subtype",
    [("CAF", "PCM_S8"), ("CAF", "ALAC_16"), ("CAF", "PCM_24"), ("AU", "ULAW"), ("NIST", "PCM_16")],
)
def test_caf_au_and_nist_are_read_as_they_are_unless_cut_short(tmp_path, caplog, format, subtype):
    data = encoded(subtype=subtype, format=format)
    (path := tmp_path / "a.audio").write_bytes(data)
    assert_reads_as(path, soundfile.read(path, dtype="float32")[0])
    assert not caplog.text
    path.write_bytes(data[: len(data) // 2])
    with pytest.raises(UserError, match="cut short"):
        audio_info(path)


def test_a_wav_that_outgrew_its_sizes(tmp_path):
    with (path := tmp_path / "a.wav").open("wb") as file:
        file.write(encoded(format="WAV") + SAMPLES.tobytes())
        file.seek(44 + 2 * RATE * 140_000)  # The gap takes no disk space.
        file.write(SAMPLES.tobytes())
    np.testing.assert_array_equal(read_audio(path, RATE, start=140_000), SAMPLES / 2**15)


def flac_stating(length, samples=SAMPLES):
    data = encoded(samples, format="FLAC")
    data[22:26] = length.to_bytes(4)
    return data


@pytest.mark.parametrize("trailer", [b"", b"TAG" + b"x" * 125], ids=["bare", "tagged"])
@pytest.mark.parametrize("length", [0, 4096, 16000, 48000, 96002])
@pytest.mark.parametrize("tag", [b"", b"ID3\4\0\0\0\0\1\2" + bytes(130)], ids=["bare", "id3"])
def test_a_flac_is_read_whole_whatever_length_it_states(tmp_path, tag, length, trailer):
    (path := tmp_path / "a.flac").write_bytes(tag + flac_stating(length) + trailer)
    assert_reads_as(path, SAMPLES / 2**15)


@pytest.mark.parametrize("count", [1, 192, 4096, 4097, 600_000])
def test_a_flac_of_any_number_of_frames(tmp_path, count):
    samples = np.resize(SAMPLES, count)
    (path := tmp_path / "a.flac").write_bytes(flac_stating(0, samples))
    assert_reads_as(path, samples / 2**15)


def test_a_flac_whose_recorder_stopped_within_a_frame(tmp_path):
    (path := tmp_path / "a.flac").write_bytes(flac_stating(0)[:-500])
    assert_reads_as(path, SAMPLES[: 11 * 4096] / 2**15)


@pytest.mark.parametrize("format", sorted(set(soundfile.available_formats()) - {"RAW", "SD2"}))
def test_all_that_libsndfile_reads(tmp_path, format):
    soundfile.write(path := tmp_path / "a.audio", SAMPLES, 8000, format=format)
    expected, rate = soundfile.read(path, 10**6, dtype="float32")
    np.testing.assert_allclose(read_audio(path, rate), expected, atol=1e-6)


def test_an_excerpt_of_a_codec_that_cannot_seek(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SAMPLES, 8000, "GSM610")
    expected = soundfile.read(path, 10**6, dtype="float32")[0]
    np.testing.assert_array_equal(read_audio(path, 8000, 2, 1), expected[16000:24000])


def encode_with_ffmpeg(path, codec, waveform, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(waveform[None], format="flt", layout="mono")
        frame.rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


TIMES = np.arange(12 * RATE) / RATE
SWEEP = (0.4 * np.sin(2 * np.pi * (200 + 30 * TIMES) * TIMES)).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "codec", "delay"),
    [("a.m4a", "aac", 0), ("a.m4a", "alac", 0), ("a.wv", "wavpack", 0), ("a.aac", "aac", 1024)],
)
def test_a_phone_recording_keeps_its_timing(tmp_path, name, codec, delay):
    path = encode_with_ffmpeg(tmp_path / name, codec, SWEEP)
    assert path.suffix in AUDIO_SUFFIXES
    whole = np.concatenate([*AudioFile.open(path).blocks(7001)])
    assert len(whole) == audio_info(path).samples == pytest.approx(len(SWEEP), abs=2 * delay)
    assert np.std(whole[delay:][: len(SWEEP)] - SWEEP) < 0.02
    excerpt = read_audio(path, RATE, 9.5, 1)
    np.testing.assert_allclose(excerpt, whole[152_000:168_000], atol=0.01)


@pytest.mark.parametrize("flags", ["faststart", "0"])
def test_an_m4a_that_was_cut_short_is_refused(tmp_path, flags):
    path = encode_with_ffmpeg(tmp_path / "a.m4a", "aac", SWEEP, movflags=flags)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match=r"(?i)a\.m4a: .*copy it again"):
        read_audio(path, RATE)


def test_a_playlist_is_not_followed(tmp_path):
    encode_with_ffmpeg(tmp_path / "a.aac", "aac", SWEEP[:RATE])
    (tmp_path / "b.m4a").write_text("ffconcat version 1.0\nfile a.aac\n")
    with pytest.raises(UserError, match="not readable as audio"):
        read_audio(tmp_path / "b.m4a", RATE)
