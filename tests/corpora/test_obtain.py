import hashlib
import itertools
import logging
import multiprocessing
import os
import sys

import pytest

from sedsep.cli.main import main
from sedsep.corpora import desed, fuss
from sedsep.errors import UserError

pytestmark = pytest.mark.usefixtures("server", "free_space")

DRY, REVERBERANT = "FUSS_ssdata.tar.gz", "FUSS_ssdata_reverb.tar.gz"
HEADER = "filename\tonset\toffset\tevent_label\n"


@pytest.fixture
def publish(server, disk, tmp_path):
    """Serves an archive of `publish.folder`, after adding stand-in audio and other files to it."""

    def publish(name, audio=(), files=None):
        disk.audio(publish.folder, audio)
        for path, contents in (files or {}).items():
            disk.write(publish.folder / path, contents)
        # Separate files, since tar would store the stand-ins as links to one another.
        for path in disk.files(publish.folder):
            disk.write(publish.folder / path, (publish.folder / path).read_bytes())
        server.files[name] = disk.pack(publish.folder, name)

    publish.folder = tmp_path / "published"
    return publish


@pytest.fixture
def fuss_archives(server, disk, publish, monkeypatch):
    for name in ("ssdata", "ssdata_reverb"):
        disk.fuss(publish.folder / name, "train", 2)
        publish(f"FUSS_{name}.tar.gz")
    checksum = hashlib.sha256(server.files[DRY]).hexdigest()
    monkeypatch.setattr(fuss.downloads, "CHECKSUMS", {"ssdata": f"sha256:{checksum}"})
    return server.files


@pytest.fixture
def desed_archives(disk, publish, monkeypatch):
    monkeypatch.setattr(desed.downloads, "CHECKSUMS", {})
    tables = {
        "metadata/train/weak.tsv": "filename\tevent_labels\na.wav\tDog\nb.wav\tCat\n",
        "metadata/validation/validation.tsv": f"{HEADER}c.wav\t0\t1\tDog\n",
    }
    publish("audioset_metadata.tar.gz", files=tables)
    table = {"dataset/metadata/eval/public.tsv": f"{HEADER}d.wav\t0\t1\tDog\n"}
    publish("DESED_public_eval.tar.gz", ["dataset/audio/eval/public/d.wav"], table)
    for split in ("train", "validation"):
        disk.soundscapes(publish.folder / "dcase_synth", f"{split}/synthetic21_{split}", 2)
    publish("dcase_synth.zip")


def test_fuss_is_announced_fetched_once_and_readable(root, server, fuss_archives, caplog):
    with caplog.at_level(logging.INFO, "sedsep"):
        fuss.obtain(root, download=True)
    assert caplog.messages[:2] == [
        "To obtain: ssdata (8.9 GB; licence: CC BY 4.0).",
        "To obtain: ssdata_reverb (7.9 GB; licence: CC BY 4.0).",
    ]
    assert [len(each.clips) for each in fuss.read_sets(root)] == [2, 2]
    assert not list(root.rglob("*.tar.gz*"))
    fuss.obtain(root, download=True)
    paths = [path for path, _ in server.requests]
    assert paths == [f"/record/3743844/files/{name}" for name in (DRY, REVERBERANT)]


def test_remixing_adds_sounds_and_rooms(root, fuss_archives, publish):
    files = ["fsd_data/train/sound/1.wav", "rir_data/train/rirs_1/background.wav"]
    for file in files:
        publish(f"FUSS_{file.partition('/')[0]}.tar.gz", [file])
    fuss.obtain(root, remixing=True, download=True)
    assert all((root / file).is_file() for file in files)


def test_a_finished_corpus_is_not_written_to(root, server, disk):
    for name in ("ssdata", "ssdata_reverb"):
        disk.fuss(root / name, "train", 1)
    before = {path: path.stat().st_mtime_ns for path in (root, *root.rglob("*"))}
    fuss.obtain(root, download=True)
    assert {path: path.stat().st_mtime_ns for path in (root, *root.rglob("*"))} == before
    assert not server.requests


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (["disguised page"], "a web page"),
        (["cut without length"], "its sha256 is"),
        ([None, "cut without length"], "truncated or damaged"),
    ],
)
def test_a_bad_download_is_not_reused(root, server, fuss_archives, faults, cause):
    server.faults = list(faults)
    with pytest.raises(UserError, match=f"{cause}.*deleted"):
        fuss.obtain(root, download=True)
    assert not (root / "ssdata_reverb").exists()
    fuss.obtain(root, download=True)
    assert [len(each.clips) for each in fuss.read_sets(root)] == [2, 2]


@pytest.mark.parametrize("name", [DRY, f"downloads/{DRY}?download=1"])
def test_a_hand_placed_archive_is_checked_and_kept(root, server, disk, fuss_archives, name, caplog):
    disk.write(root / name, fuss_archives[DRY][:-1])
    with pytest.raises(UserError, match="Replace it"):
        fuss.obtain(root, download=True)
    assert disk.files(root) == [name]
    disk.write(root / name, fuss_archives[DRY])
    fuss.obtain(root, download=False)
    assert [each.name for each in fuss.read_sets(root)] == ["fuss_dry_train"]
    assert f"put {REVERBERANT} from {server.url}/record/3743844" in caplog.text
    assert (root / name).exists() and not server.requests


@pytest.mark.parametrize("corpus", [desed, fuss])
def test_a_wrong_path_is_an_error_without_downloads(root, server, corpus):
    with pytest.raises(UserError, match=r"Correct the path in db\.sh"):
        corpus.obtain(root, download=False)
    assert not root.exists() and not server.requests


def test_too_small_a_disk_is_refused_at_once(root, server, free_space):
    free_space(10e9)
    with pytest.raises(UserError, match=r"needs at least 16\.8GB"):
        fuss.obtain(root, download=True)
    assert not server.requests


def test_an_archive_of_unexpected_layout_is_kept(root, publish, fuss_archives):
    publish(REVERBERANT, ["elsewhere/a.wav"])
    with pytest.raises(UserError, match=r"holds no train_example_list\.txt"):
        fuss.obtain(root, download=True)
    assert len(list(root.rglob(REVERBERANT))) == 1


def test_desed_by_default_takes_the_rendered_set(root, server, desed_archives, caplog):
    desed.obtain(root, download=True, base_url=f"{server.url}/mirror/")
    assert server.requests[-1] == ("/mirror/record/6026841/files/dcase_synth.zip", None)
    assert "YouTube" in caplog.text and "audio/train/weak" in caplog.text
    usable = {each.name: len(each.clips) for each in desed.read_sets(root) if len(each.clips)}
    assert usable == {"synthetic_train": 2, "synthetic_validation": 2, "public_eval": 1}


def test_desed_2020_keeps_only_its_backgrounds(root, server, disk, publish, desed_archives):
    disk.jams(publish.folder / "audio/train/synthetic20_train/soundscapes/0.jams", [("Dog", 1, 1)])
    publish("DESED_synth_dcase20_train_val_jams.tar.gz")
    publish("DESED_synth_soundbank.tar.gz", ["audio/train/soundbank/foreground/Dog/1.wav"])
    others = [("DCASE2018-task5-dev", 23), ("TUT-acoustic-scenes-2017-development", 10)]
    for prefix, volumes in others:
        meta = "audio/room.wav\tother\t1\naudio/1.wav\tcooking\t1\naudio/2.wav\thome\t1\n"
        publish(f"{prefix}.meta.zip", files={f"{prefix}/meta.txt": meta})
        for volume in range(1, volumes + 1):
            name = "room" if volume == volumes else volume
            publish(f"{prefix}.audio.{volume}.zip", [f"{prefix}/audio/{name}.wav"])
    server.faults = [None] * 10 + [404]
    with pytest.raises(UserError, match="404"):
        desed.obtain(root, 2020, download=True)
    for _ in range(2):
        desed.obtain(root, 2020, download=True)
        assert len(server.requests) == 4 + 24 + 11 + 1
    assert disk.files(root / "audio/train/soundbank") == [
        "background/sins/room.wav",
        "background/tut-scenes-2017-dev/2.wav",
        "foreground/Dog/1.wav",
    ]
    assert [render.audio.name for render in desed.pending_renders(root)] == ["0.wav"]


def obtain_until_killed(root, changes):
    """Ends the process, with no cleaning up, just before change number `changes` to the disk."""
    count = itertools.count()

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.remove", "os.rmdir")) and next(count) == changes:
            os._exit(9)

    sys.addaudithook(watch)
    desed.obtain(root, download=True)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_point_is_finished_by_a_rerun(root, disk, desed_archives):
    def contents(folder):
        return {name: (folder / name).read_bytes() for name in disk.files(folder)}

    desed.obtain(root, download=True)
    for changes in itertools.count():
        again = root.with_name(str(changes))
        process = multiprocessing.get_context("fork").Process(
            target=obtain_until_killed, args=(again, changes)
        )
        process.start()
        process.join()
        desed.obtain(again, download=True)
        assert contents(again) == contents(root)
        if process.exitcode != 9:
            break
    assert process.exitcode == 0 and changes > 30


@pytest.fixture
def stage_0(repository, tmp_path, monkeypatch, capsys):
    """Runs stage 0 of a recipe in egs/ on the full corpus. Returns its status and its errors."""
    for name in ("DESED", "FUSS"):
        monkeypatch.delenv(name, raising=False)

    def stage_0(recipe):
        options = [f"--recipe-dir={repository / 'egs' / recipe}", f"--workdir={tmp_path / 'work'}"]
        return main(["obtain", "--corpus=full", *options]), capsys.readouterr().err

    return stage_0


def test_a_missing_scaper_is_found_before_any_download(stage_0, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "scaper", None)
    status, errors = stage_0("desed_fuss")
    assert status == 1 and "needs Scaper" in errors and not server.requests


def test_the_rendered_set_needs_no_scaper(stage_0, desed_archives, monkeypatch):
    monkeypatch.setitem(sys.modules, "scaper", None)
    assert stage_0("desed")[0] == 0


def test_room_for_both_corpora_is_checked_first(stage_0, server, free_space, monkeypatch):
    monkeypatch.setitem(sys.modules, "scaper", os)
    # FUSS alone peaks at 8.9 + 2 * 7.9 = 24.7 GB, and DESED's known sizes add 3.6 GB.
    free_space(26e9)
    status, errors = stage_0("desed_fuss")
    assert status == 1 and "28.3GB while it is unpacked" in errors and not server.requests


def test_a_wrong_path_is_found_before_the_other_corpus_is_downloaded(stage_0, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "scaper", os)
    monkeypatch.setenv("FUSS", "nowhere")
    status, errors = stage_0("desed_fuss")
    assert status == 1 and "holds neither ssdata/" in errors and not server.requests


@pytest.mark.parametrize("given", [".", "fuss_dev"])
def test_fuss_is_found_where_its_authors_scripts_put_it(root, server, disk, given):
    for name in ("ssdata", "ssdata_reverb"):
        disk.fuss(root / "fuss_dev" / name, "train", 1)
    files = ["fsd_data/train/sound/1.wav", "rir_data/train/rirs_1/background.wav"]
    disk.audio(root / "fuss_sources_and_rirs", files)
    fuss.obtain(root / given, remixing=True, download=True)
    assert not server.requests
    found = fuss.sets.find_folder(root / given, "fsd_data")
    assert found.samefile(root / "fuss_sources_and_rirs/fsd_data")


@pytest.mark.parametrize("given", [".", "dataset"])
def test_the_soundbank_of_2020_is_found_beside_the_dataset(root, server, disk, given, caplog):
    disk.jams(root / "dataset/audio/train/synthetic20/soundscapes/0.jams", [("Dog", 1, 1)])
    bank = root / "synthetic/audio/train/soundbank"
    disk.audio(bank, ["foreground/Dog/1.wav", "background/sins/room.wav"])
    desed.obtain(root / given, 2020, download=False)
    assert "lacks soundbank" not in caplog.text and "lacks sins" not in caplog.text
    (render,) = desed.pending_renders(root / given, 2020)
    assert render.foreground.samefile(bank / "foreground")


def test_faults_in_a_published_corpus_only_warn(repository, root, disk, monkeypatch, caplog):
    disk.soundscapes(root, "train/synthetic21_train", 2)
    disk.audio(root / "audio/eval/public", ["a.wav"])
    disk.write(root / "metadata/eval/public.tsv", f"{HEADER}a.wav\t9\t11\tDog\n")
    monkeypatch.setenv("DESED", str(root))
    options = [f"--recipe-dir={repository / 'egs/desed'}", f"--workdir={root.parent / 'work'}"]
    assert main(["prepare", "--corpus=full", *options]) == 0
    assert "DESED is used as published" in caplog.text
