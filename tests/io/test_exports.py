"""Each platform's export, and the traps in it."""

import json

import pytest

from tests.io.checks import (
    FILES,
    delimited,
    gold_of,
    json_lines,
    load,
    noted,
    read,
    refusal,
    ticks_of,
    triples,
)

# All the samples hold the same eighteen answers.
LABELS = "cat cat cat dog dog dog cat cat dog dog dog dog cat cat cat dog dog cat"
PER_PERSON = sorted((FILES / "label-studio-per-person").iterdir())


@pytest.mark.parametrize(
    ("source", "options", "kind", "first", "gold"),
    [
        ("mturk.csv", {}, "mturk", ("H1", "W1"), 0),
        ("toloka.tsv", {}, "toloka", ("k1", "w1"), 2),
        ("toloka-no-task-id.tsv", {}, "toloka", ("img1.jpg", "w1"), 2),
        ("label-studio.json", {}, "label-studio", ("1", "1"), 0),
        (PER_PERSON, {"worker_from_file": True}, "label-studio", ("img_1.jpg", "coder1"), 0),
        ("prodigy-choice.jsonl", {}, "prodigy", ("-101", "pets-w1"), 0),
        ("sagemaker", {}, "sagemaker", ("1", "public.w1"), 0),
        ("zooniverse.csv", {}, "zooniverse", ("901", "volunteer1"), 0),
        ("appen.csv", {}, "appen", ("501", "1"), 1),
    ],
)
def test_samples(source, options, kind, first, gold):
    source = FILES / source if isinstance(source, str) else source
    crowd = load(source, **options)
    answers = sorted(triples(crowd))
    assert [label for _, _, label in answers] == LABELS.split()
    assert (crowd.format, answers[0][:2], len(gold_of(crowd))) == (kind, first, gold)
    assert read(source, format=kind, **options) == triples(crowd)


@pytest.mark.parametrize(
    "kind", ["mturk", "toloka", "label-studio", "prodigy", "sagemaker", "zooniverse", "appen"]
)
def test_the_wrong_format_is_refused(kind):
    assert "wide.csv" in refusal(FILES / "wide.csv", format=kind)


def batch(columns, *rows):
    header = ["HITId", "WorkerId", "AssignmentStatus", *columns, "Approve", "Reject"]
    return delimited([header, *rows], quoting=1)


def test_mturk_statuses_comments_and_empty_boxes(save):
    rows = [
        ("h", "a", "Submitted", "x", "fun"),
        ("h", "b", "Rejected", "y", ""),
        ("h", "c", "Approved", "{}", "{}"),
    ]
    crowd = load(save(batch(["Answer.q.label", "Answer.comments"], *rows)))
    assert triples(crowd) == [("h", "a", "x")]
    assert crowd.skipped == {"rejected": 1, "blank label": 1}


def test_mturk_asks_between_questions(save):
    path = save(batch(["Answer.q1", "Answer.q2"], ("h", "a", "Approved", "x", "y")))
    assert "'q1', 'q2'" in refusal(path)
    assert read(path, label="Answer.q2") == read(path, label="q2") == [("h", "a", "y")]
    assert read(path, label="Answer.q*") == [("h|q1", "a", "x"), ("h|q2", "a", "y")]


def test_mturk_pairs_questions_with_inputs_by_name(save):
    columns = ["Input.adj_2", "Input.adj_10", "Answer.adj_10", "Answer.adj_2"]
    rows = [
        ("h1", "a", "Approved", "red", "big", "x", "y"),
        ("h2", "b", "Approved", "big", "old", "x", "z"),
    ]
    path = save(batch(columns, *rows))
    expected = [("red", "a", "y"), ("big", "a", "x"), ("big", "b", "z"), ("old", "b", "x")]
    assert read(path) == read(path, label="adj_*") == expected
    assert read(path, task=("HITId", "Input.adj_*"))[0] == ("h1|red", "a", "y")


def test_mturk_leaves_out_inputs_that_only_describe_the_item(save):
    columns = [
        "Input.list",
        "Input.w1",
        "Input.w2",
        "Input.pos1",
        "Input.pos2",
        "Answer.w1",
        "Answer.w2",
    ]
    path = save(batch(columns, ("h", "a", "Approved", "7", "red", "", "adj", "", "x", "y")))
    assert read(path) == [("red", "a", "x")]


def test_mturk_keeps_apart_one_item_in_two_contexts(save):
    columns = ["Input.query", "Input.doc1", "Input.doc2", "Answer.rel1", "Answer.rel2"]
    rows = [(h, "a", "Approved", h, "d", "e", "1", "1") for h in ("cats", "dogs")]
    assert load(save(batch(columns, *rows))).tasks.to_list() == [
        "cats|d",
        "cats|e",
        "dogs|d",
        "dogs|e",
    ]


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        (["Answer.taskAnswers"], [[{"pet": {"label": "dog"}, "feedback": "ok"}]]),
        (["Answer.taskAnswers"], [[{"pet": {"cat": False, "dog": True}}]]),
        (["Answer.pet.cat", "Answer.pet.dog"], ["false", "true"]),
        (["Answer.cat.on", "Answer.dog.on"], ["false", "true"]),
    ],
)
def test_mturk_crowd_forms(save, columns, cells):
    assert read(save(batch(columns, ("h", "a", "Approved", *cells)))) == [("h", "a", "dog")]


def test_mturk_ticks_in_any_order(save):
    path = save(
        batch(["Answer.tags"], ("h", "a", "Approved", "x|y"), ("h", "b", "Approved", "y|x"))
    )
    assert "--multi-select" in refusal(path)
    assert ticks_of(load(path, multi_select=True)) == {("h", w): {"x", "y"} for w in "ab"}


def test_toloka(save):
    header = [
        "INPUT:a",
        "INPUT:b",
        "OUTPUT:q",
        "OUTPUT:r",
        "GOLDEN:r",
        "ASSIGNMENT:worker_id",
        "ASSIGNMENT:status",
    ]
    rows = [("1", "2", "x", ["y"], ["y"], w, w) for w in ("APPROVED", "SUBMITTED", "EXPIRED")]
    path = save(delimited([header, *rows], "\t"))
    crowd = load(path, label="OUTPUT:r")
    assert triples(crowd) == [("1|2", "APPROVED", "y"), ("1|2", "SUBMITTED", "y")]
    assert (crowd.skipped, gold_of(crowd)) == ({"expired": 1}, {"1|2": "y"})
    assert "--label" in refusal(path)
    assert "aggregated" in refusal(save("INPUT:a\tOUTPUT:q\tCONFIDENCE:q\n1\tx\t99%\n"))


def annotation(worker, **values):
    results = [{"from_name": name, "value": value} for name, value in values.items()]
    return {"completed_by": worker, "result": results}


def test_label_studio_json(save):
    box = {"x": 1, "y": 2, "choices": ["blurred"]}
    done = [
        annotation({"id": 1, "email": "a@example.org"}, q={"taxonomy": [["pet", "cat"]]}, box=box),
        annotation(2, q={"taxonomy": [["pet"]]}, why={"text": ["unsure"]}) | {"ground_truth": True},
        annotation(3, q={"taxonomy": [["pet"]]}) | {"was_cancelled": True},
        annotation(4),
    ]
    tasks = [{"id": 1, "data": {}, "completions": done, "drafts": done[:1], "predictions": [7]}]
    path = save(json.dumps([*tasks, {"id": 2, "data": {}, "completions": []}]))
    crowd = load(path)
    assert triples(crowd) == [("1", "a@example.org", "pet > cat"), ("1", "2", "pet")]
    reasons = ["cancelled", "empty annotation", "draft", "prediction", "no annotation"]
    assert crowd.skipped == dict.fromkeys(reasons, 1)
    assert gold_of(crowd) == {}
    assert gold_of(load(path, path)) == {"1": "pet"}


def test_label_studio_asks_between_questions(save):
    done = [annotation(1, mood={"choices": ["sad"]}, stars={"rating": 4})]
    path = save(json.dumps([{"id": 1, "data": {"text": "hi"}, "annotations": done}]))
    assert "'mood', 'stars'" in refusal(path)
    assert read(path, label="stars", task="text") == [("hi", "1", "4")]


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_label_studio_flat(save, kind):
    header = ["id", "annotator", "annotation_id", "lead_time", "topic", "stars"]
    rows = [
        (1, 1, 1, 2, "a", [{"rating": 4}]),
        (1, 2, 2, 2, "a", [{"rating": 5}]),
        (2, None, None, None, "b", None),
    ]
    records = [dict(zip(header, row, strict=True)) for row in rows]
    crowd = load(save(delimited([header, *rows]) if kind == "csv" else json.dumps(records)))
    assert triples(crowd) == [("1", "1", "4"), ("1", "2", "5")]
    assert crowd.skipped == {"no annotation": 1}


def test_label_studio_flat_ticks(save):
    rows = [("id", "annotator", "annotation_id", "lead_time", "tags")]
    rows += [(1, 1, 1, 2, {"choices": ["a", "b, c"]}), (1, 2, 2, 2, "b, c")]
    ticks = ticks_of(load(save(delimited(rows)), multi_select=True))
    assert ticks == {("1", "1"): {"a", "b, c"}, ("1", "2"): {"b, c"}}


def test_label_studio_exports_by_person_need_the_option():
    assert "--worker-from-file" in refusal(PER_PERSON)


def test_prodigy_yes_no(save):
    crowd = load(FILES / "prodigy-binary.jsonl")
    assert crowd.classes.to_list() == ["accept", "reject"]
    assert crowd.tasks.to_list()[0] == "201"


def test_prodigy_choice_and_the_file_as_worker(save):
    def record(task, answer):
        return {"_input_hash": task, "_task_hash": -task, "accept": [0], "answer": answer}

    ann = save(
        json_lines([record(1, "accept"), record(2, "reject"), record(3, "ignore")]), "ann.jsonl"
    )
    bo = save(json_lines([record(1, "accept") | {"_session_id": "pets-bo"}]), "bo.jsonl")
    crowd = load([ann, bo])
    assert triples(crowd) == [("1", "ann", "0"), ("1", "pets-bo", "0")]
    assert crowd.skipped == {"ignored": 1, "rejected": 1}


def test_prodigy_spans_are_not_labels(save):
    record = {"_task_hash": 1, "_view_id": "ner_manual", "spans": [], "answer": "accept"}
    assert "ner_manual" in refusal(save(json_lines([record] * 2)))


def test_sagemaker_reads_one_tree(save, tmp_path):
    content = {"crowd-classifier": {"label": "cat"}}
    request = {"workerId": "w", "annotationData": {"content": json.dumps(content)}}
    requests = save(
        json.dumps([{"datasetObjectId": "0", "annotations": [request]}]),
        "job/annotations/consolidated-annotation/consolidation-request/iteration-1/a.json",
    )
    response = json.dumps({"answers": [{"workerId": "w", "answerContent": content}]})
    single = save(response, "job/annotations/worker-response/iteration-1/0/a.json")
    for source in (tmp_path / "job", requests, single):
        crowd = load(source)
        assert (triples(crowd), crowd.skipped) == ([("0", "w", "cat")], {})
    save(response, "other/annotations/worker-response/iteration-1/0/a.json")
    assert "different SageMaker jobs" in refusal(tmp_path)
    manifest = json_lines([{"source-ref": "a.jpg", "pet": 0, "pet-metadata": {}}] * 2)
    assert "worker-response" in refusal(save(manifest, "output.manifest"))


def classifications(*rows):
    header = ["user_name", "workflow_id", "gold_standard", "annotations", "subject_ids"]
    return delimited([header, *rows])


def test_zooniverse_workflows_are_not_mixed(save):
    steps = [{"task": "T0", "task_label": "Which?", "value": "cat"}]
    path = save(classifications(("a", 7, "true", steps, 1), ("b", 8, "", steps, 1)))
    assert "7:T0 (Which?), 8:T0" in refusal(path, label="T0")
    crowd = load(path, label="7:T0")
    assert triples(crowd) == [("1", "a", "cat")]
    assert (crowd.skipped, gold_of(crowd)) == ({"another workflow": 1}, {"1": "cat"})


def test_zooniverse_kinds_of_question(save):
    steps = [
        {"task": "T0", "value": [{"task": "T1", "task_label": "Day?", "value": "Yes"}]},
        {"task": "T2", "value": [{"choice": "LION", "answers": {}}]},
        {"task": "T3", "value": [{"select_label": "Land", "value": "f3a", "label": "Peru"}]},
        {"task": "T4", "value": [{"x": 1, "y": 2}] * 20_000},
    ]
    path = save(classifications(("a", 7, "", steps, 1)))
    labels = [read(path, label=name)[0][2] for name in ("day?", "T2", "T3")]
    assert labels == ["Yes", "LION", "Peru"]
    assert "drawings" in refusal(path, label="T4")
    assert "T1 (Day?), T2, T3" in refusal(path)


def test_appen(save):
    rows = [
        ("_unit_id", "_created_at", "_golden", "_missed", "_tainted", "_worker_id", "q", "q_gold"),
        (1, "2/1/2024 09:00:00", "TRUE", "true", "FALSE", 1, "y", "x"),
        (1, "1/2/2024 09:00:00", "TRUE", "", "FALSE", 1, "x", "x"),
        (2, "1/2/2024 09:00:00", "true", "", "false", 1, "x", "x\ny"),
        (3, "1/2/2024 09:00:00", "false", "", "false", 1, "x", "y"),
        (3, "1/2/2024 09:00:00", "false", "", "true", 2, "x", "y"),
    ]
    crowd = load(save(delimited(rows)))
    assert triples(crowd) == [("1", "1", "y"), ("2", "1", "x"), ("3", "1", "x")]
    assert crowd.skipped == {"tainted": 1, "repeated answer": 1}
    assert gold_of(crowd) == {"1": "x"}
    assert noted(crowd, "more than one right label")
    assert gold_of(load(save(delimited(rows)), {"1": "y"})) == {"1": "y"}


def test_appen_aggregated_report(save):
    assert "full report" in refusal(save("_unit_id,_trusted_judgments,q,q:confidence\n1,3,x,1\n"))


def test_files_with_different_questions_are_not_mixed(save):
    paths = [save(batch([f"Answer.{q}"], ("h", q, "Approved", "x")), f"{q}.csv") for q in "ab"]
    assert "one by one" in refusal(paths)
