"""Audio files to the 2021 baseline's log-mel features in HDF5, on one core."""

import shutil
from pathlib import Path

import h5py
import librosa
import numpy as np
import pandas as pd
import soundfile
import torch
from networks import RATE, SECONDS, noise
from threadpoolctl import threadpool_limits

from sedsep.config import load_config
from sedsep.corpora.datadir import DataSet, SetInfo
from sedsep.detection.config import DetectorConfig
from sedsep.recipe import extract as stage

BASELINE = Path(__file__).parents[2] / "egs/desed/conf/detector/dcase2021.yaml"


def write_clips(folder: Path, clips: int) -> list[str]:
    torch.set_num_threads(1)
    threadpool_limits(1)
    paths = [str(folder / f"{index}.wav") for index in range(clips)]
    for path, clip in zip(paths, noise(clips).numpy(), strict=True):
        soundfile.write(path, clip, RATE)
    return paths


def extract(folder: Path, clips: int):
    paths = write_clips(folder, clips)
    table = pd.DataFrame(
        {"filename": paths, "path": paths, "start": 0.0, "duration": 1.0 * SECONDS}
    )
    data_set = DataSet("clips", SetInfo(kind="unlabelled", uses=()), table)
    data_set.save(folder)
    config, store = load_config(DetectorConfig, BASELINE), folder / "features"
    return lambda: (stage.extract(folder / "clips", store, config), shutil.rmtree(store))


def plain_extract(folder: Path, clips: int):
    paths = write_clips(folder, clips)
    settings = {"n_fft": 2048, "hop_length": 256, "window": np.hamming(2048), "pad_mode": "reflect"}

    def work():
        with h5py.File(folder / "features.h5", "w") as file:
            for index, path in enumerate(paths):
                audio, _ = librosa.load(path, sr=RATE)
                mels = librosa.feature.melspectrogram(
                    y=audio, sr=RATE, power=1, n_mels=128, htk=True, norm=None, **settings
                )
                file[str(index)] = librosa.amplitude_to_db(mels, top_db=None)

    return work
