import ast
import subprocess
import sys

import pytest

LAYERS = [
    {
        "checksums",
        "provenance",
        "errors",
        "limits",
        "files",
        "config",
        "progress",
        "external",
        "network_settings",
    },
    {"audio", "labels", "jobs", "downloads"},
    {"splits", "soundscapes", "features", "training", "scoring"},
    {"corpora", "detection", "separation"},
    {"fusion"},
    {"inference", "report", "review", "counting"},
    {"design", "export"},
    {"recipe"},
    {"cli"},
]
LEVELS = {package: level for level, layer in enumerate(LAYERS) for package in layer}


def test_packages_import_only_downwards(repository):
    imports = [
        (path, node.module.split(".")[1])
        for path in repository.glob("sedsep/*/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("sedsep.")
    ]
    assert len(imports) > 100
    for path, imported in imports:
        assert LEVELS[imported] <= LEVELS[path.relative_to(repository).parts[1]], path


@pytest.mark.parametrize("command", ["", "score", "score-separation", "convert-labels", "detect"])
def test_help_and_scoring_do_without_torch(command):
    words = [sys.executable, "-X", "importtime", "-m", "sedsep", *command.split(), "--help"]
    imported = subprocess.run(words, capture_output=True, text=True, check=True).stderr.split()
    assert "argparse" in imported
    assert "torch" not in imported
