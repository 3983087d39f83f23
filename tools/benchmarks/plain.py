"""Frozen baselines: the networks in plain eager float32 PyTorch, as the peers write them.

Nothing here comes from sedsep, and nothing here is to be made faster or slower.
"""

import copy
import itertools

import librosa
import numpy as np
import scipy.ndimage
import torch
import torch.nn.functional as F
from torch import nn

WIDTHS = (1, 16, 32, 64, 128, 128, 128, 128)
CLASSES = 10


class Gate(nn.Linear):
    def forward(self, x):
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2) * torch.sigmoid(x)


def baseline_cnn():
    layers = []
    for index, (inputs, width) in enumerate(itertools.pairwise(WIDTHS)):
        layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.BatchNorm2d(width, 1e-3, 0.99)]
        layers += [Gate(width, width), nn.Dropout(0.5), nn.AvgPool2d((2 if index < 2 else 1, 2))]
    return nn.Sequential(*layers)


def convolution(inputs, outputs, kernel, groups=1):
    layer = nn.Conv2d(inputs, outputs, kernel, padding="same", groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class SplitAttention(nn.Module):
    def __init__(self, inputs, width, kernel):
        super().__init__()
        self.expand = convolution(inputs, 2 * width, kernel, groups=2)
        self.attend = nn.Sequential(
            nn.Conv2d(width, width // 2, 1, groups=2),
            nn.BatchNorm2d(width // 2),
            nn.ReLU(),
            nn.Conv2d(width // 2, 2 * width, 1, groups=2),
        )

    def forward(self, x):
        first, second = self.expand(x).relu().chunk(2, 1)
        logits = self.attend((first + second).mean((2, 3), keepdim=True))
        weights = logits.unflatten(1, (2, -1)).softmax(1)
        return weights[:, 0] * first + weights[:, 1] * second


class MultiScale(nn.Module):
    def __init__(self, inputs, width, block):
        super().__init__()
        self.branches = nn.ModuleList(
            SplitAttention(inputs, width, kernel)
            if block
            else convolution(inputs, width, kernel).append(nn.ReLU())
            for kernel in [(3, 3), (5, 5 if block < 4 else 3)]
        )
        self.project = convolution(2 * width, width, 1)

    def forward(self, x):
        joined = torch.cat([branch(x) for branch in self.branches], 1)
        return self.project(joined.unflatten(1, (4, -1)).transpose(1, 2).flatten(1, 2))


class Residual(nn.Module):
    def __init__(self, block):
        super().__init__()
        inputs, width = WIDTHS[block : block + 2]
        self.body = nn.Sequential(MultiScale(inputs, width, block))
        if block in (1, 2, 3):
            self.body.extend([nn.ReLU(), MultiScale(width, width, block)])
        self.shortcut = convolution(inputs, width, 1) if inputs != width else nn.Identity()
        self.finish = nn.Sequential(nn.Dropout(0.3), nn.AvgPool2d((2 if block in (2, 3) else 1, 2)))

    def forward(self, x):
        return self.finish((self.body(x) + self.shortcut(x)).relu())


class Crnn(nn.Module):
    """The DCASE 2021 baseline, or the final network of Zhu et al."""

    def __init__(self, multiscale=False):
        super().__init__()
        self.cnn = nn.Sequential(*map(Residual, range(7))) if multiscale else baseline_cnn()
        self.rnn = nn.GRU(128, 128, 2, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(0.3 if multiscale else 0.5)
        self.classify = nn.Linear(256, CLASSES)
        self.attend = None if multiscale else nn.Linear(256, CLASSES)
        filters = librosa.filters.mel(sr=16000, n_fft=2048, n_mels=128, htk=True, norm=None)
        self.register_buffer("filters", torch.from_numpy(filters))
        self.register_buffer("window", torch.hamming_window(2048, periodic=False))

    def mels(self, audio):
        spectra = torch.stft(audio, 2048, 256, window=self.window, return_complex=True)
        return (spectra.abs().mT @ self.filters.T).unsqueeze(1)

    def forward(self, mels):
        x = (20 * mels.clamp_min(1e-5).log10()).clamp(-50, 80)
        low, high = x.amin((2, 3), keepdim=True), x.amax((2, 3), keepdim=True)
        x = self.cnn((x - low) / (high - low + 1e-8)).squeeze(3).mT
        x = self.dropout(self.rnn(x)[0])
        frames = self.classify(x).sigmoid()
        weights = frames if self.attend is None else self.attend(x).softmax(-1).clamp(1e-7, 1)
        return frames, (frames * weights).sum(1) / weights.sum(1)


def mean_teacher_step(audio, multiscale):
    """A function that trains one step on `audio`: strong, weak and unlabelled clips, 1:1:2."""
    student = Crnn(multiscale).to(audio.device)
    teacher = copy.deepcopy(student).requires_grad_(False)
    optimizer = torch.optim.Adam(student.parameters())
    part = len(audio) // 4
    strong = (torch.rand(part, 156, CLASSES, device=audio.device) > 0.9).float()

    def step():
        mels = student.mels(audio)
        frames, clips = student(mels)
        with torch.no_grad():
            taught_frames, taught_clips = teacher(mels)
        loss = F.binary_cross_entropy(frames[:part], strong)
        loss = loss + F.binary_cross_entropy(clips[part : 2 * part], strong.amax(1))
        loss = loss + 2 * (F.mse_loss(frames, taught_frames) + F.mse_loss(clips, taught_clips))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        for average, weight in zip(teacher.parameters(), student.parameters(), strict=True):
            average.lerp_(weight.detach(), 0.001)

    return step


@torch.no_grad()
def detect(model, audio):
    events = []
    for batch in audio.split(24):
        for scores in model(model.mels(batch))[0].cpu().numpy():
            active = scipy.ndimage.median_filter(scores > 0.5, (7, 1))
            events.append(np.argwhere(np.diff(active, axis=0, prepend=False, append=False)))
    return events


class AsteroidSeparator(nn.Module):
    """Asteroid's TDConvNetpp at the paper's size, between the paper's transforms."""

    def __init__(self):
        from asteroid.masknn import TDConvNetpp

        super().__init__()
        self.masker = TDConvNetpp(257, 4, n_repeats=4, bn_chan=256, skip_chan=0, mask_act="sigmoid")
        # Without skip channels its blocks return one tensor, where it unpacks two.
        for block in self.masker.TCN:
            block.register_forward_hook(lambda module, inputs, output: (output, None))
        self.register_buffer("window", torch.hann_window(512).sqrt())

    def forward(self, mixtures):
        spectra = torch.stft(mixtures, 512, 128, window=self.window, return_complex=True)
        masks, weights = self.masker(spectra.abs())
        masked = (masks * spectra.unsqueeze(1)).flatten(0, 1)
        sources = torch.istft(masked, 512, 128, window=self.window, length=mixtures.size(1))
        sources = sources.unflatten(0, (-1, 4))
        return sources + weights.unsqueeze(2) * (mixtures - sources.sum(1)).unsqueeze(1)


def separator_step(references):
    """A function that trains one step on `references`, `[batch, 4, sample]`."""
    model = AsteroidSeparator().to(references.device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)
    orders = torch.tensor(list(itertools.permutations(range(4))), device=references.device)

    def step():
        errors = (references.unsqueeze(2) - model(references.sum(1)).unsqueeze(1)).square().sum(3)
        losses = 10 * (errors + 0.001 * references.square().sum(2, keepdim=True) + 1e-8).log10()
        optimizer.zero_grad()
        losses[:, range(4), orders].mean(2).amin(1).mean().backward()
        optimizer.step()

    return step
