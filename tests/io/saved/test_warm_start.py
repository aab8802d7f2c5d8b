import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdbp import InputError, aggregate, next_answers
from crowdbp.io.saved.state import read_states

SAMPLE = Path(__file__).parent / "data" / "version-1.state"


def frame(rows):
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


def vote(answers, **settings):
    return aggregate(answers, "majority", **settings)


def fate(batch, saved):
    try:
        counts = vote(batch, warm_start=saved).fitted.joined.counts
    except InputError as error:
        assert "--reused-ids same" in str(error) and "--reused-ids different" in str(error)
        return "refused"
    return "pooled" if counts["shared_tasks"] else "apart"


def read_state(path):
    (state,) = read_states(path)
    return state


def answers_in(state):
    g = state.graph
    columns = state.tasks[g.task()], state.workers[g.worker], state.classes[g.label]
    return sorted(zip(*columns, strict=True))


@pytest.mark.parametrize("model", ["auto", "one-coin"])
def test_a_warm_start_equals_one_run_on_everything(model, crowd, tmp_path):
    answers, truth = crowd(300, classes=3)
    late = answers["task"] >= 250
    answers.loc[late & (answers["worker"] == 0), "worker"] = 999
    gold = truth[:20]
    aggregate(answers[~late], model, gold, save=tmp_path / "state")
    warm = aggregate(answers[late], model, warm_start=tmp_path / "state")
    whole = aggregate(answers, model, gold)
    expected = whole.labels[250:].reset_index(drop=True)
    pd.testing.assert_frame_equal(warm.labels, expected, atol=2e-3)
    rated, alike = (r.workers.set_index("worker").sort_index() for r in (warm, whole))
    pd.testing.assert_frame_equal(rated.iloc[:, :4], alike.iloc[:, :4], atol=2e-3)
    assert (warm.summary["tasks"], warm.summary["answers"]) == (50, 250)
    assert warm.summary["warm_start"]["unseen_workers"] == 1


def test_what_was_learned_settles_a_split_between_two_workers():
    rows = [
        (t, w, (t + (w == "poor") * (t % 4 < 2)) % 2) for t in range(60) for w in ("a", "b", "poor")
    ]
    batch = frame([("new", "poor", 0), ("new", "a", 1)])
    assert aggregate(batch).labels["tie"].item()
    warm = aggregate(batch, warm_start=aggregate(frame(rows))).labels
    assert (warm["label"].item(), warm["confidence"].item() > 0.8) == (1, True)


ROWS = st.lists(st.tuples(*map(st.sampled_from, ("123", "xyz", "ab"))), min_size=1, max_size=9)


@given(st.lists(ROWS, min_size=2, max_size=3), st.sampled_from(["last", "first"]))
def test_each_pair_counts_once(batches, repeats):
    result, expected = None, {}
    for rows in batches:
        result = vote(frame(rows), warm_start=result, reused_ids="same", repeats=repeats)
        for task, worker, label in rows:
            if repeats == "last" or (task, worker) not in expected:
                expected[task, worker] = label
    assert answers_in(result.fitted.state()) == sorted((*k, v) for k, v in expected.items())


@pytest.mark.parametrize("seed", range(5))
def test_ids_reused_for_other_tasks_are_kept_apart(seed, crowd):
    (first, truth), (second, _) = (crowd(300, seed=2 * seed + n) for n in (0, 1))
    warm = vote(second, warm_start=vote(first, gold=truth[:5]))
    pd.testing.assert_frame_equal(warm.labels, vote(second).labels)
    assert warm.summary["warm_start"]["answers"] == 1500
    assert "kept apart" in warm.notices[0]
    # Either batch, given once more, finds its own earlier self.
    for batch in (first, second):
        assert vote(batch, warm_start=warm).fitted.state().graph.n_answers == 3000


@pytest.mark.parametrize("seed", range(5))
def test_follow_ups_on_the_hardest_tasks_are_pooled(seed, crowd):
    answers, _ = crowd(1000, hard=0.2, seed=seed)
    turn = answers.groupby("task").cumcount()
    first = aggregate(answers[turn < 3], "one-coin")
    hardest = first.labels.nsmallest(250, "confidence")["task"]
    warm = vote(answers[(turn == 3) & answers["task"].isin(hardest)], warm_start=first)
    assert warm.labels["answers"].tolist() == [4] * 250


def test_ids_that_are_no_mere_numbering_are_pooled_unless_the_answers_are_unrelated(crowd):
    (first, _), (second, _) = (crowd(1000, seed=seed) for seed in (0, 1))
    first, second = (batch.assign(task=7 * batch["task"]) for batch in (first, second))
    assert fate(second[:25], vote(first)) == "pooled"
    assert fate(second, vote(first)) == "refused"


@pytest.mark.parametrize("tasks", [3, 10, 30, 200])
@pytest.mark.parametrize("seed", range(4))
def test_the_common_cases_are_right_or_refused(tasks, seed, crowd):
    answers, fresh = (crowd(tasks, 8, 20, "beta:8,2", seed=2 * seed + n)[0] for n in (0, 1))
    turn = answers.groupby("task").cumcount()
    first = aggregate(answers[turn < 4], "one-coin")
    asked = next_answers(first, tasks // 2 + 1, available=answers, min_gain=0).pairs
    unless = {"refused"} if tasks < 200 else set()
    assert fate(answers[turn < 4], first) == fate(answers, first) == "pooled"
    assert fate(answers.merge(asked[["task", "worker"]]), first) in {"pooled", *unless}
    assert fate(answers[turn >= 4], first) in {"pooled", *unless}
    assert fate(fresh, first) in {"apart", *unless}


def test_follow_ups_and_fresh_batches_can_alternate(crowd):
    result = None
    for seed in range(3):
        answers = crowd(200, seed=seed)[0]
        late = (answers["task"] % 40 == 7) & (answers.groupby("task").cumcount() == 4)
        result = vote(answers[late], warm_start=vote(answers[~late], warm_start=result))
        assert result.labels["answers"].tolist() == [5] * 5
    assert result.fitted.state().graph.answers_per_task().tolist() == [5] * 600


def test_batches_sorted_by_class_are_not_taken_for_the_same_tasks(crowd):
    def by_class(answers, truth):
        return answers.assign(task=answers["task"].map(truth.rank(method="first").astype(int)))

    first, second = (by_class(*crowd(300, seed=seed)).sort_values("task") for seed in (0, 1))
    assert fate(second, vote(first)) == "refused"


def test_a_common_option_does_not_make_tick_lists_look_alike():
    def ticks(seed):
        rare = np.random.default_rng(seed).random(200) < 0.3
        return frame([(t, w, "a|b" if rare[t] else "a|c") for t in range(200) for w in "xyz"])

    warm = vote(ticks(1), multi_select=True, warm_start=vote(ticks(0), multi_select=True))
    counts = warm.summary["warm_start"]
    assert (counts["shared_tasks"], counts["tasks"], counts["answers"]) == (0, 200, 600)


def test_a_file_given_again_counts_once_even_if_called_different(crowd):
    answers = crowd(50)[0]
    warm = vote(answers, warm_start=vote(answers), reused_ids="different")
    assert warm.workers["answers"].sum() == len(answers)


def test_a_growing_export_is_counted_once(crowd):
    answers = crowd(30)[0].sample(frac=1, random_state=0)
    warm = vote(answers, warm_start=vote(answers[:60]))
    assert warm.summary["warm_start"]["repeated_answers"] == 60
    assert warm.workers["answers"].sum() == 150


def test_a_small_matrix_is_refused_unless_it_repeats_or_is_called_different():
    first, second = np.array([[0, 0, -1], [1, 1, 1]]), np.array([[1, -1, -1], [-1, 1, 1]])
    saved = vote(first)
    assert fate(second, saved) == "refused"
    apart = vote(second, warm_start=saved, reused_ids="different")
    assert apart.labels["answers"].to_list() == [1, 2]
    assert apart.workers["answers"].sum() == 8
    assert vote(first, warm_start=saved).workers["answers"].sum() == 5


def test_classes_and_ids_match_across_types_and_spellings():
    saved = vote(frame([("1", "7", "0"), ("2", "8", "2.0")]))
    warm = vote(frame([(2, 7, 2), (3, 7, 1)]), warm_start=saved)
    assert warm.summary["classes"] == [0, 1, 2]
    assert warm.labels[["task", "label", "answers"]].to_numpy().tolist() == [[2, 2, 2], [3, 1, 1]]
    assert warm.workers["worker"].tolist() == [7, 8]
    shouted = vote(frame([(5, "x", "YES")]), warm_start=vote(frame([(1, 1, "yes"), (2, 1, "no")])))
    assert shouted.summary["classes"] == ["no", "YES"]


def test_gold_reaches_saved_tasks_and_new_ones():
    saved = vote(frame([(1, "x", "a"), (2, "x", "b")]), gold={1: "a"})
    batch = frame([(3, "x", "a")])
    warm = vote(batch, warm_start=saved, gold={1: "B", 3: "c"})
    assert warm.labels[["label", "confidence"]].to_numpy().tolist() == [["c", 1]]
    assert warm.fitted.state().graph.gold.tolist() == [2, 1, -1]
    assert vote(batch, warm_start=saved, gold={2: "b"}).summary["gold"] == 0
    with pytest.raises(InputError, match="matches no task"):
        vote(batch, warm_start=saved, gold={9: "b"})


def test_multi_select_survives_a_new_option():
    saved = vote(frame([(5, "x", "a|b"), (2, "x", "b")]), multi_select=True)
    warm = vote(frame([(5, "y", "B|c"), (5, "z", "B")]), multi_select=True, warm_start=saved)
    assert warm.summary["warm_start"]["shared_tasks"] == 1
    assert warm.labels["label"].tolist() == ["B"]


@pytest.mark.parametrize(
    ("rows", "settings", "word"),
    [
        ([(1, 1, "up"), (2, 1, "down")], {}, "Spell them alike"),
        ([(1, 1, "cat")], {"classes": ["cat", "fox"]}, "--classes"),
        ([(1, 1, "cat|dog")], {"multi_select": True}, "--multi-select"),
    ],
)
def test_another_jobs_state_is_refused(rows, settings, word):
    with pytest.raises(InputError, match=word):
        vote(frame(rows), warm_start=SAMPLE, **settings)


def test_version_1_still_opens():
    state = read_state(SAMPLE)
    assert answers_in(state) == [
        ("007", "ann", "cat"),
        ("007", 'b, "o"', "cat"),
        ("7", "ann", "dog"),
        ("é\nx", 'b, "o"', "dog"),
    ]
    assert state.graph.gold.tolist() == [-1, 1, -1]


def rewritten(path, change, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile(path, "w", method) as new:
        for name in old.namelist():
            new.writestr(name, change.get(name, lambda data: data)(old.read(name)))
    return path


def about(**values):
    return {"about.json": lambda data: json.dumps(json.loads(data) | values)}


@pytest.mark.parametrize(
    ("change", "word"),
    [
        (about(version=3), "newer crowdbp"),
        (about(answers=10**15), "damaged"),
        (about(tasks="3"), "damaged"),
        ({"about.json": lambda _: "[" * 50_000}, "damaged"),
        ({"answer.worker.i4": lambda data: b"\x09" + data[1:]}, "damaged"),
        ({"answer.class.i2": lambda _: bytes(1 << 22)}, "damaged"),
        ({"task.answers.i4": lambda data: b"\x03" + data[1:]}, "damaged"),
        ({"worker.ids": lambda _: '"ann"\n"ann"\n'}, "damaged"),
    ],
)
def test_a_state_that_cannot_be_trusted_is_refused(change, word, tmp_path):
    with pytest.raises(InputError, match=word):
        read_state(rewritten(tmp_path / "state", change))


def test_packing_without_a_bound_is_refused(tmp_path):
    with pytest.raises(InputError, match="damaged"):
        read_state(rewritten(tmp_path / "state", {}, zipfile.ZIP_BZIP2))


def test_any_damaged_byte_is_refused_or_harmless(tmp_path):
    data, path, whole = SAMPLE.read_bytes(), tmp_path / "state", answers_in(read_state(SAMPLE))
    refused = 0
    for place in range(0, len(data), 7):
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :])
        try:
            assert answers_in(read_state(path)) == whole
        except InputError:
            refused += 1
    assert refused > 50


def test_one_file_can_carry_a_job_from_batch_to_batch(run, examples):
    run("aggregate", examples / "answers.csv", "--save", "job")
    again = "aggregate", examples / "new-batch.csv", "--warm-start", "job"
    first, second = (run(*again, "--save", "job").stdout for _ in range(2))
    assert first == second
    assert len(first.splitlines()) == 101
    assert read_state(Path("job")).graph.n_answers == 2200
    assert "is an input" in run(*again, "--report", "job", status=2).stderr
    assert "missing" in run(*again[:-1], "missing", status=2).stderr


def test_a_warm_start_of_another_type_is_refused():
    with pytest.raises(InputError, match="warm_start"):
        aggregate(pd.DataFrame({"task": [1], "worker": [1], "label": [1]}), warm_start=3)
