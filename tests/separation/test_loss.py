import itertools

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment

from sedsep.separation.assignment import assign
from sedsep.separation.evaluation import score_roles
from sedsep.separation.loss import variable_source_loss
from sedsep.separation.slots import Group, Slots


@pytest.mark.parametrize("size", [1, 2, 5, 9])
def test_assignment_is_scipys(size):
    costs = np.random.default_rng(size).normal(size=(20, size, size))
    expected = [linear_sum_assignment(each)[1] for each in costs]
    np.testing.assert_array_equal(assign(torch.from_numpy(costs)), expected)


def literal_loss(references, estimates, groups):
    def decibels(error, floor=0):
        return 10 * torch.log10(error.square().sum() + floor + 1e-8)

    def cost(order):
        return sum(decibels(s - estimates[slot]) for s, slot in zip(references, order, strict=True))

    orders = (sum(parts, ()) for parts in itertools.product(*map(itertools.permutations, groups)))
    losses = []
    for reference, slot in zip(references, min(orders, key=cost), strict=True):
        if reference.square().mean().sqrt() > 1e-8:
            losses.append(decibels(reference - estimates[slot], 0.001 * reference.square().sum()))
        else:
            losses.append(decibels(estimates[slot], 0.01 * references.sum(0).square().sum()))
    return sum(losses) / len(losses)


@pytest.mark.parametrize(
    "groups",
    [[range(4)], [range(1), range(1, 2)], [range(1), range(1, 4), range(4, 6)]],
    ids=["FUSS", "fixed", "groupwise"],
)
def test_loss_and_gradient_are_those_of_trying_every_permutation(groups):
    torch.manual_seed(0)
    slots = groups[-1].stop
    levels = 10 ** -torch.rand(8, slots, 1) * (torch.rand(8, slots, 1) > 0.3)
    references = torch.randn(8, slots, 400) * levels
    estimates = references[:, torch.randperm(slots)] + 0.02 * torch.randn(8, slots, 400)
    estimates.requires_grad_()
    loss = sum(variable_source_loss(references, estimates, [g for g in groups if len(g) > 1]))
    expected = (
        sum(literal_loss(*pair, groups) for pair in zip(references, estimates, strict=True)) / 8
    )
    torch.testing.assert_close(loss, expected, atol=1e-3, rtol=0)
    gradients = (torch.autograd.grad(each, estimates)[0] for each in (loss, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-2)


STEMS = [("background", ""), ("foreground", "b"), ("other", ""), ("foreground", "a")]
STEMS += [("foreground", "b"), ("other", "")]


@pytest.mark.parametrize(
    ("foreground", "places"),
    [
        ({"by": "sum"}, [0, 1, 2, 1, 1, 2]),
        ({"by": "class"}, [0, 2, 3, 1, 2, 3]),
        ({"by": "stem", "slots": 3}, [0, 1, 4, 2, 3, 4]),
        ({"by": "stem", "slots": 2}, [0, 1, 3, 2, 1, 3]),
    ],
)
def test_a_task_says_where_stems_go(foreground, places):
    groups = [Group(takes=["background"]), Group(takes=["foreground"], **foreground)]
    assert Slots([*groups, Group(takes=["other"])], ["a", "b"]).place(STEMS) == places


def test_table_4_sums_the_slots_of_each_role():
    background, first, second, other, error = np.eye(5)
    references = np.stack([background, first + second, other])
    groups = [Group(takes=["background"]), Group(takes=["foreground"], by="stem", slots=2)]
    slots = Slots([*groups, Group(takes=["other"])], [])
    estimates = np.stack([background + error, second, first + 0.1 * error, other + 0.1 * error])
    assert score_roles([(references, estimates)], slots).metrics == pytest.approx(
        {
            "si_snri_background": 10 * np.log10(1 * 3),
            "si_snri_foreground": 10 * np.log10(200 * 1),
            "si_snri_other": 10 * np.log10(100 * 3),
        },
        abs=1e-3,
    )
