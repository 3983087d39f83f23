"""A recipe's options and configuration, and the work that they call for."""

from pathlib import Path

TEMPLATE = Path(__file__).with_name("template")
"""A link to `egs/TEMPLATE` in a checkout, and a copy of it in a wheel."""
