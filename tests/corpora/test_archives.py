import errno
import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from sedsep.downloads.archives import DamagedArchive, merge, unpack
from sedsep.errors import UserError


def write_archive(path, names, links=()):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as file:
            for name in names:
                file.writestr(name, b"sound")
        return path
    with tarfile.open(path, "w:gz") as file:
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, str(target)
            file.addfile(member)
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = 5
            file.addfile(member, io.BytesIO(b"sound"))
    return path


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
@pytest.mark.parametrize("member", ["../outside", "{}/outside"])
def test_nothing_is_written_outside(tmp_path, name, member):
    archive = write_archive(tmp_path / name, [member.format(tmp_path)])
    with pytest.raises(DamagedArchive, match="points outside"):
        unpack(archive, tmp_path / "out")
    assert not (tmp_path / "outside").exists()


def test_links_and_macos_litter_are_passed_over(tmp_path, disk):
    names = ["up/a.wav", "up/._a.wav", "__MACOSX/b"]
    unpack(write_archive(tmp_path / "a.tar.gz", names, [("up", tmp_path)]), tmp_path / "out")
    assert disk.files(tmp_path) == ["a.tar.gz", "out/up/a.wav"]


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_an_archive_cut_anywhere_is_caught(tmp_path, name):
    whole = write_archive(tmp_path / name, ["a.wav", "b.wav"]).read_bytes()
    for number, cut in enumerate([whole[9:], *(whole[:end] for end in range(len(whole)))]):
        (tmp_path / name).write_bytes(cut)
        with pytest.raises(DamagedArchive):
            unpack(tmp_path / name, tmp_path / str(number))


def test_unpacking_stops_before_the_disk_is_full(tmp_path, free_space):
    free_space(4)
    with pytest.raises(UserError, match=r"unpacking a\.wav needs"):
        unpack(write_archive(tmp_path / "a.zip", ["a.wav"]), tmp_path / "out")


@pytest.mark.parametrize("another_disk", [False, True])
def test_merging_keeps_what_is_there(tmp_path, disk, monkeypatch, another_disk):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    for name in ("new/a/edited", "new/a/b/added", "old/a/edited"):
        disk.write(tmp_path / name, name)
    if another_disk:
        monkeypatch.setattr(Path, "rename", refuse)
    merge(tmp_path / "new", tmp_path / "old")
    contents = [(tmp_path / "old" / name).read_text() for name in disk.files(tmp_path / "old")]
    assert contents == ["new/a/b/added", "old/a/edited"]
