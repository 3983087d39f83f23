"""From a stage's function to its command line. Each parameter is the option of the same name."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar, get_type_hints

from pydantic import BeforeValidator, Field, create_model

from sedsep.config import Config, validate
from sedsep.errors import UserError
from sedsep.external import trust_arguments
from sedsep.files import digest, write_text
from sedsep.limits import check_clip
from sedsep.recipe import COMMANDS

P = ParamSpec("P")
R = TypeVar("R")

SEDSEP = (sys.executable, "-m", "sedsep")

OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | PathLike) else value)
Set = Annotated[Path, "the folder of a set, such as data/train"]
Output = Annotated[Path, "the folder to write"]
DumpFolder = Annotated[Path | None, "where features are kept for reuse (default: OUTPUT/dump)"]
SampleRate = Annotated[int | None, "the rate (default: the corpus's or audio's)"]
ClipSeconds = Annotated[float | None, "clip length (default: the corpus's, or 10)"]
Job = Annotated[int, Field(ge=1), "this job's number, if the work is split into --jobs"]
Jobs = Annotated[int, Field(ge=1), "how many parallel jobs the work is split into"]


def command(function: Callable[P, R]) -> Callable[P, R]:
    """Convert arguments to the parameters' types, so that they can be given as text."""

    @functools.wraps(function)
    def converting(*args: P.args, **kwargs: P.kwargs) -> R:
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        arguments = converted(function, given)
        check_clip(arguments.get("sample_rate"), arguments.get("clip_seconds"))
        if (job := arguments.get("job", 1)) > (jobs := arguments.get("jobs", 1)):
            raise UserError(f"there is no job {job} of {jobs}.")
        return function(**arguments)  # type: ignore[call-arg]

    return converting


def converted(function: Callable[..., object], given: Mapping[str, Any]) -> dict[str, Any]:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {name: (hints[name], ...) for name in given}
    return dict(validate(create_model("Arguments", __base__=Config, **fields), given, "options"))


def function_of(name: str) -> Callable[..., object]:
    module = importlib.import_module(f"sedsep.recipe.{COMMANDS[name].module}")
    return getattr(module, name.replace("-", "_"))


def command_line(name: str, arguments: Mapping[str, Any], config_folder: Path) -> list[str]:
    """The words after `sedsep`. A configuration is written to a file in `config_folder`."""
    words = [name]
    for key, value in arguments.items():
        if isinstance(value, Config):
            text = value.to_yaml()
            value = config_folder / f"config_{digest(text)}.yaml"
            write_text(value, text)
        values = value if isinstance(value, list) else [] if value is None else [value]
        if values:
            words += [f"--{key.replace('_', '-')}", *map(_word, values)]
    return words + list(trust_arguments())


def _word(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
