"""One job, written in each layout that people use, and the ordinary sheets that look like them."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdbp
from crowdbp.data.question import UNKNOWN_WORKER
from tests.io.checks import delimited, json_lines, load, read, refusal

PEOPLE = ["ann", "bo", "cy", "di", "ed"]
CLASSES = ["cat", "dog", "owl"]


def job(tasks=24, each=3, seed=0, classes=CLASSES, people=PEOPLE):
    """Each task's answers by worker."""
    random = np.random.default_rng(seed)

    def answer(true):
        return classes[true if random.random() < 0.8 else random.integers(len(classes))]

    return {
        f"t{i}": {people[j]: answer(true) for j in random.permutation(len(people))[:each]}
        for i, true in enumerate(random.integers(len(classes), size=tasks))
    }


JOB, FULL = job(), job(each=5)
TEXT = "this is the long text of {}".format


def answers(given, nobody=False):
    return sorted(
        (t, UNKNOWN_WORKER if nobody else w, c) for t in given for w, c in given[t].items()
    )


def lines(record, given=JOB):
    return json_lines(record(task, by) for task, by in given.items())


def keyed(value, given=JOB):
    return json.dumps({task: value(by) for task, by in given.items()}, indent=1)


def records(by, worker="annotator", label="label", **more):
    return [{worker: w, label: c, **more} for w, c in by.items()]


def sheet(header, row, given=JOB):
    return delimited([header.split(","), *(row(task, by) for task, by in given.items())])


def flat(by):
    return [cell for pair in by.items() for cell in pair]


def counted(by):
    return [Counter(by.values())[name] for name in CLASSES]


NAMED = {
    "mapping": lines(lambda t, by: {"id": t, "text": TEXT(t), "annotations": by}),
    "mapping, any name": lines(lambda t, by: {"id": t, "animal": by}),
    "mapping of judges": lines(lambda t, by: {"id": t, "judges": by, "size": {"w": 1, "h": 2}}),
    "mapping to records": lines(
        lambda t, by: {
            "question_id": t,
            "question": TEXT(t),
            "model": "m1",
            "scores": {w: {"value": c, "explanation": TEXT(t + w)} for w, c in by.items()},
        }
    ),
    "records": lines(lambda t, by: {"uid": t, "annotations": records(by, seconds=3)}),
    "records with ids": lines(
        lambda t, by: {
            "post_id": t,
            "tokens": ["a", "a", "b"],
            "annotators": records(by, "annotator_id", target=["none"], annotator_age=30),
        }
    ),
    "records of any name": lines(lambda t, by: {"id": t, "all": records(by, "rater", "animal")}),
    "records in records": lines(
        lambda t, by: {
            "item": {"id": t, "text": TEXT(t)},
            "ratings": [{"rater": {"id": w}, "answer": {"value": c}} for w, c in by.items()],
        }
    ),
    "one pair a record": lines(lambda t, by: {"id": t, "votes": [{w: by[w]} for w in by]}),
    "parallel": lines(lambda t, by: {"id": t, "workers": list(by), "labels": list(by.values())}),
    "parallel ids": lines(
        lambda t, by: {"task": t, "label": list(by.values()), "worker": list(by)}
    ),
    "struct of lists": lines(
        lambda t, by: {"id": t, "annotators": {"label": [*by.values()], "annotator_id": [*by]}}
    ),
    "argilla": lines(
        lambda t, by: {
            "id": t,
            "status": "completed",
            "animal.responses": [*by.values(), "cat"],
            "animal.responses.users": [*by, "zed"],
            "animal.responses.status": ["submitted"] * 3 + ["discarded"],
            "animal.suggestion": "cat",
            "notes.responses": [TEXT(t)],
            "notes.responses.users": ["ann"],
        }
    ),
    "argilla unflattened": lines(
        lambda t, by: {
            "id": t,
            "fields": {"text": TEXT(t)},
            "suggestions": {"animal": {"value": "cat", "score": None, "agent": "m"}},
            "responses": {"animal": records(by, "user_id", "value")},
        }
    ),
    "argilla 1": lines(
        lambda t, by: {"external_id": t, "animal": records(by, "user_id", "value", status="ok")}
    ),
    "keyed": keyed(lambda by: by),
    "keyed records": keyed(records),
    "keyed with commas": keyed(
        lambda by: {
            "text": "so it is",
            "number of annotations": 3,
            "annotators": ",".join(by),
            "annotations": ",".join(by.values()),
            "hard_label": "cat",
            "soft_label": {"cat": 0.33, "dog": 0.67},
        }
    ),
    "keyed in a wrapper": json.dumps({"version": 2, "data": JOB}),
    "evaluation log": json.dumps(
        {
            "eval": {"task": "animals", "model": "m1"},
            "samples": [
                {"id": t, "epoch": 1, "scores": {w: {"value": c} for w, c in by.items()}}
                for t, by in JOB.items()
            ],
            "reductions": [{"scorer": "ann"}],
        }
    ),
    "a row a worker": json_lines(
        {"annotator": w, "answers": {t: by[w] for t, by in JOB.items() if w in by}} for w in PEOPLE
    ),
    "keyed by worker": json.dumps(
        {w: [{"item": t, "label": by[w]} for t, by in JOB.items() if w in by] for w in PEOPLE}
    ),
    "dotted": json_lines(
        {"item": {"id": t}, "judge": {"name": w, "cost": 1}, "result": {"verdict": c}}
        for t, w, c in answers(JOB)
    ),
    "dotted worker": json_lines(
        {"id": t, "label": c, "meta": {"annotator": w}} for t, w, c in answers(JOB)
    ),
    "by column": pd.DataFrame(answers(JOB), columns=["task", "worker", "label"]).to_json(),
    "split": pd.DataFrame(answers(JOB), columns=["item", "rater", "vote"]).to_json(orient="split"),
    "json cells": sheet("id,annotations", lambda t, by: [t, records(by)]),
    "python cells": sheet("id,labels", lambda t, by: [t, repr(by)]),
    "numpy cells": sheet(
        "id,annotators,labels", lambda t, by: [t, np.array([*by]), np.array([*by.values()])]
    ),
    "arrays in cells": sheet(
        "id,answers",
        lambda t, by: [t, repr({"rater": np.array([*by], object), "label": [*by.values()]})],
    ),
    "bars in cells": sheet(
        "id,worker_ids,votes", lambda t, by: [t, "|".join(by), "|".join(by.values())]
    ),
    "slots": sheet(
        "id,worker_1,label_1,worker_2,label_2,worker_3,label_3", lambda t, by: [t, *flat(by)]
    ),
    "slots apart": sheet(
        "photo,Rater 1,Rater 2,Rater 3,Rater 1 rating,Rater 2 rating,Rater 3 rating",
        lambda t, by: [t, *by, *by.values()],
    ),
    "slots by letter": sheet(
        "id,coderA,codeA,coderB,codeB,coderC,codeC,coderD,codeD",
        lambda t, by: [t, *flat(by), "", ""],
    ),
    "slots by word": sheet(
        "id,first_rater,first_animal,second_rater,second_animal,third_rater,third_animal",
        lambda t, by: [t, *flat(by)],
    ),
    "slots of one name": sheet(
        "task,worker,label,worker,label,worker,label", lambda t, by: [t, *flat(by)]
    ),
    "slots from pandas": sheet(
        "task,worker,label,worker.1,label.1,worker.2,label.2", lambda t, by: [t, *flat(by)]
    ),
    "slots by id": sheet(
        "id,r1_id,r1_label,r2_id,r2_label,r3_id,r3_label", lambda t, by: [t, *flat(by)]
    ),
    "mapping beside a source": lines(
        lambda t, by: {"id": t, "source": "web", "label": "cat", "votes": by}
    ),
    "slots with more": sheet(
        "id,judge1,vote1,conf1,judge2,vote2,conf2,judge3,vote3,conf3",
        lambda t, by: [t, *(cell for pair in by.items() for cell in (*pair, 2))],
    ),
}


@pytest.mark.parametrize("kind", NAMED)
def test_answers_with_workers(save, kind):
    assert sorted(read(save(NAMED[kind]))) == answers(JOB)


UNNAMED = {
    "lists": lines(lambda t, by: {"id": t, "labels": [*by.values()], "choices": CLASSES}),
    "lists beside gold": lines(
        lambda t, by: {"pairID": t, "annotator_labels": [*by.values()], "gold_label": "cat"}
    ),
    "lists under raters": lines(lambda t, by: {"id": t, "model": "m", "raters": [*by.values()]}),
    "records": lines(
        lambda t, by: {
            "question_id": t,
            "answers": [
                {"answer": c, "answer_confidence": "yes", "answer_id": i}
                for i, c in enumerate(by.values())
            ],
        }
    ),
    "keyed lists": keyed(lambda by: [*by.values()]),
    "keyed counts": keyed(lambda by: Counter(by.values())),
    "counter": lines(lambda t, by: {"uid": t, "label_counter": Counter(by.values())}),
    "counts in a mapping": lines(lambda t, by: {"id": t, "labels": Counter(by.values())}),
    "semicolons": sheet("id,votes", lambda t, by: [t, "; ".join(by.values())]),
    "counts": sheet("id,cat,dog,owl", lambda t, by: [t, *counted(by)]),
    "counts with blanks": sheet(
        "id,cat,dog,owl", lambda t, by: [t, *(n or "" for n in counted(by))]
    ),
    "counts among numbers": sheet(
        "item,length,total,cat,dog,owl,class", lambda t, by: [t, len(t) * 9, 3, *counted(by), 1]
    ),
    "counts by name": sheet("id,n_cat,n_dog,n_owl", lambda t, by: [t, *counted(by)]),
    "counts with totals": sheet("id,cat,dog,owl,Total", lambda t, by: [t, *counted(by), 3])
    + "Total,20,30,22,72\n",
    "a row a class": delimited(
        [("task", "label", "count")]
        + [(t, c, n) for t, by in JOB.items() for c, n in Counter(by.values()).items()]
    ),
}


@pytest.mark.parametrize("kind", UNNAMED)
def test_answers_without_workers(save, kind):
    assert sorted(read(save(UNNAMED[kind]))) == answers(JOB, nobody=True)


def test_counts_whose_totals_differ(save):
    given = {t: dict([*by.items()][: 2 + i % 4]) for i, (t, by) in enumerate(job(60, 5).items())}
    stated = sheet("id,cat,dog,owl,raters", lambda t, by: [t, *counted(by), len(by)], given)
    assert sorted(read(save(stated))) == answers(given, nobody=True)
    path = save(sheet("item,cat,dog,owl", lambda t, by: [t, *counted(by)], given))
    assert "--format counts" in refusal(path)
    assert sorted(read(path, format="counts")) == answers(given, nobody=True)
    assert load(path, format="wide").workers.to_list() == CLASSES


def test_counts_by_place(save):
    matrix = np.array([counted(by) for by in JOB.values()])
    expected = [(int(t[1:]), w, c) for t, w, c in answers(JOB, nobody=True)]
    assert sorted(read(matrix, classes=CLASSES)) == sorted(expected)
    path = save(lines(lambda t, by: {"id": t, "label_count": counted(by)}))
    assert sorted(read(path, classes=CLASSES)) == answers(JOB, nobody=True)


def test_a_row_an_answer_with_no_workers(save):
    path = save(delimited([("task", "label"), *((t, c) for t, _, c in answers(JOB))]))
    assert "--format counts" in refusal(path)
    assert sorted(read(path, format="counts")) == answers(JOB, nobody=True)


def survey(header, cells, tasks="Q{}", above=(), given=FULL):
    rows = [[*cells(i, w), *(by[w] for by in given.values())] for i, w in enumerate(PEOPLE)]
    names = [*header.split(","), *(tasks.format(task[1:]) for task in given)]
    return delimited([names, *([row(name) for name in names] for row in above), *rows])


def stamp(i):
    return f"2024-03-01 10:0{i}:00"


QUALTRICS = "StartDate,Status,Progress,Finished,ResponseId,Q_RecaptchaScore"
SURVEYS = {
    "qualtrics": survey(
        QUALTRICS,
        lambda i, w: [stamp(i), 0, 100, 1, w, 1],
        above=[lambda name: "Which animal?", lambda name: json.dumps({"ImportId": name})],
    ),
    "qualtrics with two headers": survey(
        QUALTRICS, lambda i, w: [stamp(i), "IP Address", 100, True, w, 1], above=["About {}".format]
    ).replace("About Q1,", "Which,"),
    "qualtrics trimmed": survey(
        "ResponseId",
        lambda i, w: [w],
        above=["Is {}?".format, lambda name: json.dumps({"ImportId": name})],
    ),
    "google": survey(
        "Timestamp,Email Address", lambda i, w: [stamp(i), w], "Is {} true or correct?"
    ),
    "google grid": survey(
        "Timestamp,What is your name?,Age", lambda i, w: [stamp(i), w, 30], "Rate [{}]"
    ),
    "microsoft": survey(
        "ID,Start time,Completion time,Email,Name",
        lambda i, w: [i, stamp(i), stamp(i), "anonymous", w],
    ),
    "surveymonkey": survey(
        "Respondent ID,Collector ID,Start Date",
        lambda i, w: [w, 77, stamp(i)],
        above=[lambda name: "Response" * name.startswith("Q")],
    ),
    "rater": survey("rater", lambda i, w: [w], "x{}"),
    "participant": survey("id,participant_id,gender", lambda i, w: [i, w, "f"], "item_{}"),
    "name": survey("Name", lambda i, w: [w], "{}.jpg"),
    "name and numbers": survey("name", lambda i, w: [w], "{}"),
    "ids": survey("id", lambda i, w: [w]),
    "in German": survey("Zeitstempel,Dein Name", lambda i, w: [stamp(i), w], "Was zeigt Bild {}"),
    "about models": survey("Name", lambda i, w: [w], "Which model is the better judge of {}?"),
    "models": survey("model", lambda i, w: [w], "prompt {}"),
}


@pytest.mark.parametrize("kind", SURVEYS)
def test_surveys(save, kind):
    found = [("t" + "".join(filter(str.isdigit, t)), w, c) for t, w, c in read(save(SURVEYS[kind]))]
    assert sorted(found) == answers(FULL)


def test_a_form_without_names(save):
    crowd = load(save(survey("Timestamp", lambda i, w: [stamp(i)], "Is {} a cat?")))
    assert (crowd.n_tasks, crowd.workers.to_list()) == (24, list("01234"))


def test_previews_and_unanswered_questions(save):
    rows = ["StartDate,Status,ResponseId,Q1,Q2,Q2_DO", "1,0,R_a,1,2,2", "2,1,R_b,2,2,1"]
    crowd = load(save("\n".join([*rows, "3,0,R_c,-99,1,1"])))
    assert (crowd.n_answers, crowd.skipped) == (3, {"survey preview": 1})


def patterns(given):
    return Counter(tuple(by[w] for w in PEOPLE[:3]) for by in given.values())


@pytest.mark.parametrize("name", ["n", "Freq", "count", "number of cases"])
def test_tally(save, name):
    tally = patterns(job(100, 5))
    rows = read(save(delimited([(*PEOPLE[:3], name), *((*row, n) for row, n in tally.items())])))
    found = {}
    for task, worker, label in rows:
        found.setdefault(task, {})[worker] = label
    assert patterns(found) == tally


def test_a_cross_table(save):
    rows = read(save(",yes,no,Total\nyes,20,5,25\nno,10,15,25\nTotal,30,20,50\n"))
    pairs = Counter((a[2], b[2]) for a, b in zip(rows[::2], rows[1::2], strict=True))
    assert pairs == {("yes", "yes"): 20, ("yes", "no"): 5, ("no", "yes"): 10, ("no", "no"): 15}


def test_frames(tmp_path):
    long = pd.DataFrame(answers(JOB), columns=["task", "worker", "label"])
    series = long.set_index(["task", "worker"])["label"]
    nested = [{"id": t, "annotations": records(by)} for t, by in JOB.items()]
    pl.DataFrame(nested).write_parquet(tmp_path / "nested.parquet")
    for source in (
        series,
        series.swaplevel().rename(None),
        series.rename_axis([None, None]),
        series.unstack().stack(),
        pd.DataFrame(nested),
        pl.DataFrame(nested),
        pd.read_parquet(tmp_path / "nested.parquet"),
        tmp_path / "nested.parquet",
        nested,
        JOB,
    ):
        assert sorted(read(source)) == answers(JOB)


def test_many_workers_in_a_keyed_file(save):
    given = job(300, people=[f"w{i}" for i in range(400)])
    assert sorted(read(save(json.dumps(given)))) == answers(given)


def test_paths_choose_among_fields(save):
    path = save(
        lines(lambda t, by: {"x": {"k": t}, "all": records(by, "who", "animal", size="big")})
    )
    assert sorted(read(path, task="x.k", worker="all.who", label="all.animal")) == answers(JOB)
    assert {c for _, _, c in read(path, worker="who", label="size")} == {"big"}


def test_tasks_inside_tasks(save):
    replies = [{"id": t, "ratings": records(JOB[t])} for t in ("t0", "t1")]
    path = save(json_lines({"prompt_id": p, "replies": replies} for p in "pq"))
    assert load(path).tasks.to_list() == ["p|t0", "p|t1", "q|t0", "q|t1"]


RATED = job(each=5, classes=[1, 2, 3, 4, 5])
DOUBTFUL = {
    "--format respondents": sheet(
        "id,img1,img2", lambda t, by: [t, "ab"[len(t) % 2], "ab"[int(t[1:]) % 2]]
    ),
    "is damaged": sheet("id,labels", lambda t, by: [t, json.dumps(by)[: 9 if t == "t3" else 99]]),
    "agree down the columns": survey("id", lambda i, w: [i], "x{}"),
    "sound like tasks or questions": "image,Is it a cat?,Is it sharp?\na,y,n\nb,n,n\nc,y,y\n",
    "different questions": sheet(
        "id,fluency,coherence", lambda t, by: [t, *by.values()][:3], RATED
    ),
    "--format nested": lines(lambda t, by: {"id": t, "scores": {"fluency": 1, "coherence": 2}}),
    "'a.responses', 'b.responses'": lines(
        lambda t, by: (
            {"id": t}
            | {f"{q}.responses": [*by.values()] for q in "ab"}
            | {f"{q}.responses.users": [*by] for q in "ab"}
        )
    ),
    "has 2 values in row 3": lines(
        lambda t, by: {"id": t, "workers": [*by][t == "t2" :], "labels": [*by.values()]}
    ),
    "has a label twice": lines(lambda t, by: {"id": t, "labels": sorted({*by.values()})}),
    "several rows have the task": lines(lambda t, by: {"id": t[:2], "labels": [*by.values()]}),
    "shares": sheet("id,cat,dog,owl", lambda t, by: [t, *(round(n / 3, 2) for n in counted(by))]),
    "--format tally": "ann,bo,patients\n1,1,50\n1,2,8\n2,1,7\n2,2,31\n",
    "--format slots": "prompt,model_a,model_b,score_a,score_b\n1,x,y,1,2\n2,y,z,2,2\n",
    "--format snorkel": "id,lf_a,lf_b\n1,-1,0\n2,1,-1\n3,1,0\n",
    "--format long": "item,model,label,rater1,rater2\n1,m,x,x,y\n2,m,y,y,y\n",
}


@pytest.mark.parametrize("cause", DOUBTFUL)
def test_a_doubtful_layout_stops_and_names_the_choice(save, cause):
    assert cause in refusal(save(DOUBTFUL[cause]))


@pytest.mark.parametrize("classes", [[0, 1], [0, 1, 2, 3], [1, 2, 3, 4, 5], ["person", "no"]])
@pytest.mark.parametrize("first", ["id", "name", "item"])
def test_ordinary_sheets_stay_wide(save, classes, first):
    for seed, (tasks, each) in enumerate([(5, 5), (12, 5), (12, 3), (40, 2), (40, 5), (300, 4)]):
        given = job(tasks, each, seed, classes)
        for extra, value in [
            ("n", len),
            ("total", lambda by: sum(map(classes.index, by.values()))),
        ]:
            rows = [[t, *(by.get(w, "") for w in PEOPLE), value(by)] for t, by in given.items()]
            found = read(save(delimited([[first, *PEOPLE, extra], *rows])))
            assert sorted(found) == [(t, w, str(c)) for t, w, c in answers(given)]


def test_ordinary_long_tables_stay_long(save):
    more = {"tokens": ["a", "a"], "meta": {"source": "web", "scores": [1, 1]}, "count": 2}
    for task, worker in [("id", "annotator"), ("prompt", "model"), ("item", "user")]:
        text = json_lines({task: t, worker: w, "label": c} | more for t, w, c in answers(JOB))
        assert sorted(read(save(text))) == answers(JOB)
        text = json_lines({task: t, worker: w, "labels": [c, "x"]} for t, w, c in answers(JOB))
        assert load(save(text), multi_select=True).n_answers == 72


def test_what_answers_without_workers_give(save, tmp_path):
    result = crowdbp.aggregate(save(UNNAMED["counts"]))
    assert (result.summary["workers"], result.summary["answers"]) == (0, 72)
    assert "nobody can be judged" in result.report()
    for name in ("workers", "confusion", "kappas", "save"):
        with pytest.raises(crowdbp.InputError, match="no workers"):
            result.write(**{name: tmp_path / "out.csv"})
    with pytest.raises(crowdbp.InputError, match="no workers"):
        crowdbp.next_answers(result, 5)


@pytest.mark.parametrize("rows", [("a,a,b,c", "a,b,b,c"), ("1,2,4,5", "2,1,5,4")])
def test_a_task_may_have_labels_of_its_own(save, rows):
    header = ",".join(["rater", *(f"What is picture {i}?" for i in range(4))])
    assert load(save("\n".join([header, f"ann,{rows[0]}", f"bo,{rows[1]}"]))).n_answers == 8
