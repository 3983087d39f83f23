"""Importing networks from outside sedsep: an installed module, or a file in a recipe's local/.

Importing a module runs it, so only trusted modules are imported. The user trusts a module by
naming it in a configuration, with `--trust`, or with `sedsep.trust` or `sedsep.load`. A model
file that names a module does not make it trusted.
"""

import ast
import importlib
import importlib.util
import re
import sys
import traceback
from functools import cache
from importlib.machinery import ModuleSpec
from os import PathLike, fspath
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from sedsep.errors import UserError
from sedsep.files import digest

_LOCAL_NAME = re.compile(r"(?:\./)?local[/.](\w[\w-]*)(?:\.py)?")
_MODULE_NAME = re.compile(r"(?!local\b)\w+(?:\.\w+)+(?<!\.py)")

_trusted: dict[str, Path | None] = {}
"""Each trusted module's name, with its file if it is not an installed module."""


class ExternalModule(NamedTuple):
    module: ModuleType
    source_digest: str
    """Changes when the module's code does. Comments and layout do not count."""


def canonical_name(written: str) -> str | None:
    """`local/conformer.py` or `mypackage.module`; None if `written` has neither form."""
    if match := _LOCAL_NAME.fullmatch(written):
        return f"local/{match[1]}.py"
    return written if _MODULE_NAME.fullmatch(written) else None


def trust(module: str | PathLike[str]) -> None:
    """Allow this process to import `module`: a Python file, or the name of an installed module.

    A file stands for the one of the same name in local/, wherever it lies.

    >>> sedsep.trust("local/conformer.py")
    """
    written = fspath(module)
    name = written if written.endswith(".py") else canonical_name(written)
    if name is None:
        raise UserError(
            f"cannot trust {written!r}: name a file such as local/conformer.py, "
            "or a module such as mypackage.conformer."
        )
    if name.endswith(".py"):
        path = Path(name).expanduser().absolute()
        _trusted[f"local/{path.name}"] = path
    else:
        _trusted[name] = None


def trust_from_config(name: str, config_file: Path | None) -> None:
    """Trust a module that the user's own configuration names.

    local/ is the one beside the conf/ that holds `config_file`. Failing that, the file is the one
    already trusted under this name, or else lies below the current folder.
    """
    parents = config_file.absolute().parents if config_file else ()
    beside = (folder.parent / name for folder in parents if folder.name == "conf")
    if found := next(filter(Path.is_file, beside), None):
        trust(found)
    elif name not in _trusted:
        trust(name)


def trust_arguments() -> list[str]:
    """The options that make another `sedsep` process trust what this one does."""
    return [f"--trust={path or name}" for name, path in _trusted.items()]


def import_trusted(name: str) -> ExternalModule:
    """Import the module with this canonical name, or raise ValueError saying why not."""
    if name not in _trusted:
        raise ValueError(
            f"needs the code in {name}, which runs only if you trust it: pass --trust {name}, "
            f"or in Python call sedsep.trust({name!r}) first"
        )
    path = _trusted[name]
    if path and not path.is_file():
        raise ValueError(
            f"there is no file {path}. Run this in the recipe's folder, or give the file's path "
            "with --trust"
        )
    importlib.invalidate_caches()
    try:
        return _import_file(path, path.read_bytes()) if path else _import_installed(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise ValueError(
                f"there is no module {error.name}. Install it, or add its folder to PYTHONPATH"
            ) from None
        raise ValueError(f"importing {name} failed at {_describe(error, name, path)}") from None


@cache
def _import_installed(name: str) -> ExternalModule:
    module = importlib.import_module(name)
    return ExternalModule(module, _source_digest([module]))


@cache
def _import_file(path: Path, source: bytes) -> ExternalModule:
    """Import `path` from a package of its own, in which `from . import x` finds its neighbours.

    The package's name depends on the path and the source. So two recipes can use the same file
    name, and a notebook sees an edit without a restart.
    """
    package = f"_sedsep_local_{digest([str(path), source.hex()])}"
    spec = ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(path.parent)]
    sys.modules[package] = importlib.util.module_from_spec(spec)
    module = importlib.import_module(f"{package}.{path.stem}")
    names = sorted(name for name in sys.modules if name.startswith(f"{package}."))
    return ExternalModule(module, _source_digest([sys.modules[name] for name in names]))


def _source_digest(modules: list[ModuleType]) -> str:
    files = [Path(getattr(module, "__file__", None) or "") for module in modules]
    return digest([ast.unparse(ast.parse(f.read_bytes())) for f in files if f.suffix == ".py"])


def _describe(error: Exception, name: str, path: Path | None) -> str:
    """`file:line: KindOfError: message`, at the last line of the user's own code that ran."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    own_folder = str(path.parent) if path else name.partition(".")[0]
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        frame
        for frame in frames
        if own_folder in (str(Path(frame.filename).parent), *Path(frame.filename).parts)
    ]
    last = (own or frames)[-1]
    return f"{last.filename}:{last.lineno}: {type(error).__name__}: {error}"
