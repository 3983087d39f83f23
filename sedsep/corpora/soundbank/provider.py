"""A soundbank in stages 0 and 1."""

from pathlib import Path

from sedsep.corpora.provider import Contents, CorpusProvider
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import UserError
from sedsep.soundscapes.soundbank import scan_soundbank


class Provider(CorpusProvider):
    def check_needs(self) -> None:
        if not (self.folder and self.folder.is_dir()):
            raise UserError(
                f"{self.folder}: no such folder. A soundbank is a folder of sounds by class."
            )

    def prepare(self, frame_seconds: float, report: ValidationReport) -> Contents:
        assert self.folder is not None
        splits = self.config.soundbank_splits
        splits = splits and self.recipe_dir / splits.expanduser()
        sounds = scan_soundbank(self.folder, self.config.seed, splits, self.history)
        # A folder that is just called "soundbank" is known by its parent.
        named = self.folder.parent if self.folder.name == "soundbank" else self.folder
        classes = sorted(set(sounds.loc[sounds["role"] == "foreground", "label"]))
        return Contents(named.name, classes, sounds=sounds)

    def inputs(self) -> list[Path]:
        splits = self.config.soundbank_splits
        return [
            path for path in (self.folder, splits and self.recipe_dir / splits.expanduser()) if path
        ]
