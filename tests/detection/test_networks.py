"""The detectors against their papers' equations, written out slowly."""

import copy
import itertools

import pytest
import torch
import torch.nn.functional as F

from sedsep.detection.dropout import Dropout
from sedsep.detection.encoders.multiscale import AttentionSettings, SplitAttention
from sedsep.training.transfer import copy_weights


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(("name", "frames"), [("paper", 157), ("dcase2021", 156)])
def test_the_baselines_have_their_published_size(build, name, frames):
    detector = build(name).eval()
    assert count(detector) == 1_112_420
    with torch.no_grad():
        prediction = detector(detector.front_end(torch.randn(1, 1, 160000)))
    assert prediction.frames.shape == (1, frames, 10)


@pytest.mark.parametrize(
    ("name", "millions"),
    {
        "ms_k3": 1.2,
        "ms_k35": 3.0,
        "ms_k357": 5.7,
        "ms_k35_cs2": 3.0,
        "ms_k35_cs4": 3.0,
        "ms_k35_sa11": 3.2,
        "ms_k35_sa12": 5.5,
        "ms_k35_sa21": 1.9,
        "ms_k35_sa22": 3.3,
        "ms_k35_sa22_cs4": 3.3,
    }.items(),
)
def test_each_row_of_zhu_has_its_published_size(build, name, millions):
    assert count(build(name)) == pytest.approx(millions * 1e6, rel=0.06)


def assert_same_function(module, literal, inputs):
    """Outputs, gradients and running statistics, on a copy that `literal` is given."""
    twin = copy.deepcopy(module)
    ours, expected = module(inputs), literal(twin, inputs)
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)
    direction = torch.randn_like(ours)
    for output in ours, expected:
        (output * direction).sum().backward()
    largest = max(parameter.grad.abs().max() for parameter in twin.parameters())
    for mine, theirs in zip(module.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(mine.grad, theirs.grad, atol=1e-3 * largest, rtol=1e-3)
    torch.testing.assert_close(module.state_dict(), twin.state_dict(), atol=1e-4, rtol=1e-4)


def test_the_gated_cnn_is_the_baselines(build):
    def literal(encoder, x):
        for layer, pooling in zip(encoder, [(2, 2)] * 2 + [(1, 2)] * 5, strict=True):
            x = layer.norm(layer.convolution(x))
            gated = layer.linear(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2) * x.sigmoid()
            x = F.avg_pool2d(gated, pooling)
        return x.squeeze(3).mT

    encoder = build("dcase2021", "encoder.dropout=0").encoder
    assert_same_function(encoder, literal, torch.randn(3, 1, 22, 128))


def literal_split_attention(module, x):
    splits = module.expand(x).chunk(module.splits, dim=1)
    statistics = sum(splits).mean((2, 3), keepdim=True)  # equation 4
    logits = torch.stack(module.attend(statistics).chunk(module.splits, dim=1))
    weights = logits.softmax(0) if module.splits > 1 else logits.sigmoid()  # equation 5
    return sum(weight * split for weight, split in zip(weights, splits, strict=True))  # equation 6


@pytest.mark.parametrize(("groups", "splits"), [(1, 1), (1, 2), (2, 1), (2, 2)])
def test_split_attention_is_equations_4_to_6(groups, splits):
    torch.manual_seed(0)
    module = SplitAttention(4, 8, (5, 3), AttentionSettings(groups=groups, splits=splits))
    assert_same_function(module, literal_split_attention, torch.randn(4, 4, 6, 5))


@pytest.mark.parametrize(
    ("name", "groups"), [("ms_k357", 1), ("ms_k35_cs2", 2), ("ms_k35_sa22_cs4", 4)]
)
def test_a_residual_block_is_equations_1_to_3(build, name, groups):
    def multi_scale(module, x):
        run = literal_split_attention if "sa" in name else lambda branch, x: branch(x)
        joined = torch.cat([run(branch, x) for branch in module.branches], dim=1)
        shuffled = joined.unflatten(1, (groups, -1)).transpose(1, 2).flatten(1, 2)
        return module.norm(F.conv2d(shuffled, module.projection.weight))

    def literal(block, x):
        first, _, second = block.body
        return F.avg_pool2d(
            (multi_scale(second, multi_scale(first, x).relu()) + block.shortcut(x)).relu(), 2
        )

    block = build(name, "encoder.dropout=0").encoder[2]
    assert_same_function(block, literal, torch.randn(4, 32, 7, 8))


def test_clip_scores_pool_frames_as_published(build):
    encoded = torch.randn(2, 9, 128)
    frames, clips = build("ms_k3").head.eval()(encoded)
    torch.testing.assert_close(clips, frames.square().sum(1) / frames.sum(1))
    head = build("dcase2021").head.eval()
    frames, clips = head(encoded)
    attention = head.attend(head.rnn(encoded)[0]).softmax(dim=2).clamp(1e-7, 1)
    torch.testing.assert_close(clips, (frames * attention).sum(1) / attention.sum(1))


@pytest.mark.parametrize("rate", [0.3, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    ones = torch.ones(50, 8, 100, 25).to(memory_format=torch.channels_last)
    dropped = Dropout(rate)(ones)
    for share in (dropped == 0).float().mean((0, 2, 3)):
        assert share == pytest.approx(rate, abs=0.01)
    assert ((dropped[:, 0] == 0) & (dropped[:, 1] == 0)).float().mean() == pytest.approx(
        rate**2, abs=0.01
    )
    assert dropped.mean() == pytest.approx(1, abs=0.005)
    assert Dropout(rate).eval()(ones) is ones


@pytest.mark.parametrize("name", ["dcase2020", "ms_k35_sa22_cs4"])
def test_early_and_middle_integration_are_figure_1(build, name):
    features = torch.randn(2, 3, 12, 128)
    early = build(name, integration="early", sources=2).eval().encoder
    stacked = torch.nn.Sequential(*early)(features).squeeze(3).mT
    torch.testing.assert_close(early(features), stacked)
    middle = build(name, integration="middle", sources=2).eval().encoder
    embeddings = [middle.shared(features[:, [signal]]) for signal in range(3)]
    torch.testing.assert_close(middle(features), middle.project(torch.cat(embeddings, dim=2)))


def test_scaling_is_as_published(build):
    decibels = 40 * torch.randn(5, 1, 20, 128)
    clamped = decibels.clamp(-50, 80)
    expected = torch.stack([(x - x.min()) / (x.max() - x.min() + 1e-8) for x in clamped])
    torch.testing.assert_close(build("dcase2021").scaler(decibels), expected)
    scaler = build("dcase2020").scaler
    scaler.fit(decibels.split(2))
    floored = torch.stack([x.clamp_min(x.max() - 80) for x in decibels])
    deviation, mean = torch.std_mean(floored, (0, 1, 2), correction=0)
    torch.testing.assert_close(scaler(decibels), (floored - mean) / deviation, atol=1e-4, rtol=0)


def test_level_scaling_ignores_gain_and_keeps_quiet_sources_quiet(build):
    detector, mixture = build("quick", "scaling=level"), torch.randn(1, 1, 8000)
    signals = torch.cat([mixture, mixture / 100], dim=1)
    loud, faint = (detector.scaler(detector.front_end(signals * gain)) for gain in (1, 1e-4))
    torch.testing.assert_close(loud, faint, atol=1e-4, rtol=0)
    torch.testing.assert_close(loud[:, 1], loud[:, 0] - 2, atol=1e-4, rtol=0)
    assert detector.scaler(detector.front_end(signals * 0)).max() == -2


def test_members_are_networks_of_their_own_whose_scores_are_averaged(build):
    detector, scaled = build("quick", "members=3").eval(), torch.randn(2, 1, 20, 64)
    each = [member.head(member.encoder(scaled)).frames for member in (detector, *detector.others)]
    assert not any(torch.allclose(*pair) for pair in itertools.combinations(each, 2))
    torch.testing.assert_close(detector(scaled).frames, sum(each) / 3)


def test_every_member_keeps_a_class_that_moves(build):
    old, new = build("quick", "members=2"), build("quick", "members=2")
    copy_weights(old, new, old.classes, old.classes[::-1])
    scaled = torch.randn(2, 1, 20, 64)
    torch.testing.assert_close(new.eval()(scaled).frames, old.eval()(scaled).frames.flip(-1))


@pytest.mark.parametrize("window", [512, 511])
@pytest.mark.parametrize("samples", [2559, 2560, 3072])
def test_a_configuration_knows_its_number_of_frames(build, window, samples):
    detector = build("quick", f"features.window={window}").eval()
    frames = detector(detector.front_end(torch.randn(1, 1, samples))).frames
    assert frames.size(1) == detector.config.frames(samples)
