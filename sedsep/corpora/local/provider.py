"""A corpus that consists of hand-written sets, and the script that may write them."""

import os
import subprocess
from pathlib import Path

from sedsep.corpora.local.info import read_info
from sedsep.corpora.ownership import (
    folders_with,
    generated_names,
    hand_written_folders,
    set_folders,
)
from sedsep.corpora.provider import Contents, CorpusProvider
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import UserError

SCRIPT = Path("local", "data.sh")
STANDARD_ERROR = 2


class Provider(CorpusProvider):
    def prepare(self, frame_seconds: float, report: ValidationReport) -> Contents:
        """This gives only the name, since `read_and_check` adds hand-written sets to any corpus."""
        data = self.workdir / "data"
        for folder in unfinished_folders(data):
            report.fatal.append(
                f"{folder}: has no clips.tsv, which lists the audio in a column `path`."
            )
        if not hand_written_folders(data):
            report.fatal.append(
                f"{data}: holds no set. {SCRIPT} has to write a folder for each below its first "
                "argument, such as train/ with clips.tsv and events.tsv."
            )
        return Contents(self.recipe_dir.resolve().name, ())

    def inputs(self) -> list[Path]:
        return [self.recipe_dir / SCRIPT, *hand_written_folders(self.workdir / "data")]


def run_script(recipe_dir: Path, data: Path) -> None:
    """Run `local/data.sh DATA_DIR` in the recipe's folder. Its output counts as logging."""
    script = recipe_dir / SCRIPT
    is_program = os.access(script, os.X_OK) and script.read_bytes().startswith(b"#!")
    command = [*([] if is_program else ["bash"]), str(script), str(data)]
    try:
        status = subprocess.run(command, cwd=recipe_dir, stdout=STANDARD_ERROR).returncode
    except OSError as error:
        raise UserError(f"{script}: cannot be run: {error.strerror}. Check its #! line.") from None
    if status:
        raise UserError(f"{script} failed with status {status}. Its own messages are above.")


def unfinished_folders(data: Path) -> list[Path]:
    """Folders that have labels or Kaldi's list of audio, but are not sets."""
    begun = folders_with(data, ("events.tsv", "tags.tsv", "wav.scp"))
    return [folder for folder in begun if folder not in set_folders(data)]


def has_new_sets(data: Path) -> bool:
    """Whether the user has begun a set under a name that sedsep has not written."""
    names = {folder.name for folder in [*set_folders(data), *unfinished_folders(data)]}
    return bool(names - generated_names(data))


def is_whole_corpus(data: Path) -> bool:
    """Whether there are hand-written sets both to train on and to hold out.

    An edited set does not count while sets that sedsep wrote with it are still there.
    """
    folders = hand_written_folders(data)
    if folders != set_folders(data):
        folders = [folder for folder in folders if folder.name not in generated_names(data)]
    uses = {use for folder in folders for use in read_info(folder).uses}
    return "train" in uses and len(uses) > 1
