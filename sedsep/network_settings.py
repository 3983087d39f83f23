"""Choosing a network by the `type` in its configuration."""

import importlib
import inspect
import logging
import pkgutil
from types import ModuleType
from typing import Any

from pydantic import (
    BeforeValidator,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    model_serializer,
)

from sedsep import external
from sedsep.config import Config, UsersConfig
from sedsep.errors import UserError

logger = logging.getLogger(__name__)


class TypedSettings(Config):
    """The base of the `Settings` class that each encoder, head and separator module defines."""

    type: str
    source_digest: str | None = None
    """Filled in for a module from outside sedsep, so that edited code makes a new experiment."""

    @model_serializer(mode="wrap")
    def _without_empty_digest(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        values = serialize(self)
        if self.source_digest is None:
            values.pop("source_digest", None)
        return values

    def check_output(self, output: Any, **sizes: int) -> None:
        """Fail clearly unless the network returned a real tensor whose axes have these sizes."""
        expected, shape = list(sizes.values()), getattr(output, "shape", None)
        if shape is None or list(shape) != expected or output.is_complex():
            found = f"a {type(output).__name__}" if shape is None else f"{output.dtype} {[*shape]}"
            raise UserError(
                f"{self.type}: the network returned {found}. It must return a real tensor "
                f"[{', '.join(sizes)}], which is {expected} here. See docs/new-network.md."
            )


def chosen_from(base: type[TypedSettings], default: str | None = None) -> BeforeValidator:
    """Reads a mapping as the `Settings` of the module that its `type` names.

    That is a module of the package which defines `base`, or a trusted one from outside sedsep.
    """
    package = importlib.import_module(base.__module__)

    def read(values: Any, info: ValidationInfo) -> Any:
        if not isinstance(values, dict):
            return values
        written = str(values.get("type", default))
        built_in = [module.name for module in pkgutil.iter_modules(package.__path__)]
        if written in built_in:
            return importlib.import_module(f"{package.__name__}.{written}").Settings(**values)
        if (name := external.canonical_name(written)) is None:
            raise ValueError(
                f"`type` must be one of {', '.join(built_in)}; or your own network, as "
                "local/FILE.py or PACKAGE.MODULE"
            )
        if isinstance(info.context, UsersConfig):
            external.trust_from_config(name, info.context.file)
        module, source_digest = external.import_trusted(name)
        if values.get("source_digest", source_digest) != source_digest:
            logger.warning("%s has been edited since the model was trained with it.", name)
        settings = _settings_class(module, name, base)
        return settings(**values | {"type": name, "source_digest": source_digest})

    return BeforeValidator(read)


def _settings_class(module: ModuleType, name: str, base: type[TypedSettings]) -> Any:
    settings = getattr(module, "Settings", None)
    if not (inspect.isclass(settings) and issubclass(settings, base)):
        raise ValueError(
            f"{name} must define a class `Settings` that derives from one of those in "
            f"{base.__module__}. See docs/new-network.md"
        )
    if missing := sorted(settings.__abstractmethods__):
        raise ValueError(f"{name}: `Settings` must define `{'` and `'.join(missing)}`")
    return settings
