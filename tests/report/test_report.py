import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdbp
from crowdbp.outputs.summary import percent
from crowdbp.report.labels import LabelFacts

MARKUP = "</td><script>document.title='run'</script><img src=x>{{7*7}}"
# Shows each page at two widths, with every folded row open, and writes down what it finds.
PROBE = """<pre id=found></pre><script>onload = () => found.textContent = JSON.stringify(
[...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(details => details.open = true);
  return {
    name: frame.name,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    text: page.body.innerText,
    foreign: all("script, img, link, [src], a:not([href^='#'])").length,
    dead_links: all("a").filter(a => !page.getElementById(a.hash.slice(1))).length,
    bars: all(".bar i").map(bar => bar.offsetWidth),
    tracks: all(".track").map(track => track.offsetWidth),
  };
}))</script>"""


def text_of(page):
    bare = re.sub(r"<[^>]*>", "", page.partition("</style>")[2])
    return " ".join(html.unescape(bare).split())


def in_browser(pages, folder):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not on the PATH")
    frames = "".join(
        f'<iframe name="{name} at {width}" width={width} srcdoc="{html.escape(page)}"></iframe>'
        for name, page in pages.items()
        for width in (360, 1200)
    )
    (probe := folder / "probe.html").write_text(f"<meta charset=utf-8>{PROBE}{frames}", "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    flags += " --disable-background-networking --disable-component-update --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags.split(), f"--user-data-dir={folder / 'profile'}", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    views = json.loads(html.unescape(re.search(r'<pre id="found">(.*?)</pre>', dom, re.S)[1]))
    assert len(views) == 2 * len(pages)
    for view in views:
        assert (view["overflow"], view["foreign"], view["dead_links"]) == (0, 0, 0), view["name"]
        assert max(view["bars"]) > 80, view["name"]
        assert min(view["tracks"]) > 120, view["name"]
        assert "What to do" in view["text"]
    return views


@pytest.fixture(scope="module")
def marked_up(crowd):
    answers, _ = crowd(classes=12, biased=0.3, per_worker=100)
    answers = answers.astype(str)
    long = "https://example.org/" + "x" * 5000
    return crowdbp.aggregate(
        answers.assign(
            task=long + answers["task"],
            worker=MARKUP + answers["worker"],
            label=MARKUP + answers["label"],
        )
    )


def test_pages_fit_a_phone_and_a_desk_and_markup_stays_text(marked_up, examples, tmp_path):
    example = crowdbp.aggregate(examples / "answers.csv", gold=examples / "gold.csv")
    form = (
        pd.read_csv(examples / "form.csv").rename(columns={"topic": MARKUP}).assign(text="x" * 500)
    )
    several = crowdbp.aggregate(
        form, label=[MARKUP, "urgency"], scale={"urgency": "1..5"}, keep="text"
    )
    pages = {"marked up": marked_up, "example": example, "form": several}
    views = in_browser({name: result.report() for name, result in pages.items()}, tmp_path)
    assert MARKUP in views[0]["text"] and MARKUP in views[-1]["text"]


def test_real_jobs_fit_a_phone_and_a_desk(shared, tmp_path):
    names = "dog", "llmjudge", "rules-trec"
    pages = {n: crowdbp.aggregate(shared / "data" / n / "answers.csv").report() for n in names}
    assert "rules" in in_browser(pages, tmp_path)[-1]["text"]


def test_the_notebook_display_escapes_markup(marked_up):
    card = marked_up._repr_html_()
    assert "<script" not in card
    assert "&lt;script&gt;" in card
    assert "1,000 answers from 10 workers on 200 tasks" in card
    assert "1,000 answers from 10 workers on 200 tasks" in repr(marked_up)


def test_figures_match_the_tables(crowd):
    answers, truth = crowd(500, classes=3, prior="0.35:0.4,0.9:0.6")
    result = crowdbp.aggregate(answers, gold=truth[:20])
    facts, labels = LabelFacts(result.fitted), result.labels[20:]
    assert sum(band.tasks for band in facts.bands) == 480
    assert facts.kept(1).accuracy == pytest.approx(labels["confidence"].mean())
    assert facts.kept(0.5).accuracy == pytest.approx(labels["confidence"].nlargest(240).mean())
    assert facts.to_review[0].confidence == labels["confidence"].min()
    votes = pd.crosstab(answers["task"], answers["label"]).to_numpy()[20:]
    overruled = np.sum(votes[np.arange(480), labels["label"]] < votes.max(axis=1))
    assert facts.overruled.count == overruled > 0
    doubtful = (labels["confidence"] < 0.8).sum()
    assert f"Review the {doubtful} doubtful labels" in text_of(result.report())


def test_with_ticks_the_page_and_the_summary_count_whole_sets(examples):
    result = crowdbp.aggregate(examples / "form.csv", label="flags", multi_select=True)
    facts, accuracy = LabelFacts(result.fitted), result.summary["expected_accuracy"]
    assert facts.kept(1).accuracy == pytest.approx(accuracy, abs=1e-5)
    assert facts.doubtful == (result.labels["confidence"] < 0.8).sum() > 0
    assert f"About {percent(accuracy)} of the labels" in text_of(result.report())


def test_the_page_opens_with_the_worker_and_the_gold_to_look_at():
    rows = [(t, w, (t + (w == "flip")) % 2) for t in range(200) for w in (*"abcde", "flip")]
    answers = pd.DataFrame(rows, columns=["task", "worker", "label"])
    page = crowdbp.aggregate(answers, gold={t: t % 2 for t in range(9)} | {9: 0}).report()
    opening = text_of(page).partition("How sure")[0]
    assert "Worker flip is wrong more often than guessing would be." in opening
    assert "contradict 1 gold label" in opening


def test_a_job_that_is_all_gold_has_a_page():
    answers = pd.DataFrame({"task": [1, 2], "worker": "w", "label": ["a", "b"]})
    assert "Nothing is left" in crowdbp.aggregate(answers, gold={1: "a", 2: "a"}).report()


def test_gold_is_asked_for_until_some_batch_has_it(crowd):
    answers, truth = crowd(400)
    first, second = answers[:1000], answers[1000:]
    assert "supply them as gold" in crowdbp.aggregate(second).report()
    earlier = crowdbp.aggregate(first, gold=truth[:50])
    assert "supply them as gold" not in crowdbp.aggregate(second, warm_start=earlier).report()


def test_the_page_does_not_give_away_folders(tmp_path):
    (path := tmp_path / "answers.csv").write_text("A title\n\ntask,worker,label\n1,a,x\n1,b,X\n")
    assert tmp_path.name not in crowdbp.aggregate(path).report()


def test_a_million_tasks_stay_under_2_mb():
    rng, n = np.random.default_rng(0), 1_000_000
    columns = {"task": np.r_[:n, : n // 10], "worker": rng.integers(0, 5000, n + n // 10)}
    answers = pl.DataFrame(columns | {"label": rng.integers(0, 2, n + n // 10)})
    page = crowdbp.aggregate(answers, "one-coin", prior="0.8:1").report()
    assert "1,000,000 tasks" in page
    assert len(page.encode()) < 2_000_000


def test_rounding_never_claims_all_or_nothing():
    shares = 0, 0.004, 0.5, 0.996, 1
    assert [percent(share) for share in shares] == ["0%", "<1%", "50%", ">99%", "100%"]


def test_keeping_all_labels_gives_the_measured_accuracy(crowd):
    answers, truth = crowd(400)
    gold = truth[:120].where(truth.index[:120] % 8 > 0, 1 - truth[:120])
    result = crowdbp.aggregate(answers, gold=gold)
    assert result.summary["accuracy_basis"] == "measured"
    keep_all = re.search(r"<td>all</td>.*?<b>([\d.]+)%", result.report())
    assert float(keep_all[1]) == pytest.approx(100 * result.summary["expected_accuracy"], abs=0.06)
