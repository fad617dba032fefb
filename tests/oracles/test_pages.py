"""The pages in a real browser, and results.csv as a spreadsheet reads it.

With HEDDLE_SCREENSHOTS set to a folder, each page is also saved there as a picture.
"""

import base64
import csv
import itertools
import json
import os
import re
import shutil
from pathlib import Path

import numpy
import pytest
from sacrebleu.metrics import BLEU
from scipy.optimize import least_squares
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains

ODD_NAMES = ["=1+1", "</title><script>window.ran=1</script>", 'a, "b"; c', "넓은 모델", "@sum"]
WIDTHS = [8, 12, 16, 24, 32]


class Browser:
    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script

    def open(self, page):
        self.driver.get(page.as_uri())
        assert self.driver.get_log("browser") == []
        assert self.run("return performance.getEntriesByType('resource').length") == 0
        assert self.run("return window.ran") is None
        assert self.run("return document.documentElement.scrollWidth <= innerWidth")
        if folder := os.environ.get("HEDDLE_SCREENSHOTS"):
            whole = self.driver.execute_cdp_cmd("Page.getLayoutMetrics", {})["cssContentSize"] | {"scale": 1}
            shot = self.driver.execute_cdp_cmd(
                "Page.captureScreenshot", {"captureBeyondViewport": True, "clip": whole}
            )
            (Path(folder) / f"{page.stem}.png").write_bytes(base64.b64decode(shot["data"]))

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def each(self, selector, expression):
        return self.run(
            f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})", selector
        )

    def texts(self, selector):
        return self.each(selector, "e.textContent")


def overlap(a, b):
    return (
        a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"]
        and b["top"] < a["bottom"]
    )


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("there is no chromedriver; run launch/setup --browser")
    options = webdriver.ChromeOptions()
    for flag in [
        "headless",
        "no-sandbox",
        "disable-dev-shm-usage",
        "window-size=1440,900",
        "host-resolver-rules=MAP * ~NOTFOUND",
    ]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield Browser(driver)


@pytest.fixture(scope="module")
def sweep(heddle, small, tmp_path_factory):
    """Twenty runs: five sizes with odd names, each at four rates. The highest rate diverges."""
    folder = tmp_path_factory.mktemp("pages")
    sections = [f"[{name}]\nmodel.d-model = {width}\n" for name, width in zip(ODD_NAMES, WIDTHS, strict=True)]
    (folder / "sizes.ini").write_text("".join(sections), encoding="utf-8")
    grid = ["--file", folder / "sizes.ini", "--vary", "train.learning-rate=0.001,0.002,0.004,1e30"]
    settings = ["--train.steps", 30, "--valid.every", 10, "--valid.beam", 1]
    heddle("sweep", *small, *grid, *settings, "--out", folder / "sweep", status=1)
    heddle("report", folder / "sweep", "--out", folder / "twenty.html")
    return folder


def results(sweep):
    with (sweep / "sweep/results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_names_stay_text_in_the_csv_and_the_page(browser, sweep):
    names = [row["name"].split("_learning")[0] for row in results(sweep)[::4]]
    assert names == ["'=1+1", *ODD_NAMES[1:4], "'@sum"]
    browser.open(sweep / "twenty.html")
    assert browser.all("script, img, b") == []
    assert [name.split("_learning")[0] for name in browser.texts("#runs td bdi")[::4]] == ODD_NAMES
    assert browser.texts("#samples h3")[0] == "<b>ba</b> & du"
    assert browser.texts("#samples td")[1] == "<img src=x onerror=alert(1)>"


def test_korean_samples_say_so_and_break_between_words(browser, sweep):
    browser.open(sweep / "twenty.html")
    styles = browser.each("#samples .prose bdi", "[e.lang, getComputedStyle(e).wordBreak]")
    assert {tuple(style) for style in styles} == {("ko", "keep-all")}
    assert set(browser.each("#samples h3 bdi", "e.lang")) == {""}
    assert "BLEU (char)" in browser.texts("#runs th")


def test_the_table_agrees_with_the_csv(browser, sweep):
    browser.open(sweep / "twenty.html")
    headings = browser.texts("#runs th")
    rows = browser.each("#runs tbody tr", "[...e.cells].map(cell => cell.textContent)")
    for cells, row in zip(rows, results(sweep), strict=True):
        shown = dict(zip(headings, cells, strict=True))
        assert shown["status"] == row["status"] == ("diverged" if row["name"].endswith("e+30") else "done")
        if row["status"] == "done":
            assert float(shown["best valid_nll"]) == pytest.approx(float(row["valid_nll"]), abs=5e-5)
            assert shown["model.d-model"] == row["model.d-model"]


def test_bleu_by_length_and_the_bootstrap_agree_with_sacrebleu(heddle, small, browser, tmp_path):
    for side in ("src", "tgt"):
        lines = (small[1].parent / f"train.{side}").read_text().splitlines(keepends=True)
        (tmp_path / f"valid.{side}").write_text("".join(lines[:30]))
    files = [f"--train-{side}={small[1].parent}/train.{side}" for side in ("src", "tgt")]
    files += [f"--valid-{side}={tmp_path}/valid.{side}" for side in ("src", "tgt")]
    heddle("prepare", *files, "--vocab", small[1], "--out", tmp_path / "data")
    settings = ["--data", tmp_path / "data", *small[2:]]
    for name, steps in [("short", 100), ("long", 400)]:
        heddle("train", *settings, "--train.steps", steps, "--valid.bleu", "--out", tmp_path / name)
    heddle("report", tmp_path / "short", tmp_path / "long", "--out", tmp_path / "lengths.html")
    browser.open(tmp_path / "lengths.html")
    sources, references = (
        numpy.array((tmp_path / f"valid.{side}").read_text().splitlines()) for side in ("src", "tgt")
    )
    lengths = numpy.array([len(source.split()) for source in sources])
    short, long = (
        numpy.array(next((tmp_path / name / "validation").glob("step-*")).read_text().splitlines())
        for name in ("short", "long")
    )
    bleu = BLEU(tokenize="char")

    def score(lines, chosen):
        return bleu.corpus_score(list(lines[chosen]), [list(references[chosen])]).score

    buckets = [
        list(map(int, re.findall(r"\d+", text))) for text in browser.each("#length th", "e.innerText")[1:-2]
    ]
    assert len(buckets) > 3
    assert sum(bucket[-1] for bucket in buckets) == len(sources)
    rows = browser.each("#length tbody tr", "[...e.cells].slice(1, -2).map(cell => +cell.textContent)")
    for lines, shown in zip([short, long], rows, strict=True):
        expected = [score(lines, (bucket[0] <= lengths) & (lengths <= bucket[-2])) for bucket in buckets]
        assert shown == pytest.approx(expected, abs=0.0051)

    better, worse, difference, interval, p_value, _ = browser.texts("#differences td")
    assert better.endswith("long (step 400, beam 4)")
    assert worse.endswith("short (step 100, beam 4)")
    observed = score(long, slice(None)) - score(short, slice(None))
    assert float(difference) == pytest.approx(observed, abs=0.0051)
    resamples = numpy.random.default_rng(1).integers(len(sources), size=(1000, len(sources)))
    differences = numpy.array([score(long, chosen) - score(short, chosen) for chosen in resamples])
    ends = [float(end) for end in interval.split(" to ")]
    assert ends == pytest.approx(numpy.percentile(differences, [2.5, 97.5]), abs=0.5 * differences.std())
    assert float(p_value) == pytest.approx(
        numpy.mean(abs(differences - differences.mean()) >= observed), abs=0.06
    )


def test_twenty_runs_look_different_and_no_label_covers_another(browser, sweep):
    browser.open(sweep / "twenty.html")
    pens = browser.each("nav path", "e.getAttribute('stroke') + e.getAttribute('stroke-dasharray')")
    assert len(set(pens)) == 20
    assert browser.run("const e = document.querySelector('nav'); return e.scrollHeight <= e.clientHeight")
    charts = browser.each(
        ".chart", "[e, ...e.querySelectorAll('text')].map(t => t.getBoundingClientRect().toJSON())"
    )
    assert len(charts) == 16
    for frame, *labels in charts:
        assert len(labels) >= 8
        assert not any(overlap(a, b) for a, b in itertools.combinations(labels, 2))
        for label in labels:
            assert min(label["height"], label["width"] * 2) >= 12
            assert frame["left"] <= label["left"]
            assert label["right"] <= frame["right"]


def test_a_point_lies_where_the_axes_say(browser, sweep):
    browser.open(sweep / "twenty.html")
    centre = "(r => [r.x + r.width / 2, r.y + r.height / 2])(e.getBoundingClientRect())"
    chart = "#validation .chart:first-child"
    ticks = browser.each(f"{chart} text[text-anchor=end]", f"[Number(e.textContent), {centre}[1]]")
    slope, offset = numpy.polyfit([y for _, y in ticks], [numpy.log(value) for value, _ in ticks], 1)
    x, y = browser.each(f"{chart} .r2 circle", centre)[-1]
    assert numpy.exp(slope * y + offset) == pytest.approx(
        float(results(sweep)[2]["last_valid_nll"]), rel=0.005
    )
    assert dict(browser.each(f"{chart} text", f"[e.textContent, {centre}[0]]"))["30"] == pytest.approx(
        x, abs=1
    )


def test_the_legend_picks_out_and_hides_a_run(browser, sweep):
    browser.open(sweep / "twenty.html")
    label = browser.all("nav label")[1]
    ActionChains(browser.driver).scroll_to_element(label).move_to_element(label).perform()
    assert set(browser.each(".run.r1", "getComputedStyle(e).opacity")) == {"1"}
    assert set(browser.each(".run.r2", "getComputedStyle(e).opacity")) == {"0.12"}
    label.click()
    assert set(browser.each(".run.r1", "getComputedStyle(e).display")) == {"none"}


def test_the_fit_is_scipys_on_the_best_run_of_each_size(heddle, browser, sweep, tmp_path):
    # The runs' scores become those of a known law, with some noise. Runs that diverged score best of all.
    copy = Path(shutil.copytree(sweep / "sweep", tmp_path / "sweep", symlinks=True))
    runs = {(run / "config.ini").read_text(): run for run in copy.iterdir() if run.is_dir()}
    sizes = [int(row["parameters"]) for row in results(sweep)[::4]]
    losses = [
        2 + 60 / size**0.4 + noise
        for size, noise in zip(sizes, [0.002, -0.002, 0.001, 0, -0.001], strict=True)
    ]
    for config, run in runs.items():
        loss = losses[WIDTHS.index(int(re.search(r"d-model = (\d+)", config)[1]))]
        loss += {"0.001": 0.2, "0.002": 0, "0.004": 0.1, "1e+30": -1}[run.name.rsplit("=")[-1]]
        steps = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
        steps = [
            step | {"valid_nll": loss} if step is steps[-1] or "valid_nll" in step else step for step in steps
        ]
        (run / "metrics.jsonl").write_text("".join(json.dumps(step) + "\n" for step in steps))
    heddle("report", copy, "--out", tmp_path / "fit.html")
    browser.open(tmp_path / "fit.html")

    def law(size, floor, scale, alpha):
        return floor + scale / size**alpha

    def fitted(count):
        def residuals(unknowns):
            return numpy.log(law(numpy.array(sizes[:count]), *unknowns) / losses[:count])

        return least_squares(residuals, [2, 60, 0.4], loss="huber", f_scale=1e-3, x_scale="jac").x

    shown = [float(number) for number in re.findall(r"[\d.]+", browser.texts(".law")[0])]
    assert shown == pytest.approx(fitted(5), rel=2e-3)
    forecast = law(sizes[-1], *fitted(4))
    assert f"forecasts {forecast:.3f}" in browser.texts(".method")[1]
    assert browser.texts(".left-out")[0].count("(diverged)") == 5


def test_a_hundred_runs_open_with_the_answer_and_their_table_fits_the_screen(
    heddle, small, browser, tmp_path
):
    grid = [
        "width=8,16,24,32,48",
        "train.steps=5,10,20,40",
        "train.learning-rate=0.001,0.002,0.003,0.004,0.005",
    ]
    settings = ["--train.schedule=wsd", "--train.warmup=2", "--valid.bleu=false", "--model.layers=1"]
    heddle("sweep", *small, *settings, *(f"--vary={axis}" for axis in grid), "--out", tmp_path / "sweep")
    heddle("report", tmp_path / "sweep", "--out", tmp_path / "hundred.html")
    browser.open(tmp_path / "hundred.html")
    assert browser.texts(".answer")[0] in heddle("fit", tmp_path / "sweep")
    assert browser.each(".answer", "e.getBoundingClientRect().bottom < innerHeight / 2") == [True]
    assert "learning-rate lies at the edge" in " ".join(browser.texts(".caution"))
    assert len(browser.all("#runs tbody tr")) == 100
    assert browser.each("#runs table", "e.getBoundingClientRect().right <= innerWidth") == [True]
    colours = browser.each("#runs tbody path", "e.getAttribute('stroke')")
    assert [len(set(colours[i : i + 20])) for i in range(0, 100, 20)] == [1] * 5
    assert len(set(colours)) == 5


def test_unfinished_and_plain_runs_make_a_page_that_refuses_a_fit(heddle, small, browser, tmp_path):
    grid = ["--vary", "model.d-ff=16,64", "--train.time-budget", "0.001s"]
    heddle("sweep", *small, *grid, "--out", tmp_path / "sweep", status=75)
    with (tmp_path / "sweep/d-ff=16/metrics.jsonl").open("a") as log:
        log.write('{"step":2,"lo')
    heddle("train", *small, "--train.steps", 30, "--out", tmp_path / "plain")
    heddle("report", tmp_path / "sweep", tmp_path / "plain", "--out", tmp_path / "unfinished.html")
    browser.open(tmp_path / "unfinished.html")
    assert browser.texts("#runs td:nth-child(2)") == ["stopped", "pending", "done"]
    assert "4 sizes or more, and there is 1" in browser.texts(".no-fit")[0]
    translation = heddle("translate", tmp_path / "plain", input=browser.texts("#samples h3")[0]).rstrip("\n")
    assert browser.texts("#samples td")[5] == translation

    heddle("report", tmp_path / "plain", "--out", tmp_path / "plain/metrics.jsonl", status=2)
    heddle("report", tmp_path / "plain/checkpoints", "--out", tmp_path / "none.html", status=2)
    for paths, states in [([tmp_path], 3), (sorted((tmp_path / "sweep").glob("[!.]*")), 1)]:
        heddle("report", *paths, "--out", tmp_path / "folder.html")
        browser.open(tmp_path / "folder.html")
        assert len(browser.all("#runs tbody tr")) == states


def test_attention_maps_show_every_head_with_whole_characters(heddle, small, browser, tmp_path):
    heddle("train", *small, "--train.steps", 60, "--out", tmp_path / "run")
    lines = ["ba 뷁 du 한국어", "", "</script><b>x", "مرحبا 世界 ไทย" * 9 + "x", "ki ma"]
    text = "\n".join(lines)
    drawn = heddle("translate", tmp_path / "run", "--attention", tmp_path / "attention.html", input=text)
    assert drawn == heddle("translate", tmp_path / "run", input=text)
    browser.open(tmp_path / "attention.html")
    assert browser.texts("h2") == [lines[0], *lines[2:4]]
    assert browser.texts(".translation")[0] == drawn.splitlines()[0]
    assert browser.all("b") == []
    assert len(browser.all("canvas")) == 3 * 3 * 2 * 2

    encoder = "section:first-of-type figure:first-of-type"
    assert browser.texts(f"{encoder} .map tbody th") == [
        "▁ba",
        "▁",
        "뷁",
        "▁du",
        "▁",
        "한",
        "국",
        "어",
        "(end)",
    ]
    for row in browser.each(
        ".map tbody tr", "[...e.querySelectorAll('td')].map(c => Number(c.title.slice(-5)))"
    ):
        assert sum(row) == pytest.approx(1, abs=0.02)
    browser.all(f"{encoder} button")[1].click()
    assert browser.texts(f"{encoder} caption") == ["layer 0, head 1"]

    # A character that no font has is drawn as a box, and all boxes look alike.
    pictures = [label.screenshot_as_png for label in browser.all(f"{encoder} .map tbody bdi")[5:8]]
    assert len(set(pictures)) == 3
