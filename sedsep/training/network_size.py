"""Refusing to build a network that is absurdly large, before it fills the memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn
from torch.nn.modules import module as hooks

from sedsep.errors import UserError
from sedsep.limits import MAX_MODULES, MAX_PARAMETERS

TOO_LARGE = (
    f"the network is too large: the limits are {MAX_PARAMETERS:,} parameters and "
    f"{MAX_MODULES:,} layers. Lower the channels, hidden sizes or layers in its configuration."
)


class NetworkTooLarge(UserError):
    pass


@contextmanager
def limited_size(max_parameters: int = MAX_PARAMETERS) -> Iterator[None]:
    """Count the parameters and layers that this thread builds, and stop past the limits.

    A layer registers its parameters before it fills them, so before they take any memory.
    """
    thread, parameters, modules = threading.get_ident(), 0, 0

    def count(_owner: nn.Module, _name: str, part: nn.Module | nn.Parameter | None) -> None:
        nonlocal parameters, modules
        if threading.get_ident() == thread:
            parameters += part.numel() if isinstance(part, nn.Parameter) else 0
            # An RNN's layers are parameters of one module, and take quadratic time to add.
            modules += 1
            if parameters > max_parameters or modules > MAX_MODULES:
                raise NetworkTooLarge(TOO_LARGE)

    with (
        hooks.register_module_parameter_registration_hook(count),
        hooks.register_module_module_registration_hook(count),
    ):
        try:
            yield
        except (MemoryError, OverflowError):
            raise NetworkTooLarge(TOO_LARGE) from None
        except (RuntimeError, TypeError) as error:
            # PyTorch has no types of its own for a size that cannot be allocated or counted.
            if any(word in str(error).lower() for word in ("allocate", "overflow")):
                raise NetworkTooLarge(TOO_LARGE) from None
            raise
