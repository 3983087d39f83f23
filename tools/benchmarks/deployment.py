"""`detect` with the 2021 CRNN, beside the plain network in ONNX Runtime, in float32.

ONNX Runtime chooses its own instructions, whatever the variables that hold PyTorch to AVX2 say.
"""

from pathlib import Path

import networks
import plain
import torch

import sedsep
from sedsep.export.exporting import export_model
from sedsep.inference.onnx_file import import_extra

# The baseline is quickest on one clip at a time, which stays in the CPU's cache.
PLAIN_BATCH = 1


def detect(folder: Path, form: str):
    """`form` is `torch` for the model file, or else the precision of an exported one."""
    from_model_file = networks.detect(folder, 48)
    if form == "torch":
        return from_model_file
    source, path = folder / "model.safetensors", folder / "model.onnx"
    export_model(sedsep.load(source, "cpu"), path, int8=form == "int8")
    model, files = sedsep.load(path), sorted(folder.glob("audio/*.wav"))
    return lambda: model.detect_files(files)


class FrameScores(plain.Crnn):
    def forward(self, mels):
        return super().forward(mels)[0]


class InOnnxRuntime:
    """`plain.Crnn`. Its mel spectrograms stay in PyTorch, whose FFT is the quicker."""

    def __init__(self, folder: Path):
        runtime, network = import_extra("onnxruntime"), FrameScores().eval()
        self.mels, path = network.mels, folder / "plain.onnx"
        example = network.mels(networks.noise(PLAIN_BATCH))
        torch.onnx.export(network, (example,), path, input_names=["mels"], verbose=False)
        options = runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Its idle threads would otherwise take the cores from PyTorch's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def __call__(self, mels):
        return [torch.from_numpy(self.session.run(None, {"mels": mels.numpy()})[0])]


def plain_detect(folder: Path, _: None):
    model, audio = InOnnxRuntime(folder), networks.noise(48)
    return lambda: [plain.detect(model, batch) for batch in audio.split(PLAIN_BATCH)]
