import pytest

from crowdbp.errors import InputError
from crowdbp.io.load import load_question

ROWS = [(task, worker) for task in range(8) for worker in range(3)]


def write(tmp_path, header, extra):
    lines = [f"{t},{w},{'ab'[(t + w) % 2]},{extra(t, w)}" for t, w in ROWS]
    path = tmp_path / "answers.csv"
    path.write_text("\n".join([header, *lines]))
    return path


@pytest.mark.parametrize("name", ["category", "sentiment", "score"])
def test_a_weak_name_does_not_outrank_another_column_of_answers(tmp_path, name):
    path = write(tmp_path, f"task,worker,{name},toxic", lambda t, w: t * w % 2)
    with pytest.raises(InputError, match=f"'{name}'.*'toxic'.*--label"):
        load_question(path)


@pytest.mark.parametrize(
    "extra", [lambda t, w: t % 2, lambda t, w: w % 2, lambda t, w: f"note {t} {w}", lambda t, w: 1]
)
def test_columns_that_describe_tasks_or_workers_are_no_rivals(tmp_path, extra):
    crowd = load_question(write(tmp_path, "task,worker,category,other", extra))
    assert crowd.classes.to_list() == ["a", "b"]
