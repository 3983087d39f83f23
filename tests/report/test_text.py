import html
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sedsep.report.console import format_table
from sedsep.report.document import Cell, Document, Section, Table
from sedsep.report.entries import Entry
from sedsep.report.markdown import format_markdown
from sedsep.report.sections import result_sections
from sedsep.report.wording import verdicts
from sedsep.scoring.means import MeanOfClips

SCORES = np.random.default_rng(0).uniform(0.2, 0.6, 40)


def rows(gain, name="fused", expected=40, **details):
    def entry(system, values, **more):
        runs = [MeanOfClips(dict.fromkeys(["collar_f1", "psds_2020", "psds1", "psds2"], values))]
        return Entry(system, "mini", "eval", 40, expected, runs, **more)

    alone = entry("detector", SCORES, details={"tuned_on": None})
    fused = entry(name, SCORES + gain, baseline=alone, details={"tuned_on": None} | details)
    return [alone.row, fused.row]


def test_remembered_draws_give_the_plain_intervals():
    gain = np.random.default_rng(1).normal(0, 0.1, 40)
    alone, fused = MeanOfClips({"psds1": SCORES}), MeanOfClips({"psds1": SCORES + gain})
    row = rows(gain)[1]
    assert row["intervals"]["psds1"] == fused.intervals()["psds1"]
    assert row["difference"]["psds1"] == fused.difference(alone)["psds1"]._asdict()


def test_an_official_figure_is_a_mean_over_all_seeds():
    runs = [MeanOfClips({"segment_f1": [value] * 2}) for value in (0.2, 0.4)]
    runs[0].metrics["segment_f1_official"] = 0.8
    row = Entry("detector", "mini", "eval", 2, 2, runs).row
    assert row["metrics"] == pytest.approx({"segment_f1": 0.3, "segment_f1_official": 0.6})


@pytest.mark.parametrize(
    ("gain", "answer"), [(0.1, "Yes"), (-0.1, "No, it hurt"), (np.tile([0.1, -0.1], 20), "Not")]
)
def test_the_verdict_follows_the_paired_interval(gain, answer):
    (line,) = verdicts(rows(gain), "eval")
    assert line.startswith(f"Did separation help? {answer}")


def test_long_names_and_incomplete_sets_fit_100_columns():
    text = format_table(rows(0.1, "a long name " * 12, expected=1168), "eval", in_full=False)
    assert max(map(len, text.splitlines())) <= 100
    assert "mini, eval (40 of 1,168 clips)" in text
    assert text.count("name") == 12


def test_false_alarms_on_background_are_shown_for_the_sets_that_have_any():
    def row(name, key):
        runs = [MeanOfClips({"collar_f1": SCORES, key: [12.0] * 40})]
        return Entry("detector", "mini", name, 40, 40, runs, details={"tuned_on": None}).row

    busy, calm = row("busy", "psds1"), row("calm", "background_false_alarms_per_hour")
    (table,) = result_sections([busy, calm], "busy")[1].tables
    assert table.rows == [[Cell("detector"), Cell("12.0", "[12.0, 12.0]")]]
    assert len(result_sections([busy], "busy")) == len(result_sections([calm], "calm")) - 1


def test_a_disagreement_with_the_official_scorers_is_told():
    outcome = {"official": {"psds1": 0}, "versions": {"psds_eval": "0.5"}, "agrees": False}
    detection = result_sections(rows(0.1, confirmation=outcome), "eval")[0]
    assert detection.paragraphs[-1].startswith("Not confirmed")


@given(st.lists(st.sampled_from([*"a_*|`\\[]()<>&#!: ", "[a](b)", "<i>", "&amp;"])).map("".join))
def test_markdown_cells_stay_text(text):
    markdown = pytest.importorskip("markdown")
    section = Section("S", [], [Table("", ["name", "value"], [[Cell(text), Cell("1")]])])
    written = format_markdown(Document("T", [], [section], {}, "run.sh"))
    cells = re.findall("<td>(.*)</td>", markdown.markdown(written, extensions=["tables"]))
    assert "<" not in cells[0]
    assert [html.unescape(cell) for cell in cells] == [" ".join(text.split()), "1"]


def test_three_recordings_give_no_verdict():
    (line,) = verdicts(rows(0.1, recordings=3), "eval")
    assert "too few" in line


def test_the_verdict_says_that_tuning_left_the_sources_out():
    (line,) = verdicts(rows(0, late_fusion=[{"source_weight": 0}]), "eval")
    assert line.endswith("the sources were given no weight.")


@pytest.mark.parametrize(("clips", "has_intervals"), [(4, False), (5, True)])
def test_too_few_clips_get_no_intervals(clips, has_intervals):
    def entry(values, baseline=None):
        runs = [MeanOfClips({"collar_f1": values[:clips]})]
        return Entry("a", "mini", "eval", clips, clips, runs, baseline, {"tuned_on": None})

    row = entry(SCORES + 0.1, entry(SCORES)).row
    assert bool(row["intervals"]) == bool(row["difference"]) == has_intervals
    assert ("too few" in verdicts([row], "eval")[0]) != has_intervals
    assert bool(result_sections([row], "eval")[0].tables[0].rows[0][1].note) == has_intervals
