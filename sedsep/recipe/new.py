"""Making a self-contained recipe for users' own data from the template."""

import shlex
import shutil
import sysconfig
import uuid
from dataclasses import asdict
from pathlib import Path

from sedsep.config import load_config, read_yaml, validate
from sedsep.corpora.own.config import RecordingsConfig
from sedsep.design.recipes import RecipeOptions, design_for_recordings, design_for_soundbank
from sedsep.errors import UserError
from sedsep.recipe import TEMPLATE
from sedsep.recipe.config import RecipeConfig


def create_recipe(
    folder: Path, data: RecordingsConfig | Path, options: RecipeOptions, splits: Path | None = None
) -> None:
    """`data` is recordings or a soundbank, with absolute paths. Nothing is overwritten.

    `splits` is a soundbank's table of splits or groups. Recordings have theirs in `data`.
    """
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder}: exists already. Choose another folder, or remove this one.")
    for source in [data] if isinstance(data, Path) else [*data.labels, data.stems]:
        if source and folder.is_relative_to(source):
            raise UserError(
                f"{folder}: lies in {source}, so would be read as data. Put it outside."
            )
    given = {key: value for key, value in asdict(options).items() if value is not None}
    validate(RecipeConfig, read_yaml(TEMPLATE / "conf" / "recipe.yaml") | given, "options")
    template = load_config(RecipeConfig, TEMPLATE / "conf" / "recipe.yaml")
    if isinstance(data, Path):
        design = design_for_soundbank(data, splits, options, template)
    else:
        design = design_for_recordings(data, options, template)
    partial = folder.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        _copy_template(partial)
        design.write(partial / "conf")
        # Fill an existing empty folder instead of replacing it, since a shell may be in it.
        if folder.exists():
            for entry in partial.iterdir():
                entry.rename(folder / entry.name)
        else:
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _copy_template(folder: Path) -> None:
    unwanted = shutil.ignore_patterns(
        "__pycache__", "data", "downloads", "dump", "exp", "split_record.tsv"
    )
    shutil.copytree(TEMPLATE, folder, ignore=unwanted, copy_function=shutil.copyfile)
    for script in [folder / "run.sh", *folder.glob("utils/*.py")]:
        script.chmod(script.stat().st_mode | 0o111)
    with (folder / "path.sh").open("r+", encoding="utf-8") as file:
        directive, *rest = file.readlines()
        scripts = shlex.quote(sysconfig.get_path("scripts"))
        recorded = ["# The environment that made this recipe.\n", f"PATH={scripts}:$PATH\n\n"]
        file.seek(0)
        file.writelines([directive, *recorded, *rest])
