"""Content as evidence, on simulated jobs whose truth is known."""

import numpy as np
import polars as pl
import pytest

import crowdbp
from crowdbp.models.content import classifier


class Job:
    def __init__(self, n=800, k=3, each=2, accuracy=0.72, seed=0):
        self.rng = rng = np.random.default_rng(seed)
        self.n, self.k, self.truth = n, k, rng.integers(k, size=n)
        skill = rng.normal(accuracy, 0.15, 30).clip(1 / k, 0.99)
        task = np.repeat(np.arange(n), each)
        worker = rng.random((n, 30)).argsort(1)[:, :each].ravel()
        slip = (rng.random(len(task)) > skill[worker]) * rng.integers(1, k, len(task))
        label = (self.truth[task] + slip) % k
        self.answers = pl.DataFrame({"task": task, "worker": worker, "label": label})
        self.votes = np.zeros((n, k))
        np.add.at(self.votes, (task, label), 1 / each)

    def signal(self, strength):
        return strength * np.eye(self.k)[self.truth] + self.rng.normal(size=(self.n, self.k))

    def classifier(self, strength, boldness=1):
        """It is calibrated unless it is bold."""
        p = np.exp(boldness * strength * self.signal(strength))
        return table(p / p.sum(1, keepdims=True))

    def score(self, **options):
        labels = crowdbp.aggregate(self.answers, **options).labels
        p = labels.select("^p_.*$").to_numpy()
        return np.mean(p.argmax(1) == self.truth), -np.log(p[np.arange(self.n), self.truth]).mean()


def table(values, prefix="p_"):
    columns = {f"{prefix}{j}": column for j, column in enumerate(values.T)}
    return pl.DataFrame({"task": np.arange(len(values)), **columns})


@pytest.mark.parametrize(("k", "each", "boldness"), [(2, 1, 1), (3, 2, 1), (3, 2, 10), (14, 2, 1)])
def test_good_predictions_help_however_bold(k, each, boldness):
    job = Job(k=k, each=each)
    alone, helped = job.score(), job.score(predictions=job.classifier(2, boldness))
    assert helped[0] > alone[0] + 0.05
    assert helped[1] < alone[1] - 0.1


@pytest.mark.parametrize("each", [1, 2, 3])
@pytest.mark.parametrize("kind", ["noise", "constant", "reversed", "shares", "vote", "forest"])
def test_useless_predictions_and_those_taught_the_answers_do_no_harm(kind, each):
    job = Job(each=each)
    vote = np.eye(3)[(job.votes + job.rng.random(job.votes.shape) / 10).argmax(1)]
    honest = job.classifier(1).drop("task").to_numpy()
    p = {
        "noise": job.rng.dirichlet([0.1] * 3, job.n),
        "constant": np.tile([0.9, 0.1, 0], (job.n, 1)),
        "reversed": (1 - honest) / 2,
        "shares": job.votes,
        "vote": vote,
        "forest": 0.63 * vote + 0.37 * honest,
    }[kind]
    alone, given = job.score(), job.score(predictions=table(p))
    assert given[0] >= alone[0] - 0.005
    assert given[1] <= alone[1] + 0.02


def test_a_poor_classifier_does_not_overrule_careful_workers_who_answer_alone():
    job = Job(1500, each=1, accuracy=0.97)
    assert job.score(predictions=job.classifier(1))[0] > job.score()[0] - 0.01


def test_features_help_in_any_units_and_shuffled_ones_change_nothing():
    job = Job()
    x = np.c_[np.exp(job.signal(2)) * 1e6, job.rng.normal(size=(job.n, 10)), np.ones(job.n)]
    alone = job.score()
    assert job.score(features=table(x, "x"))[0] > alone[0] + 0.06
    assert job.score(features=table(job.rng.permutation(x), "x")) == pytest.approx(alone, abs=5e-3)


@pytest.mark.parametrize(
    ("words", "gap"),
    [
        (["refund", "parcel", "login", "please", "today"], " "),
        (["退款", "包裹", "登录", "请问", "今天"], ""),
        (["คืนเงิน", "พัสดุ", "เข้าสู่ระบบ", "กรุณา", "วันนี้"], ""),
        (["वापसी", "पार्सल", "लॉगिन", "कृपया", "आज"], " "),
        (["💸", "📦", "🔑", "🙏", "📅"], ""),
    ],
)
def test_text_helps_in_any_script(words, gap):
    job = Job(300)
    picks = np.c_[job.truth, job.rng.integers(5, size=(job.n, 2))]
    text = [gap.join(words[j] for j in job.rng.permutation(row)) for row in picks]
    tasks = pl.DataFrame({"task": np.arange(job.n), "body": text})
    assert job.score(task_table=tasks, text="body")[0] > job.score()[0] + 0.04


@pytest.mark.parametrize("kind", ["text", "features"])
def test_no_task_informs_its_own_prediction(kind, monkeypatch):
    monkeypatch.setattr(classifier, "PENALTIES", np.ones(1))
    rng = np.random.default_rng(0)
    text = pl.Series([" ".join(map(str, rng.integers(40, size=6))) for _ in range(60)])
    x, y = rng.normal(size=(60, 8)), rng.normal(size=(60, 1))
    for learn in classifier.of_text(text) if kind == "text" else classifier.of_features(x):
        before, after = (
            learn(y + bump * (np.arange(60) == 7)[:, None], np.ones(60)) for bump in (0, 9)
        )
        assert after[7] == pytest.approx(before[7], abs=0.02)
        assert np.abs(after - before).max() > 0.2


@pytest.mark.parametrize("k", [3, 14])
def test_tasks_without_answers_are_labelled_offered_and_reviewed(k):
    job = Job(k=k)
    answers, options = (
        job.answers.filter(pl.col("task") < 500),
        {"predictions": job.classifier(2.5)},
    )
    result = crowdbp.aggregate(answers, **options)
    new = result.labels[500:]
    assert new["task"].to_list() == list(range(500, 800))
    assert set(new["answers"]) == {0}
    right = np.mean(new["label"].to_numpy() == job.truth[500:])
    assert right > 0.7
    assert new["confidence"].mean() == pytest.approx(right, abs=0.07)
    assert result.summary["findings"]["content"]["unanswered_tasks"] == 300
    assert (crowdbp.next_answers(result, 100).pairs["task"] >= 500).mean() > 0.3
    drawn = crowdbp.review(result, 100).sheet
    assert (drawn["task"] >= 500).mean() > 0.3
    filled = drawn.with_columns(decision=job.truth[drawn["task"].to_numpy()])
    assert crowdbp.aggregate(answers, gold=filled, **options).summary["gold"] == 100


def test_the_summary_says_about_what_was_added():
    job = Job(2000)
    given = job.classifier(1.5)
    found = crowdbp.aggregate(job.answers, predictions=given).summary["findings"]["content"]
    added = job.score(predictions=given)[0] - job.score()[0]
    assert found["accuracy_added"] == pytest.approx(added, rel=0.5)


def test_gold_on_unanswered_tasks_teaches_the_classifier():
    job = Job()
    few, features = job.answers.filter(pl.col("task") < 6), table(job.signal(3), "x")
    gold = dict(zip(range(100, 300), job.truth[100:300].tolist(), strict=True))
    labels = crowdbp.aggregate(few, gold=gold, features=features).labels
    assert np.mean(labels["label"].to_numpy()[300:] == job.truth[300:]) > 0.9


def test_the_order_of_rows_does_not_matter():
    job = Job(300)
    text = [f"w{t} w{j}" for t, j in zip(job.truth, job.rng.integers(6, size=300), strict=True)]
    tables = job.answers, pl.DataFrame({"task": range(300), "t": text}), table(job.signal(1), "x")
    first, second = (
        crowdbp.aggregate(a, task_table=t, text="t", features=f).labels.sort("task")["p_0"]
        for a, t, f in (tables, [one.reverse() for one in tables])
    )
    assert first.to_numpy() == pytest.approx(second.to_numpy(), abs=0.01)


@pytest.mark.parametrize("each", [1, 2])
@pytest.mark.parametrize("kind", ["score", "features", "noise", "mean"])
def test_scores_on_a_scale(kind, each):
    rng, n, answered = np.random.default_rng(0), 900, 700
    truth, task = rng.normal(3, 0.8, n), np.repeat(np.arange(answered), each)
    label = (truth[task] + rng.normal(0, 0.8, len(task))).round().clip(1, 5)
    worker = rng.random((answered, 20)).argsort(1)[:, :each].ravel()
    answers = pl.DataFrame({"task": task, "worker": worker, "label": label})
    said = {
        "noise": rng.normal(size=n),
        "mean": np.r_[label.reshape(-1, each).mean(1), truth[700:]],
    }
    said = pl.DataFrame({"task": range(n), "score": said.get(kind, truth + rng.normal(0, 0.5, n))})
    option = {"features" if kind == "features" else "predictions": said}
    alone, given = (crowdbp.aggregate(answers, scale="1..5", **o).labels for o in ({}, option))
    before, after = (np.std(x["score"].to_numpy()[:700] - truth[:700]) for x in (alone, given))
    assert after < before * (0.8 if kind in ("score", "features") else 1.01)
    held = (given["score_low"].to_numpy() < truth) & (truth < given["score_high"].to_numpy())
    if each > 1 or kind in ("score", "features"):  # else nothing measures the workers' noise
        assert held.mean() > 0.78
    if kind != "noise":
        assert np.corrcoef(given["score"][700:], truth[700:])[0, 1] > 0.75


def test_predictions_label_the_rest_while_the_answers_are_too_few_to_judge_them():
    job = Job(300)
    labels = crowdbp.aggregate(
        job.answers[:6], classes=[0, 1, 2], predictions=job.classifier(3)
    ).labels
    assert np.mean(labels["label"].to_numpy() == job.truth) > 0.85
