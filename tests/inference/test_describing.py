import json
import shutil

import pytest
from safetensors.torch import load_file

from sedsep.cli.main import main
from sedsep.corpora import desed


def info(path, capsys):
    assert main(["info", str(path), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_model_file(make_model, capsys):
    path = make_model("detector", "separator", integration="early")
    facts = info(path, capsys)
    statistics = ("running_", "num_batches", "scaler")
    weights = [w for name, w in load_file(path).items() if not any(s in name for s in statistics)]
    assert facts["parameters"] == sum(tensor.numel() for tensor in weights)
    assert facts["classes"] == ["low", "middle", "high"]
    assert (facts["kind"], facts["sample_rate"], facts["sources"]) == ("fused", 8000, 4)
    assert main(["info", str(path)]) == 0
    assert "low, middle, high" in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["detector", "separator"])
def test_a_configuration_takes_the_rest_from_its_recipe(repository, tmp_path, capsys, kind):
    shutil.copytree(repository / "egs/TEMPLATE/conf" / kind, tmp_path / kind)
    facts = info(tmp_path / kind / "quick.yaml", capsys)
    assert (facts["kind"], facts["classes"]) == (kind, list(desed.CLASSES))
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text("classes: [bat]\nsample_rate: 192000\n")
    facts = info(tmp_path / kind / "quick.yaml", capsys)
    assert (facts["classes"], facts["sample_rate"], facts["clip_seconds"]) == (["bat"], 192000, 10)
    assert list(facts["taken_from"].values()) == [str(recipe), str(recipe), "DESED"]
    assert main(["info", str(recipe)]) == 1
    assert "neither" in capsys.readouterr().err
