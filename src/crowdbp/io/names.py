"""The names that people give to columns."""

import re

# Each role has ranks of names. A name of an earlier rank wins; two of one rank are ambiguous.
USUAL = {
    "task": (
        "task",
        "item question example instance sample unit subject object document doc record case hit"
        " image img file filename prompt pair query sentence tweet stimulus clip video audio"
        " patient essay data",
        "id uid uuid index idx key no nr number",
        "text url imageurl",
    ),
    "aspect": ("aspect criterion criteria dimension metric attribute facet",),  # part of a task
    "worker": (
        "worker",
        "annotator rater judge coder labeler labeller reviewer grader assessor evaluator observer"
        " contributor performer respondent participant volunteer voter turker reader marker"
        " completedby annotatedby labeledby labelledby ratedby yourname",
        "user expert model llm rule lf labelingfunction person source system agent email",
    ),
    "label": (
        "label answer response rating annotation judgment judgement vote choice verdict decision"
        " prediction classification",
        "class category score grade code tag value result output sentiment relevance",
    ),
    "gold": (
        "gold goldlabel golden goldanswer goldstandard truth truelabel groundtruth trueclass"
        " correctanswer correctlabel expected reference",
    ),
    "time": ("timestamp datetime createdat submittedat submitted submittime answeredat date time",),
}
_RANKS = {
    name: (role, rank)
    for role, ranks in USUAL.items()
    for rank, names in enumerate(ranks)
    for name in names.split()
}
IDS = {"id", "ids", "name", "names", "username", "email", "uuid", "index", "idx"}
KEY = "key"  # the column that holds the keys of a JSON object
# Words for what describes an answer, and is not one.
_ASIDE = """
    confidence conf certainty difficulty note notes comment comments remark remarks reason reasons
    reasoning rationale rationales explanation justification feedback status time seconds duration
    latency elapsed ms rt cost tokens
"""
# Words for a column that may hold the same labels as the workers do, and still is no worker's.
_VERDICTS = """
    final consensus majority adjudicated adjudication adjudicator resolved resolution reconciled
    agreed agree agreement disagreement aggregate aggregated merged overall gold golden truth true
    correct actual expected reference mean average avg median mode total sum count votes
    batch split fold condition group length
"""
_MODELS = {"gpt", "chatgpt", "claude", "gemini", "llama", "mistral", "qwen", "deepseek", "gemma"}
_WORDING = re.compile(r"(?i)\?|\]$|( [^ ]+){4}|\.(jpe?g|png|gif|webp|tiff?|wav|mp[34]|txt|pdf)$")
_COPY = re.compile(r" \(copy \d+\)$")


def plain(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", original(name).casefold())


def words(name: str) -> list[str]:
    """The words of a name, whether written with spaces, underscores or capitals."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def usual(name: str) -> tuple[str, int] | None:
    """The role and rank of a name. `item_id` outranks `item`, which may be the item's content."""
    name = plain(name)
    if name in _RANKS:
        role, rank = _RANKS[name]
        return role, 3 * rank + 1
    stem = re.sub(r"(ids?|idx|index|key|number|no|name|s)$", "", name)
    if stem not in _RANKS:
        return None
    role, rank = _RANKS[stem]
    if role in ("task", "worker"):
        return role, 3 * rank + (2 if name.endswith(("name", "s")) or rank == 0 else 0)
    # `annotation_id` numbers the rows, where `label_id` is a label. Either is the last resort.
    is_label = stem in ("label", "class", "category") or (role == "label" and name == f"{stem}s")
    return (role, 3 * len(USUAL[role])) if is_label else None


def role_of(name: str) -> str | None:
    return found[0] if (found := usual(name)) else None


def own_words(name: str) -> list[str]:
    """The words of a dotted path's last part, with those of the part before a bare `id`."""
    *outer, last = (words(part) for part in name.split("."))
    return outer[-1] + last if outer and IDS.issuperset(last) else last


def rank_of(name: str, role: str) -> int | None:
    """How usual a longer name's last word is for this role, from 0: `meta.first_rater_id`."""
    own = own_words(name)
    last = [word for word in own if word not in IDS][-1:] or own
    found = usual("".join(own)) or usual("".join(last))
    if role == "task" and not found and own[-1:] == ["id"]:
        found = usual("id")
    return found[1] // 3 if found and found[0] == role else None


def sounds_like_worker(name: str) -> bool:
    named = any(role_of(word) == "worker" or word in _MODELS for word in words(name))
    return named and not is_wording(name)


def is_wording(name: str) -> bool:
    """Whether it is a question as a form asks it, or the name of a picture or a recording."""
    return bool(_WORDING.search(name))


def is_surely_worker(name: str) -> bool:
    """A `rater` is, where a `model` or a `user` may be what is rated."""
    return rank_of(name, "worker") in (0, 1) and not counts_something(name)


def counts_something(name: str) -> bool:
    """Such as `n` or `number of raters`."""
    return own_words(name)[:1] in (["n"], ["num"], ["number"]) and not re.search(r"\d", name)


def is_aside(words: list[str]) -> bool:
    return not set(_ASIDE.split()).isdisjoint(words)


def is_verdict(words: list[str]) -> bool:
    return not set(_VERDICTS.split()).isdisjoint(words)


def distinct(names: list[str]) -> list[str]:
    """Header cells as column names: trimmed, never blank and never the same."""
    seen: dict[str, int] = {}
    columns = []
    for place, cell in enumerate(names, 1):
        name = cell.strip() or f"(column {place})"
        seen[name] = seen.get(name, 0) + 1
        columns.append(name if seen[name] == 1 else f"{name} (copy {seen[name]})")
    return columns


def original(name: str) -> str:
    """The name as the header has it, where `distinct` had to change it."""
    return _COPY.sub("", name)


def is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"\(column \d+\)|Unnamed: \d+", name))
