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


def forms(kind, cells):
    """Three workers' forms on each of some tasks, as a platform saves a question called `flags`."""
    rows = [(f"t{i // 3}", f"w{i % 3}", cell) for i, cell in enumerate(cells)]
    if kind == "mturk":
        return batch(["Answer.flags"], *[(t, w, "Approved", cell) for t, w, cell in rows])
    if kind == "label-studio":
        done = [annotation(w, flags={"choices": [c]}) if c else annotation(w) for _, w, c in rows]
        return json.dumps(
            [{"id": f"t{i}", "data": {}, "annotations": done[3 * i : 3 * i + 3]} for i in (0, 1)]
        )
    if kind == "prodigy":
        offer = {"options": [{"id": "spam"}], "answer": "accept"}
        return json_lines(
            {"_input_hash": t, "_session_id": w} | offer | ({"accept": [c]} if c else {})
            for t, w, c in rows
        )
    if kind == "label-studio-flat":
        header = ["id", "annotator", "flags", "annotation_id", "lead_time"]
        return delimited([header, *[(*row, i, 1) for i, row in enumerate(rows)]])
    header = {
        "toloka": ["INPUT:url", "ASSIGNMENT:worker_id", "OUTPUT:flags"],
        "appen": ["_unit_id", "_worker_id", "flags"],
    }
    return delimited([header[kind], *rows])


@pytest.mark.parametrize(
    "kind", ["mturk", "toloka", "appen", "prodigy", "label-studio", "label-studio-flat"]
)
def test_a_form_with_nothing_ticked_is_an_answer(save, kind):
    cells = ["spam", "spam", "", "", "", "spam"]
    path = save(forms(kind, cells))
    ticks = ticks_of(load(path, multi_select=True))
    assert ticks == {(f"t{i // 3}", f"w{i % 3}"): {c} - {""} for i, c in enumerate(cells)}
    assert "3 submitted forms" in refusal(path)
    assert len(read(path, classes=["spam", "ham"])) == 3


def buttons(names, *pressed):
    rows = [
        (f"h{i}", "a", "Approved", *(str(name in row.split()).lower() for name in names))
        for i, row in enumerate(pressed)
    ]
    return batch([f"Answer.{name}.on" for name in names], *rows)


def test_mturk_several_groups_of_buttons(save):
    names = ["big", "blurry", "cat", "dog", "small"]
    pressed = ["cat big blurry", "cat small", "dog big", "dog small blurry", "cat big"]
    path = save(buttons(names, *pressed))
    assert "'blurry.on', 'big.on,small.on', 'cat.on,dog.on'" in refusal(path)
    for label in ("cat.on,dog.on", "Answer.dog.on, Answer.cat.on", "cat,dog"):
        assert read(path, label=label) == [(f"h{i}", "a", p[:3]) for i, p in enumerate(pressed)]
    assert read(path, label="blurry.on")[:2] == [("h0", "a", "true"), ("h1", "a", "false")]
    assert read(path, label="cat.on,big.on")[0] == ("h0|cat.on", "a", "true")
    ticks = ticks_of(load(path, label="big,blurry", multi_select=True))
    assert list(ticks.values())[:3] == [{"big", "blurry"}, set(), {"big"}]


def test_mturk_boxes_that_are_seldom_ticked_are_not_radio_buttons(save):
    assert "--multi-select" in refusal(save(buttons(["rude", "spam"], "rude", "spam", "", "", "")))


def test_mturk_a_box_for_each_input(save):
    columns = [f"Input.url{n}" for n in "123"] + [f"Answer.bad{n}.on" for n in "123"]
    rows = [("h", "a", "Approved", *"xyz", "true", "true", "false")]
    rows += [("h", "b", "Approved", *"xyz", "false", "false", "true")]
    labels = [label for _, _, label in read(save(batch(columns, *rows)))]
    assert labels == ["true", "false", "true", "false", "false", "true"]


def studio(*annotations):
    return json.dumps([{"id": 1, "data": {}, "annotations": annotations}])


def chose(name, choice, **more):
    return {"from_name": name, "value": {"choices": [choice]}} | more


def test_label_studio_choices_about_items(save):
    ann = [chose("pet", "cat", item_index=0), chose("pet", "dog", item_index=1), chose("all", "x")]
    bo = [chose("pet", "cat", item_index=1)]
    path = save(studio({"completed_by": 1, "result": ann}, {"completed_by": 2, "result": bo}))
    assert read(path, label="pet") == [
        ("1|0", "1", "cat"),
        ("1|1", "1", "dog"),
        ("1|1", "2", "cat"),
    ]
    assert ticks_of(load(path, label="pet", multi_select=True))["1|0", "2"] == set()
    assert read(path, label="all") == [("1", "1", "x")]
    assert "one by one" in refusal(path, label="pet,all")


BOX = {"id": "r", "from_name": "box", "value": {"x": 1, "y": 1, "rectanglelabels": ["pet"]}}


@pytest.mark.parametrize(
    "results",
    [
        [{"from_name": "mood", "value": {"start": 1, "end": 2, "choices": ["calm"]}}],
        [BOX, chose("mood", "calm", id="r")],
        [chose("mood", "calm"), chose("mood", "cross")],
    ],
)
def test_label_studio_choices_about_regions(save, results):
    assert "regions" in refusal(save(studio({"completed_by": 1, "result": results})))
    path = save(studio({"completed_by": 1, "result": [*results, chose("day", "yes", id="s")]}))
    assert read(path) == [("1", "1", "yes")]
    assert "regions" in refusal(path, label="mood")


def test_label_studio_one_doubled_choice_does_not_cost_the_question(save):
    done = [{"completed_by": w, "result": [chose("pet", "cat")]} for w in range(1, 201)]
    done[0]["result"].append(chose("pet", "dog"))
    assert load(save(studio(*done))).skipped == {"blank label": 1}


def test_label_studio_flat_regions(save):
    def flat(*rows):
        header = ["id", "annotator", "annotation_id", "lead_time", "box", "mood"]
        cells = [(1, i, i, 1, [BOX["value"]] * n or "", mood) for i, (n, mood) in enumerate(rows)]
        return save(delimited([header, *cells]))

    assert "--label mood" in refusal(flat((1, "calm"), (1, "cross")))
    assert len(read(flat((1, "calm"), (1, "cross")), label="mood")) == 2
    assert len(read(flat((2, "calm"), (0, "cross")))) == 2
    for several in (["calm", "cross"], [{"rating": 1}, {"rating": 2}]):
        assert "which is which" in refusal(flat((1, "calm"), (2, several)), label="mood")


@pytest.mark.parametrize(
    ("review", "stands"),
    [
        ({"last_action": "rejected"}, False),
        ({"reviews": [{"accepted": False}]}, False),
        ({"reviews": [{"accepted": False}], "last_action": "updated"}, True),
        ({"reviews": [{"accepted": False}, {"accepted": True}]}, True),
        (
            {"reviews": [{"accepted": a, "created_at": t} for a, t in [(False, 2), (True, 1)]]},
            False,
        ),
        ({"reviews": [], "last_action": "submitted"}, True),
    ],
)
def test_label_studio_rejected_work(save, review, stands):
    done = [annotation(w, q={"choices": [c]}) for w, c in [(1, "cat"), (2, "dog")]]
    flat = [
        {"id": 1, "annotator": w, "annotation_id": w, "lead_time": 1, "q": c}
        for w, c in [(1, "cat"), (2, "dog")]
    ]
    for text in (studio(done[0], done[1] | review), json.dumps([flat[0], flat[1] | review])):
        assert load(save(text)).skipped == ({} if stands else {"rejected": 1})


def choice(text, task, worker, offered, **more):
    return {
        "_input_hash": text,
        "_task_hash": task,
        "_annotator_id": worker,
        "_view_id": "choice",
        "options": [{"id": option} for option in offered],
        "accept": [min(offered)],
        "answer": "accept",
    } | more


@pytest.mark.parametrize(
    "other",
    [{"offered": "xy"}, {"label": "SIZE"}, {"spans": [{"start": 0, "end": 2}]}, {"ask": "Big?"}],
)
def test_prodigy_two_questions_on_one_text(save, other):
    records = [choice(1, 10, w, "ab") for w in "uv"]
    records += [choice(1, 11, w, **{"offered": "ab"} | other) for w in "uv"]
    crowd = load(save(json_lines(records)))
    assert (crowd.tasks.to_list(), crowd.n_answers) == (["10", "11"], 4)


def test_prodigy_shuffled_options_are_one_question(save):
    records = [choice(1, 10, "u", "ab"), choice(1, 11, "v", "ba")]
    assert read(save(json_lines(records))) == [("1", "u", "a"), ("1", "v", "a")]
    crowd = load(save(json_lines([*records, choice(1, 12, "u", "xy")])))
    assert triples(crowd) == [("10", "u", "a"), ("10", "v", "a"), ("12", "u", "x")]


def test_prodigy_files_with_different_questions(save):
    paths = [
        save(json_lines(choice(t, t, "u", o) for t in (1, 2)), f"{o}.jsonl") for o in ("ab", "xy")
    ]
    assert "one by one" in refusal(paths)


@pytest.mark.parametrize("empty", [{}, {"accept": []}, {"accept": [], "options": []}])
def test_prodigy_choice_without_options_is_yes_no(save, empty):
    row = {"_input_hash": 1, "_task_hash": 2, "label": "URGENT", "answer": "reject"}
    records = [row | {"_session_id": "u"}, row | {"_session_id": "v", "_view_id": "choice"} | empty]
    assert read(save(json_lines(records))) == [("2", "u", "reject"), ("2", "v", "reject")]
    assert "mixes" in refusal(save(json_lines([*records, choice(1, 3, "u", "ab")])))


def test_prodigy_reviews(save):
    versions = [
        {"accept": ["a"], "answer": "accept", "sessions": ["u", "v"]},
        {"accept": ["b"], "answer": "accept", "sessions": ["w"]},
        {"answer": "ignore", "sessions": ["x"]},
    ]
    review = choice(1, 10, "boss", "ab", _view_id="review", view_id="choice", accept=["b"])
    path = save(json_lines([review | {"versions": versions}, choice(2, 20, "u", "ab")]))
    crowd = load(path)
    assert triples(crowd) == [("1", "u", "a"), ("1", "v", "a"), ("1", "w", "b"), ("2", "u", "a")]
    assert (crowd.skipped, gold_of(crowd)) == ({"ignored": 1, "reviewer's decision": 1}, {})
    assert gold_of(load(path, path)) == {"1": "b"}
    assert read(path, worker="_annotator_id")[0] == ("1", "boss", "b")


def test_prodigy_review_of_yes_and_no(save):
    versions = [{"answer": a, "sessions": [w]} for a, w in [("accept", "u"), ("reject", "v")]]
    row = {"_task_hash": 2, "_view_id": "review", "view_id": "classification", "answer": "accept"}
    path = save(json.dumps(row | {"_input_hash": 1, "versions": versions}))
    assert read(path) == [("2", "u", "accept"), ("2", "v", "reject")]


@pytest.mark.parametrize(
    ("view", "drawn"),
    [
        ({"_view_id": "review", "view_id": "spans_manual"}, True),
        ({"_view_id": "review"}, True),
        ({"_view_id": "blocks"}, True),
        ({}, True),
        ({"_view_id": "ner"}, False),
    ],
)
def test_prodigy_spans_inside_other_views(save, view, drawn):
    row = {"_task_hash": 2, "answer": "accept"} | view
    path = save(json_lines(row | {"_session_id": w, "spans": [{"end": w}]} for w in (1, 2)))
    assert "spans" in refusal(path) if drawn else len(read(path)) == 2
    assert len(read(path, label="answer")) == 2


@pytest.mark.parametrize(
    ("later", "tasks"),
    [((0, 1), ["0", "1", "iteration-2/0", "iteration-2/1"]), ((2, 3), ["0", "1", "2", "3"])],
)
def test_sagemaker_iterations(save, tmp_path, later, tasks):
    response = json.dumps({"answers": [{"workerId": "w", "answerContent": {"q": {"label": "x"}}}]})
    for iteration, numbers in [(1, (0, 1)), (2, later)]:
        for number in numbers:
            save(response, f"annotations/worker-response/iteration-{iteration}/{number}/a.json")
    assert load(tmp_path).tasks.to_list() == tasks


def test_zooniverse_questions_about_a_mark(save):
    steps = [
        {"task": "T0.0.0", "markIndex": 0, "value": 1},
        {"task": "T1", "value": "Yes"},
        *({"task": "T2", "value": more} for more in ("Yes", "No")),
    ]
    assert "mark" in refusal(save(classifications(("a", 7, "", steps[:1], 1))))
    assert read(save(classifications(("a", 7, "", steps[:2], 1)))) == [("1", "a", "Yes")]
    assert "several times" in refusal(save(classifications(("a", 7, "", steps, 1))), label="T2")


def versioned(*answers):
    header = ["user_name", "workflow_version", "annotations", "subject_ids"]
    rows = [
        (i % 3, version, [{"task": "T0", "value": value}], i // 3)
        for i, (version, value) in enumerate(answers)
    ]
    return delimited([header, *rows])


def test_zooniverse_removed_answers(save):
    lost = "unknown answer label"
    path = save(versioned(*(("1.1", v) for v in (["cat", lost], [lost], [], lost, None))))
    crowd = load(path, multi_select=True)
    assert ticks_of(crowd) == {("0", "0"): {"cat"}, ("0", "2"): set()}
    assert crowd.skipped == {lost: 2, "blank label": 1}


@pytest.mark.parametrize(
    ("old", "new", "reworded"),
    [
        (["Yes", "No"], ["Yes, surely", "No"], True),
        (["Yes", "No"], ["Present", "Absent"], True),
        (["Bird", "Cat"] * 9, ["Fowl", "Cat"] * 9, True),
        ([["Bird", "Cat"]] * 9, [["Fowl"], ["Cat"]] * 9, True),
        ([[{"choice": "LION"}]] * 9, [[{"choice": "PUMA"}]] * 9, False),
        (["Yes", "No"] * 9, ["yes", "No", "Unsure"] * 9, False),
        (["Cat", "Dog"] * 9 + ["Emu"], ["Cat", "Dog"] * 9 + ["Yak"], False),
    ],
)
def test_zooniverse_reworded_answers(save, old, new, reworded):
    path = save(versioned(*[("3.9", v) for v in old], *[("3.10", v) for v in new]))
    if reworded:
        assert "at version 3.10" in refusal(path)
        assert read(path, classes=["No", "Cat"], multi_select=True)
    else:
        assert len(read(path)) == len(old + new)
