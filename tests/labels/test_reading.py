import csv
import json
import re
import unicodedata

import pandas as pd
import pytest

from sedsep.errors import UserError
from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.reading import read_durations, read_labels

HEADER = "filename\tonset\toffset\tevent_label\n"
CLEAN = HEADER + "a.wav\t0.5\t2\tDog\nquiet.wav\t\t\t\nb.wav\t62.25\t3723.5\tMésange bleue\n"
EVENTS = [["a.wav", 0.5, 2.0, "Dog"], ["b.wav", 62.25, 3723.5, "Mésange bleue"]]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"


def rows(labels):
    return labels.events.to_numpy().tolist()


SAVED = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "commas and spaces": CLEAN.replace("\t", ", "),
    "decimal commas": re.sub(r"\.(?=\d)", ",", CLEAN.replace("\t", ";")),
    "quoted": re.sub(r"[^\t\n]+", r'"\g<0>"', CLEAN).replace("\t", ","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "headings": CLEAN.replace(HEADER, "File Name\t START (s)\tEnd_Time_sec\tClass\n"),
    "title": "Garden survey, 2024\nRecording,north,Species,all\n\n" + CLEAN,
    "title without header": "Garden survey\n\n" + CLEAN.removeprefix(HEADER),
    "blank rows": CLEAN.replace("\n", "\n\n\t\t\t\n  \n"),
    "trailing tabs": CLEAN.replace("\n", "\t\n"),
    "short row": CLEAN.replace("\t\t\t", ""),
    "from R": CLEAN.replace("\t\t\t", "\tNA\tNA\tNA"),
    "joined files": CLEAN.replace("quiet", HEADER + "# second day\nquiet"),
    "units": CLEAN.replace(HEADER, HEADER + "\t(s)\t(s)\t\n").replace("0.5", "0.5 s"),
    "clock": CLEAN.replace("62.25", "1:02.25").replace("3723.5", "1:02:03,5"),
    "thousands": CLEAN.replace("3723.5", "3,723.5"),
    "look-alikes": unicodedata.normalize("NFD", CLEAN.replace(" ", "\xa0")),
    "reordered": ',label,end,start,file,notes\n0,Dog,2,0.5,a.wav,"far,\nfaint"\n1,,,,quiet.wav\n'
    "2,Mésange bleue,3723.5,62.25,b.wav,",
    "duration": CLEAN.replace("offset", "duration")
    .replace("\t2\t", "\t1.5\t")
    .replace("3723.5", "3661.25"),
    "tut": "a.wav\thome\t0.5\t2\tDog\tmixture\ta1\nquiet.wav\thome\n"
    "b.wav\thome\t62.25\t3723.5\tMésange bleue\tmixture\tb1\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_means_the_same_however_it_was_saved(save, way):
    labels = read_labels(save(SAVED[way]))
    assert (labels.kind, labels.filenames) == ("strong", ["a.wav", "quiet.wav", "b.wav"])
    assert list(labels.events) == EVENT_COLUMNS
    assert rows(labels) == EVENTS


FAULTS = [
    (HEADER + "a.wav\t1\t2\tDog\n\nk.wav\t3.4\t2.1\tDog\n", r":4: offset 2.1 is before onset 3.4"),
    ('Title\nstart,end,label,notes\n1,2,Dog,"a\nb"\nsoon,2,Dog,\n', ":5: onset 'soon' is not a"),
    (HEADER + "a.wav\t1\tinf\tDog\n", ":2: offset 'inf' is not a time"),
    (HEADER + "a.wav\t-1\t2\tDog\n", ":2: onset -1 is negative"),
    (HEADER + "a.wav\t1\t\tDog\n", ":2: the event lacks"),
    (HEADER + "a.wav\t\t\tDog\n", ":2: the event lacks"),
    (HEADER + "a.wav\t1\t2\t\n" * 3, ":2: .* has no label.* 2 more rows"),
    (HEADER + "a.wav\t1\t2\tDog\n\t3\t4\tDog\n", ":3: the filename is blank"),
    (HEADER + "a.wav\t0.5\t1,234\tDog\n", ":2: offset 1,234 could have a decimal mark"),
    (HEADER + "a.wav\t950\t1,234\tDog\n", ":2: offset 1,234 could have a decimal mark"),
    (HEADER + "a.wav\t0,5\t1.234\tDog\n", ":2: offset 1.234 could have a decimal mark"),
    (CLEAN + "Total\n", ":5: 'Total' seems to be a row of totals"),
    ("onset,offset,label\n0,5,1,5,Dog\n", ":2: 5 cells, for the 3 columns"),
    ("0,5,1,5,Dog\n", ":1: 5 cells"),
    ('onset,offset,label\n1,2,Cat\n1,2,"Dog\n3,4,Cat\n', ":3: a cell opens with a quotation"),
    ('1\t2\t"Dog\n3\t4\tCat"\n', ":1: the event_label runs over several lines"),
    ("0.5 1.5 Dog\n2\t3\tCat\n", ":1: onset '0.5 1.5 Dog' is not a time"),
    ("filename,onset_ms,offset_ms,label\na.wav,1,2,Dog\n", "known as the onset in seconds"),
    ("filename,onset,label\na.wav,1,Dog\n", "known as the offset"),
    ("filename,onset,offset,bird\na.wav,1,2,Owl\n", "'bird' is known as the event_label"),
    ("filename,bird\na.wav,Owl\n", "'bird' is known as the event_label"),
    (RAVEN + "\tSpecies\tClass\n1\tS\t1\t1\t2\t0\t9\tOwl\tsong\n", "'Species' and 'Class' could"),
    (RAVEN + "\tTag\tBegin File\n1\tS\t1\t1\t2\t0\t9\tx\ta\n2\tS\t1\t7\t8\t0\t9\tx\tb", "Offset"),
    (RAVEN + "\tTag\tFile Offset (s)\n1\tS\t1\t61\t62\t0\t9\tx\t1\n", ":2: .* Begin File"),
    ("Dear reader,\nthere are no labels here.\n", "found no table"),
    (b"RIFF\x24\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01", "not a text file"),
    ('{"events": [\n{"onset": 1,]}', ":2: not valid JSON"),
    ('{"classes": []}', "lacks 'events'"),
    ('{"events": [1]}', "not a label file"),
    ('[{"onset": 2, "offset": 1, "label": "Dog"}]', ", event 1: offset 1.0 is before"),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[fault[1] for fault in FAULTS])
def test_a_fault_is_named(save, content, message):
    with pytest.raises(UserError, match=rf"labels\.tsv.*{message}"):
        read_labels(save(content))


def test_decimal_commas_may_have_three_decimals(save):
    assert rows(read_labels(save("0;9,971;Dog\n1,250;10;Cat\n", "a.csv"))) == [
        ["a", 0, 9.971, "Dog"],
        ["a", 1.25, 10, "Cat"],
    ]


def test_labels_stay_text(save):
    names = ["NA", "1", "007", "nan", "-", "call", '"chip" call', "#2", "song, faint"]
    labels = read_labels(save("".join(f"1\t2\t{name}\n\\\t100\t900\n" for name in names)))
    assert labels.events["event_label"].tolist() == names


def test_weak_and_unlabelled_tables(save):
    weak = read_labels(save('filename,event_labels\na.wav,"Dog, Cat"\nb.wav,\na.wav,Dog\n'))
    assert (weak.kind, weak.filenames, len(weak.events)) == ("weak", ["a.wav", "b.wav"], 0)
    assert weak.tags.to_numpy().tolist() == [["a.wav", "Dog"], ["a.wav", "Cat"]]
    for text in ("filename\na.wav\nb.wav\n", "a.wav\nb.wav", "file;notes\na.wav;wind\nb.wav;"):
        unlabelled = read_labels(save(text))
        assert (unlabelled.kind, unlabelled.filenames) == ("unlabelled", ["a.wav", "b.wav"])


def test_a_raven_selection_counts_once(save):
    text = RAVEN + "\tAnnotation\tSpecies\n"
    text += "1\tWaveform 1\t1\t1\t2\t0\t9\t\t\n1\tSpectrogram 1\t1\t1\t2\t0\t9\t\tOwl\n"
    text += "2\tSpectrogram 1\t1\t1\t2\t20\t90\t\tOwl\n"
    assert rows(read_labels(save(text, "a.Table.1.selections.txt"))) == [["a", 1, 2, "Owl"]] * 2


def test_a_raven_sequence_is_timed_within_each_file(save):
    text = RAVEN + "\tBegin File\tBegin Path\tFile Offset (s)\tSpecies\n"
    text += "1\tS\t1\t1.23456\t2\t0\t9\ta.wav\tD:\\x\\a.wav\t1.2346\tOwl\n"
    text += "2\tS\t1\t3605.1\t3606.3\t0\t9\tb.wav\tD:\\x\\b.wav\t5.1\tOwl\n"
    assert rows(read_labels(save(text))) == [
        ["D:\\x\\a.wav", 1.23456, 2, "Owl"],
        ["D:\\x\\b.wav", 5.1, 6.3, "Owl"],
    ]


def test_raven_tables_joined_by_hand_keep_their_times(save):
    text = RAVEN + "\tTag\tfilename\n1\tS\t1\t1\t2\t0\t9\tx\ta\n1\tS\t1\t1\t2\t0\t9\tx\tb\n"
    assert rows(read_labels(save(text))) == [["a", 1, 2, "x"], ["b", 1, 2, "x"]]


def test_a_folder_names_recordings_by_path(save, tmp_path):
    save(RAVEN + "\n", "siteA/a.Table.1.selections.txt")
    save("1\t2\tOwl\n1\t2\tOwl\n", "siteB/a.2024.txt")
    save("1\t2\tOwl\n3\t4\tOwl\n", "siteB/a.2024.ann")
    save("", "siteB/b.TXT")
    for stray in ("README.txt", "siteA/._a.txt", "siteA/a.WAV"):
        save("no labels", stray)
    labels = read_labels(tmp_path)
    assert labels.filenames == ["siteA/a", "siteB/a.2024", "siteB/b"]
    assert rows(labels) == [["siteB/a.2024", 1, 2, "Owl"], ["siteB/a.2024", 3, 4, "Owl"]]


def test_tables_in_two_folders_mean_their_own_recordings(save, tmp_path):
    for site in ("siteA", "siteB"):
        save(HEADER + "0001.wav\t1\t2\tOwl\n", f"{site}/labels.tsv")
    labels = read_labels(tmp_path)
    assert labels.filenames == labels.events["filename"].tolist()
    assert labels.filenames == ["siteA/0001.wav", "siteB/0001.wav"]


def test_a_folder_needs_labels_of_one_kind(save, tmp_path):
    with pytest.raises(UserError, match="holds no label files"):
        read_labels(tmp_path)
    save("filename\tevent_labels\na.wav\tDog\n", "one.tsv")
    save("filename\tevent_labels\na.wav\tDog,Cat\n", "two.tsv")
    assert read_labels(tmp_path).tags["event_label"].tolist() == ["Dog", "Cat"]
    save(CLEAN)
    with pytest.raises(UserError, match=r"labels\.tsv is strong, two\.tsv is weak"):
        read_labels(tmp_path)


def test_plain_jams(save):
    data = [{"time": 1.1, "duration": 2.2, "value": "Dog", "confidence": None}]
    document = {"annotations": [{"namespace": "tag_open", "data": data}]}
    assert rows(read_labels(save(json.dumps(document), "a.jams"))) == [["a", 1.1, 3.3, "Dog"]]


@pytest.mark.parametrize(
    "text",
    [
        "filename\tduration\na.wav\t10\nb.wav\t62.5\na.wav\t10.0\n",
        "\ufeffLengths\r\n\r\nDuration (s);File;Rate\r\n10;a.wav;16000\r\n1:02,5;b.wav;8000\r\n;;",
        "a.wav,10\nb.wav,62.5",
    ],
)
def test_durations(save, text):
    assert read_durations(save(text)) == {"a.wav": 10, "b.wav": 62.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.wav\t10\na.wav\t9\n", r":1: a\.wav lasts 10.0 s here and 9.0 s"),
        ("a.wav\t10\nb.wav\t0\n", r":2: b\.wav needs a duration"),
        (CLEAN, "known as the duration"),
    ],
)
def test_faulty_durations(save, text, message):
    with pytest.raises(UserError, match=message):
        read_durations(save(text))


@pytest.mark.parametrize(
    "name",
    [
        "desed-metadata/validation/validation.tsv",
        "desed-metadata/eval/public.tsv",
        "desed-metadata/train/synthetic.tsv",
        "desed-predictions/predictions0.5.csv",
    ],
)
def test_desed_tables_agree_with_pandas(shared_data, name):
    separator = "," if name.endswith(".csv") else "\t"
    expected = pd.read_csv(shared_data / name, sep=separator, dtype=str)
    expected = expected.astype({"onset": float, "offset": float})
    labels = read_labels(shared_data / name)
    assert rows(labels) == expected[EVENT_COLUMNS].dropna().to_numpy().tolist()
    assert labels.filenames == expected["filename"].unique().tolist()


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("audacity/spinetail.txt", (0, 1, 2)),
        ("tut/a001.ann", (0, 1, 2)),
        ("tut/street_fold1_detected.txt", (1, 2, 3)),
        ("tut/street_fold1_reference.txt", (2, 3, 4)),
        ("raven/Recording_1_Segment_02.Table.1.selections.txt", (3, 4, 7)),
    ],
)
def test_real_files(shared_data, name, columns):
    path, (onset, offset, label) = shared_data / "label-files" / name, columns
    lines = csv.reader(path.read_text().splitlines(), delimiter="\t")
    expected = [
        [float(cells[onset]), float(cells[offset]), cells[label]]
        for cells in lines
        if cells[0] not in ("\\", "Selection")
    ]
    assert [row[1:] for row in rows(read_labels(path))] == expected


def test_scaper_jams_agrees_with_its_text_file_and_yields_to_it(shared_data):
    folder = shared_data / "label-files" / "jams"
    jams, text = (
        read_labels(folder / f"reverb_soundscape_20200501_44100{suffix}").events
        for suffix in (".jams", ".txt")
    )
    pd.testing.assert_frame_equal(jams[EVENT_COLUMNS], text)
    assert len(read_labels(folder).events) == len(text) + len(read_labels(folder / "7.txt").events)
