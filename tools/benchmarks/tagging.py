"""`sedsep detect yamnet` beside Google's LiteRT, on one core: the same file, weights and hop.

sedsep goes on to timed events. LiteRT stops at the scores of its patches.
"""

from pathlib import Path

import numpy as np
import soundfile
import torch

import sedsep
from sedsep.cli.startup import keep_freed_memory
from sedsep.downloads.yamnet import obtain_yamnet
from sedsep.features import yamnet


def write_recording(folder: Path, minutes: int) -> Path:
    torch.set_num_threads(1)
    samples = 60 * minutes * yamnet.SAMPLE_RATE
    noise = np.random.default_rng(0).standard_normal(samples, np.float32)
    soundfile.write(path := folder / "long.wav", 0.1 * noise, yamnet.SAMPLE_RATE)
    return path


def tag(folder: Path, minutes: int):
    keep_freed_memory()  # As the command does.
    path = write_recording(folder, minutes)
    return lambda: sedsep.load("yamnet", "cpu").detect(path)


def plain_tag(folder: Path, minutes: int):
    from ai_edge_litert.interpreter import Interpreter

    path, model = write_recording(folder, minutes), str(obtain_yamnet())

    def work():
        interpreter = Interpreter(model, num_threads=1)
        interpreter.allocate_tensors()
        (given,), (found,) = interpreter.get_input_details(), interpreter.get_output_details()
        audio, _ = soundfile.read(path, dtype="float32")
        patches = np.lib.stride_tricks.sliding_window_view(audio, given["shape"][0])
        scores = []
        for patch in patches[:: yamnet.PATCH_HOP * yamnet.HOP]:
            interpreter.set_tensor(given["index"], patch)
            interpreter.invoke()
            scores.append(interpreter.get_tensor(found["index"]))
        return np.concatenate(scores)

    return work
