"""The tables of other programs, and tables that need the user to say what a column is."""

import json
import os
import re
import shlex

import numpy as np
import pytest
from scipy.io import savemat

from sedsep import limits
from sedsep.errors import UserError
from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.options import LabelOptions
from sedsep.labels.reading import read_labels

ONE = [["a", 0.5, 2.5, "owl"], ["a", 3, 4, "fox"]]
TWO = [["one.wav", 0.5, 2.5, "owl"], ["two.wav", 3, 4, "fox"]]
SITES = [["A/1.wav", 0.5, 2.5, "owl"], ["B/1.wav", 3, 4, "fox"]]
RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)\tSpecies"


def events(path, durations=None, **options):
    labels = read_labels(path, LabelOptions(**options), durations)
    return labels.events[EVENT_COLUMNS].to_numpy().tolist()


def regions(onset, offset, label):
    return [{"start": onset, "end": offset, "channel": 0, "labels": [label]}]


def textgrid(**tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", "xmax = 9"]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for i, (name, intervals) in enumerate(tiers.items(), 1):
        lines += [f"item [{i}]:", 'class = "IntervalTier"', f'name = "{name}"', "xmin = 0"]
        lines += ["xmax = 9", f"intervals: size = {len(intervals)}"]
        for j, (onset, offset, text) in enumerate(intervals, 1):
            lines += [f"intervals [{j}]:", f"xmin = {onset}", f"xmax = {offset}"]
            lines += [f'text = "{text}"']
    return " \n".join(lines)


TASKS = [
    {"audio": f"/data/upload/1/0a1b2c3d-{name}", "id": 7, "label": regions(*event)}
    for name, *event in TWO
]
CALLS = [(0, 0.5, ""), (0.5, 2.5, "owl"), (2.5, 3, " "), (3, 4, "fox")]
READ = {
    "wav.csv": ("wav,start,end,label\none.wav,.5,2.5,owl\ntwo.wav,3,4,fox", TWO),
    "folder.csv": ("folder,file,start,end,label\nA,1.wav,.5,2.5,owl\nB/,1.wav,3,4,fox", SITES),
    "kaleidoscope.csv": (
        "INDIR,FOLDER,IN FILE,OFFSET,DURATION,AUTO ID*,MANUAL ID\n"
        "D:,A,1.wav,0.5,2,owl,\nD:,B,1.wav,3,1,fox,",
        SITES,
    ),
    "crowsetta.csv": (
        "label,onset_s,offset_s,notated_path,annot_path,sequence,annotation\n"
        "owl,0.5,2.5,one.wav,one.txt,0,0\nfox,3,4,two.wav,two.txt,0,1",
        TWO,
    ),
    "a_annotations.csv": ("name,start_seconds,stop_seconds\nowl,.5,2.5\nfox,3,4\nbat,,", ONE),
    "r.txt": (
        '"filename" "onset" "offset" "event_label"\n'
        '"1" "one.wav" 0.5 2.5 "owl"\n"7" "two.wav" 3 4 "fox"',
        TWO,
    ),
    "spaces/a.lab": ("0.5 2.5 owl\n  3.0   4.0 red fox \n", [ONE[0], ["a", 3, 4, "red fox"]]),
    "audition/a.csv": (
        "Name\tStart\tDuration\tTime Format\tType\tDescription\n"
        "owl\t0:00.500\t0:02.000\tdecimal\tCue\t\nfox\t0:03.000\t0:01.000\tdecimal\tCue\tfar",
        ONE,
    ),
    "elan/a.txt": ("calls\t\t0,5\t2,5\towl\n calls\t\t3,0\t4,0\tfox", ONE),
    "elan-default/a.txt": (
        "calls\tJS\t00:00:00.500\t0.5\t00:00:02.500\t2.5\t00:00:02.000\t2.0\towl",
        ONE[:1],
    ),
    "studio.json": (json.dumps(TASKS), TWO),
    "studio.csv": (
        "audio,label\n"
        + "".join(
            '{},"{}"\n'.format(task["audio"], json.dumps(task["label"]).replace('"', '""'))
            for task in TASKS
        ),
        TWO,
    ),
    "named.json": (
        '{"file": "one.wav", "events": [{"start": 0.5, "end": 2.5, "label": "owl"}]}',
        TWO[:1],
    ),
    "birdnet.csv": (
        "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
        "0.5,2.5,Strix aluco,owl,0.25,one.wav\n0,3,nocall,nocall,1.0,two.wav",
        TWO[:1],
    ),
    "a.BirdNET.results.txt": ("0.5\t2.5\tStrix aluco, owl\t0.2500", ONE[:1]),
    "joined.txt": (
        f"{RAVEN}\tBegin File\n1\tS\t5\t6\towl\tone.wav\n2\tS\t5\t6\towl\ttwo.wav",
        [["one.wav", 5, 6, "owl"], ["two.wav", 5, 6, "owl"]],
    ),
    "long/a.TextGrid": (textgrid(calls=CALLS, notes=[(0, 9, "")]).encode("utf-16"), ONE),
    "short/a.TextGrid": (
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n9\n<exists>\n1\n"TextTier"\n'
        '"calls"\n0\n9\n1\n5e-05\n"""hoo""\n2 times"\n',
        [["a", 0.00005, 0.00005, '"hoo" 2 times']],
    ),
    "soft/a.txt": ("0.5\t2.5\towl\t0.9\n0\t1\tbat\t0.05\n3\t4\tfox\t0.5\n1\t2\tbat\t0", ONE),
    "soft/a.csv": ("0.5,2.5,owl,0.9\n0,1,bat,0.05\n3,4,fox,1", ONE),
    "soft/a.lab": ("0.5 2.5 owl 1\n0 1 red bat 0.05\n3 4 fox 0.8", ONE),
    "percent/a.csv": ("start,end,label,conf\n.5,2.5,owl,90%\n0,1,bat,5%\n3,4,fox,", ONE),
    "present/a.csv": ("start,end,label,present\n.5,2.5,owl,1\n0,1,bat,0\n3,4,fox,yes", ONE),
    "verdict.csv": (
        "file,start,end,label,verdict\none.wav,.5,2.5,owl,PRESENT\none.wav,0,1,bat,NOT_PRESENT",
        TWO[:1],
    ),
    "measured/a.csv": ("n,start,end,label,peak,low_hz\n1,.5,2.5,owl,.3,9\n2,3,4,fox,.4,7", ONE),
}


@pytest.mark.parametrize("name", READ)
def test_a_programs_table_is_read(save, name):
    content, expected = READ[name]
    assert events(save(content, name)) == expected


# A table, what the refusal says, the columns that settle it, and the events then.
SETTLED = [
    (
        "nest,start,end,label\none,.5,2.5,owl\ntwo,3,4,fox",
        "--column filename=nest",
        {"filename": "nest"},
        [["one", 0.5, 2.5, "owl"], ["two", 3, 4, "fox"]],
    ),
    ("mood,start,end,label\nsad,.5,2.5,owl\nglad,3,4,fox", "filename= with", {"filename": ""}, ONE),
    ("x,start,end,label\none.wav,.5,2.5,owl", "'one.wav'", {"filename": "x"}, TWO[:1]),
    (
        "clip_id,start,end,label\n1,.5,2.5,owl\n2,3,4,fox",
        "'clip_id'",
        {"filename": "clip id"},
        [["1", 0.5, 2.5, "owl"], ["2", 3, 4, "fox"]],
    ),
    (
        "path,name,start,end,label\nx,one.wav,.5,2.5,owl\nx,two.wav,3,4,fox",
        "'name' names more recordings",
        {"filename": "name"},
        TWO,
    ),
    ("0.5\t2.5\towl\tone.wav\n3\t4\tfox\ttwo.wav", "filename=4", {"filename": "4"}, TWO),
    (
        "site,file,start,end,label\nA,1.wav,.5,2.5,owl\nB,1.wav,3,4,fox",
        "--column folder=site",
        {"folder": "site"},
        SITES,
    ),
    (
        "Marker,Start,End,Type\nowl,.5,2.5,Cue\nfox,3,4,Cue",
        "kinds of marker",
        {"event_label": "Marker"},
        ONE,
    ),
    (
        "von;bis;Art\n0,5;2,5;owl\n3;4;fox",
        "'von', 'bis', 'Art'",
        {"onset": "von", "offset": "bis", "event_label": "art"},
        ONE,
    ),
    (
        "onset_ms,offset_ms,label\n500,2500,owl\n3000,4000,fox",
        "--column onset=HEADING",
        {"onset": "onset_ms", "offset": "offset_ms"},
        ONE,
    ),
    (
        "file,offset,duration,label\none.wav,.5,2,owl\ntwo.wav,3,1,fox",
        "known as the onset",
        {"onset": "offset"},
        TWO,
    ),
    (
        "0.5\t5\t2.0\towl\n3.0\t5\t1.0\tfox",
        "no header says which is which",
        {"onset": "1", "duration": "3", "event_label": "4"},
        ONE,
    ),
    (
        "calls\t0.5\t2.5\towl\ncalls\t3\t4\tfox",
        "1: 'calls'",
        {"onset": "2", "offset": "3", "event_label": "4"},
        ONE,
    ),
    (
        "Begin Time - ss.msec\tEnd Time - ss.msec\tcalls\n0.5\t2.5\towl\n3\t4\tfox",
        "known as the event_label",
        {"event_label": "calls"},
        ONE,
    ),
    (
        "start,end,Species,Call Type\n.5,2.5,owl,hoot\n3,4,fox,bark",
        "--column event_label=Species",
        {"event_label": "Species"},
        ONE,
    ),
    (
        "start,end,label,value\n.5,2.5,owl,.9\n3,4,fox,.8\n5,6,bat,.1",
        "--column confidence=value",
        {"confidence": "value"},
        ONE,
    ),
    (
        'start,end,label,bird\n.5,2.5,"{""id"": 1}",owl\n3,4,"[""x""]",fox',
        "a piece of JSON",
        {"event_label": "bird"},
        ONE,
    ),
    (
        f"{RAVEN}\tBegin File\n1\tS\t0.5\t2.5\towl\tone.wav\n2\tS\t3\t4\tfox\ttwo.wav",
        f"--column file_offset={shlex.quote('Begin Time (s)')}",
        {"file_offset": "Begin Time (s)"},
        TWO,
    ),
    (textgrid(calls=CALLS, notes=[(0, 9, "rain")]), "'notes'", {"event_label": "calls"}, ONE),
    (
        textgrid(owl=[(0.5, 2.5, "x")], fox=[(3, 4, "x")]),
        "event_label=tier",
        {"event_label": "tier"},
        ONE,
    ),
    ("A\t\t0.5\t2.5\towl\nB\t\t3\t4\tfox", "event_label=5", {"event_label": "5"}, ONE),
]


@pytest.mark.parametrize(
    ("content", "message", "columns", "expected"), SETTLED, ids=[case[1] for case in SETTLED]
)
def test_an_ambiguous_table_is_refused_until_its_columns_are_named(
    save, content, message, columns, expected
):
    path = save(content, "a.txt")
    with pytest.raises(UserError, match=re.escape(message)):
        read_labels(path)
    assert events(path, columns=columns) == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("0 2500000 sil\n2500000 4100000 a", {}, "HTK"),
        ("Name,Start,Duration,Time Format\nowl,100,900,44100 Hz", {}, ":2: the time format"),
        ("start_sample,end,label\n1,2,owl", {"columns": {"onset": "start_sample"}}, "samples"),
        ("start,end,label,present\n1,2,owl,perhaps", {}, ":2: 'perhaps' says neither"),
        ("start,end,label,confidence\n1,2,owl,0.1\n1,2,fox,O.9", {}, ":3: confidence 'O.9'"),
        ("0\t1\towl\t0.1\n1\t2\towl\t0.2\n2\t3\towl\tO.9", {}, ":3: confidence 'O.9'"),
        ("calls\t\t0.5\t2.5\towl\ncalls\t\t3.0\t4.0\t", {}, ":2: .* has no label"),
        ("name,start_seconds,stop_seconds\none.wav,1,2", {}, "known as the event_label"),
        (f"{RAVEN}\tEnd File\n1\tS\t1\t2\towl\ta\n2\tS\t61\t62\towl\tb", {}, "Begin File"),
        (f"{RAVEN}\tSite\n1\tS\t1\t2\towl\tA\n1\tS\t1\t2\towl\tB", {}, "'Site'"),
        ("1700000000\t1700000003\towl", {}, "over a year"),
        ("1\t2\towl", {"columns": {"onset": "Start"}}, "onset=Start: no table has"),
        ("1\t2\towl", {"classes": ["Owl"]}, "no such class. They have owl"),
        (textgrid(calls=CALLS)[:-30], {}, "not a complete TextGrid"),
        (textgrid(calls=CALLS), {"columns": {"event_label": "call"}}, "no table has"),
        ('[{"data": {}, "annotations": []}]', {}, "JSON-MIN"),
    ],
)
def test_what_cannot_be_read_right_is_refused(save, content, options, message):
    with pytest.raises(UserError, match=message):
        events(save(content), **options)


def test_an_extra_column_is_harmless_in_a_table_named_after_its_audio(save):
    path = save("mood,start,end,label\nsad,.5,2.5,owl\nglad,3,4,fox", "a.csv")
    assert events(path, {"site/a.wav": 5}) == ONE


def test_names_without_a_header_or_suffix_are_believed_if_their_audio_is_there(save):
    assert events(save("a\t0.5\t2.5\towl\na\t3\t4\tfox"), {"a.wav": 5}) == ONE


def test_soft_values_are_kept_on_request(save, caplog):
    path = save(READ["soft/a.txt"][0])
    assert len(events(path, min_confidence=0.6)) == 1
    assert "left out 3 rows with a confidence below 0.6" in caplog.text
    soft = read_labels(path, LabelOptions(min_confidence=0)).events
    assert soft["confidence"].tolist() == [0.9, 0.05, 0.5, 0]


def test_soft_segments_that_touch_are_one_event(save):
    values = [0.9, 0.8, 0.1, 0.6]
    path = save("".join(f"{i}\t{i + 1}\tcar\t{value}\n" for i, value in enumerate(values)), "a.txt")
    assert events(path) == [["a", 0, 2, "car"], ["a", 3, 4, "car"]]
    assert events(path, min_confidence=1) == []
    assert len(events(path, min_confidence=0)) == 4


def test_weak_labels_can_be_soft_absent_or_nocall(save):
    text = "file,labels,probability,present\na.wav,owl;fox,.9,1\nb.wav,owl,.1,1\nc.wav,owl,1,0\n"
    labels = read_labels(save(text + "d.wav,nocall,1,1"))
    assert labels.tags.to_numpy().tolist() == [["a.wav", "owl"], ["a.wav", "fox"]]
    assert labels.filenames == ["a.wav", "b.wav", "c.wav", "d.wav"]


def test_chosen_classes_and_missing_audio(save):
    path = save("a.wav\t1\t2\towl\nb.wav\t1\t2\tfox\nb.wav\t3\t4\t\nlost.wav\t1\t2\towl")
    options = LabelOptions(classes=["owl"], skip_missing_audio=True)
    labels = read_labels(path, options, {"a.flac": 5, "b.wav": 5})
    assert labels.events.to_numpy().tolist() == [["a.wav", 1, 2, "owl"]]
    assert labels.filenames == ["a.wav", "b.wav"]


@pytest.mark.parametrize("label", ["♂ song", "غراب", "Ã", "鳥", "올빼미 힝", "’", "Ωα", "🦉"])  # noqa: RUF001
def test_valid_utf8_is_utf8(save, label):
    assert events(save(f"0.500000\t1.250000\t{label}\n"))[0][3] == label


@pytest.mark.parametrize("labels", ["ab", "a", ""])
def test_not_mat(tmp_path, labels):
    path, onsets = tmp_path / "a.wav.not.mat", np.array([[500.0], [3000]])[: len(labels)]
    savemat(path, {"Fs": 32000, "labels": labels, "onsets": onsets, "offsets": onsets + 62.5})
    expected = [["a.wav", 0.5, 0.5625, "a"], ["a.wav", 3, 3.0625, "b"]]
    assert events(tmp_path) == expected[: len(labels)]
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(UserError, match="not a readable"):
        read_labels(path)


CROSSING = "1\tS\t58\t63\towl\t58\tD:\\x\\a.wav"
SEQUENCE = f"{RAVEN}\tFile Offset (s)\tBegin Path"
PIECES = [["D:\\x\\a.wav", 58, 60, "owl"], ["D:\\x\\b.wav", 0, 3, "owl"]]


def test_a_raven_selection_that_runs_into_the_next_file_labels_both(save):
    later = "2\tS\t70\t71\tfox\t10\tD:\\x\\b.wav"
    expected = [*PIECES, ["D:\\x\\b.wav", 10, 11, "fox"]]
    assert events(save(f"{SEQUENCE}\n{CROSSING}\n{later}")) == expected
    path = save(f"{SEQUENCE}\tEnd File\n{CROSSING}\tb.wav\n{later}\tb.wav")
    assert events(path) == expected
    assert events(path, classes=["owl"]) == PIECES


def test_a_raven_table_may_need_the_audio_to_show_where_a_file_ends(save, caplog):
    path, durations = save(f"{SEQUENCE}\tEnd File\n{CROSSING}\tb.wav"), {"a.wav": 60, "b.wav": 60}
    with pytest.raises(UserError, match=r":2: the selection runs from .* --durations"):
        read_labels(path)
    assert events(path, durations) == PIECES
    assert read_labels(path, durations=durations).filenames == [piece[0] for piece in PIECES]
    assert len(events(save(f"{SEQUENCE}\n{CROSSING}"), durations)) == 1
    assert "add the measurement End File" in caplog.text


def test_every_file_in_a_folder_is_read_or_named(save, tmp_path, caplog):
    save(textgrid(calls=CALLS), "labels/a.TextGrid")
    save("1\t2\towl", "elsewhere/b.txt")
    others = ["c.eaf", "deep/d.xlsx", "README.txt", "BirdNET_analysis_params.csv"]
    for name in [*others, "a.wav"]:
        save("no labels", f"labels/{name}")
    (tmp_path / "labels" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "labels" / "loop").symlink_to(tmp_path / "labels")
    assert read_labels(tmp_path / "labels").filenames == ["a", "linked/b"]
    assert all(name in caplog.text for name in others)
    assert "a.wav" not in caplog.text


def test_files_past_the_limits_are_refused(save):
    os.truncate(path := save(""), limits.MAX_TABLE_BYTES + 1_000_000)
    with pytest.raises(UserError, match="201 MB, and the limit"):
        read_labels(path)
    for content, unit in [
        ("\n" * (limits.MAX_TABLE_ROWS + 1), "rows"),
        ("onset,offset,label" + ",x" * limits.MAX_TABLE_COLUMNS, "columns"),
        ("onset,offset,label" + ",x" * 1000 + "\n" * 60_000, "cells"),
    ]:
        with pytest.raises(UserError, match=f"{unit}, and the limit"):
            read_labels(save(content))
