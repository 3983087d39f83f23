"""Ways to bring separated sources to a detector. Each is one module of `integrations/`."""

from pathlib import Path

INTEGRATIONS = tuple(
    sorted(path.stem for path in Path(__file__).parent.glob("integrations/[a-z]*.py"))
)
