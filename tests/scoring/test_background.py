from pytest import approx

from sedsep.scoring.detection import evaluate
from sedsep.scoring.reference import Reference

KEY = "background_false_alarms_per_hour"


def test_only_clips_without_true_events_count(table):
    truth = table(("busy", 1, 3, "A"))
    wrong = [("busy", 9, 10, "A"), ("calm", 1, 2, "A"), ("calm", 1, 2, "B"), ("still", 5, 9, "B")]
    reference = Reference(truth, {"busy": 3600, "calm": 600, "still": 1200})
    result = evaluate(reference, table(*wrong))
    assert result.metrics[KEY] == approx(3 / 0.5)
    assert result.intervals()[KEY] == approx((1 / (1 / 3), 2 / (1 / 6)))
    assert evaluate(reference, truth).metrics[KEY] == 0


def test_a_set_of_background_alone_has_a_rate(table):
    reference = Reference(table(), {"calm": 900})
    assert evaluate(reference, table(("calm", 1, 2, "A"))).metrics[KEY] == approx(4)


def test_without_background_there_is_no_rate(table):
    truth = table(("busy", 1, 3, "A"))
    assert KEY not in evaluate(Reference(truth, {"busy": 10}), truth).metrics
