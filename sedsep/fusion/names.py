"""The type of an integration's name in a configuration."""

from typing import Annotated

from pydantic import AfterValidator

from sedsep.fusion import INTEGRATIONS


def _known(name: str) -> str:
    if name not in INTEGRATIONS:
        raise ValueError(f"'{name}' is not one of {', '.join(INTEGRATIONS)}")
    return name


Integration = Annotated[str, AfterValidator(_known)]
