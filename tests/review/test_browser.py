"""The page as a listener uses it. One browser serves all of these."""

import json
import re

import pandas as pd
import pytest
from scipy.stats import binomtest

from sedsep.cli.main import main
from sedsep.labels.reading import read_labels

from ..own_data import record

MARKUP = "</script><img src=x onerror=document.title=1>{{7*7}}"
ODD_NAME = "=<b>sé #1&%20.wav"


def make_review(folder, rows, *options):
    table = pd.DataFrame(rows, columns=["filename", "onset", "offset", "event_label", "confidence"])
    for name in set(table["filename"]):
        record(folder / "audio" / name, 6, rate=8000)
    table.to_csv(folder / "found.tsv", sep="\t", index=False)
    words = [folder / "found.tsv", "--audio", folder / "audio", "--output", folder / "review"]
    assert main(["review", *map(str, words), *options]) == 0
    return folder / "review/index.html"


@pytest.fixture(scope="module")
def context(browser):
    return browser.new_context(offline=True)


@pytest.fixture
def page(context):
    page, problems = context.new_page(), []
    page.on("pageerror", problems.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
    yield page
    page.evaluate("localStorage.clear()")
    page.close()
    assert not problems


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def saved(page, folder):
    with page.expect_download() as download:
        press(page, "s")
    download.value.save_as(folder / "reviewed.tsv")
    return read_labels(folder / "reviewed.tsv").verdicts


def test_keys_give_a_table_that_survives_a_reload(page, tmp_path):
    rows = [("a.wav", second, second + 0.5, "dog", 0.9 - second / 10) for second in range(6)]
    rows[5] = ("a.wav", 5, 5.5, "cat", 0.4)
    page.goto(make_review(tmp_path, rows, "--order", "confidence").as_uri())
    # Accept; reject, after an undo; relabel as the first class; move both edges; be unsure.
    press(page, "a a z r 1 d d k")
    page.reload()
    assert page.inner_text("#progress") == "3 of 6 reviewed"
    press(page, "a u")
    assert set(saved(page, tmp_path).itertuples(index=False, name=None)) == {
        ("a.wav", 0, 0.5, "dog", True),
        ("a.wav", 1, 1.5, "dog", False),
        ("a.wav", 2, 2.5, "cat", True),
        ("a.wav", 2, 2.5, "dog", False),
        ("a.wav", 2.97, 3.515, "dog", True),
        ("a.wav", 3, 3.5, "dog", False),
    }

    # The last excerpt spans 4.5 to 6 s, so a fifth of the way is 4.8 s.
    box = page.locator("#plot").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 3, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 5, box["y"] + 50)
    page.mouse.up()
    press(page, "a")
    moved = saved(page, tmp_path).query("event_label == 'cat' and present and onset > 4")
    assert list(moved["onset"]) == [pytest.approx(4.8, abs=0.005)]


def test_it_shows_and_plays_and_text_stays_text(page, tmp_path):
    rows = [(ODD_NAME, 1, 2, MARKUP, 0.9), (ODD_NAME, 3, 4, '"quoted"', 0.8)]
    page.goto(make_review(tmp_path, rows, "--order", "time").as_uri())
    assert page.inner_text("#label") == MARKUP
    assert page.inner_text("#facts").startswith(ODD_NAME)
    assert page.locator("img, b").count() == 1 and page.title() == "Review detections"
    assert page.evaluate("byId('spectrogram').naturalWidth") == 1000
    press(page, "Space")
    page.wait_for_function("player.currentTime > 0")
    assert page.evaluate("player.duration") == pytest.approx(3)
    press(page, "l")
    page.keyboard.type("=sum(a)\n")
    press(page, "a")
    events = saved(page, tmp_path).query("present")
    assert list(events["event_label"]) == ["=sum(a)", '"quoted"']
    assert set(events["filename"]) == {ODD_NAME}
    assert not re.search(r"(^|\s)=", (tmp_path / "reviewed.tsv").read_text(encoding="utf-8"))


def test_precision_comes_from_the_sample_alone(page, tmp_path):
    rows = [("a.wav", index / 4, index / 4 + 0.2, "dog", 0.5 + index / 40) for index in range(20)]
    page.goto(make_review(tmp_path, rows).as_uri())
    # The verdict after the one that is skipped does not count, nor does the unsure one.
    press(page, "a a r a u a r a ArrowRight a")
    low, high = binomtest(5, 7).proportion_ci(method="wilson")
    cells = page.locator("#precision tbody tr").first.locator("td").all_inner_texts()
    assert cells == ["Any", "5 of 7", "0.71", f"{low:.2f} to {high:.2f}"]


def test_the_page_is_no_larger_for_5000_detections(page, tmp_path):
    path = make_review(tmp_path, [("a.wav", 1, 2, "dog", 0.9)])
    before, data, after = re.split(r'(?<=application/json">)(.*)(?=</script>)', path.read_text())
    review = json.loads(data)
    review["items"] = [review["items"][0] | {"name": f"{index}.wav"} for index in range(5000)]
    review["orders"] = {key: list(range(5000)) for key in review["orders"]}
    path.write_text(before + json.dumps(review) + after)
    page.goto(path.as_uri())
    press(page, "a r a")
    assert page.inner_text("#progress") == "3 of 5000 reviewed"
    assert page.locator("body *").count() < 250
