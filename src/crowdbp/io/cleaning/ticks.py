"""Labels that are lists of ticked options."""

import ast
import json
import re
from collections.abc import Sequence
from typing import Any

from crowdbp.errors import InputError
from crowdbp.io.cleaning.classes import class_key
from crowdbp.io.columns import text_of

_MARKS = re.compile(r"[|\r\n]")  # MTurk joins ticks with a bar, Appen with a line break
_FLAT_LIST = re.compile(
    r"""\[\s*(?:(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[-+.\w]++)\s*,?\s*)*+\]"""
)


def tick_lists(
    spellings: Sequence[str | None], given: Sequence[Any] | None
) -> list[list[str] | None]:
    """The options in each answer to a multi-select question, or None for no answer."""
    texts = [(spelling or "").strip() for spelling in spellings]
    named = {class_key(text_of(value) or "") for value in given or ()}
    lists = [[text] if text and class_key(text) in named else bracketed(text) for text in texts]
    # Forms and sheets join with a semicolon or a comma, which options may hold where others do not.
    bare = [text for text, ticks in zip(texts, lists, strict=True) if ticks is None]
    lists_seen = any(ticks and text[0] == "[" for text, ticks in zip(texts, lists, strict=True))
    ways = [_MARKS.pattern] if lists_seen else [_MARKS.pattern, ";", ","]
    marks = next((way for way in ways if any(re.search(way, text) for text in bare)), "\n")
    return [
        _filled(re.split(marks, text)) if ticks is None and text else ticks
        for text, ticks in zip(texts, lists, strict=True)
    ]


def single_labels(
    spellings: Sequence[str | None], given: Sequence[Any] | None, name: str
) -> list[str | None]:
    """Lists of one are unwrapped. Longer lists are refused, unless they are named as classes."""
    named = {class_key(text_of(value) or "") for value in given or ()}
    alone = {class_key(spelling) for spelling in spellings if spelling}
    labels: list[str | None] = []
    for spelling in spellings:
        text = (spelling or "").strip()
        if named and class_key(text) in named:
            ticks = None
        elif (ticks := bracketed(text)) is None:
            ticks = _joined(text, named, alone)
        if ticks and len(ticks) > 1 and (not named or named.issuperset(map(class_key, ticks))):
            raise InputError(
                f"{name}: the label {text[:80]!r} is a list of several options. Give --multi-select"
                " to settle each option on its own (--multi-select=QUESTION for one of several"
                " questions). If such a label is one class, name all the classes with --classes."
                + (" Or look for a stray quote." if "\n" in text else "")
            )
        labels.append(spelling if ticks is None or len(ticks) > 1 else "".join(ticks))
    return labels


def _joined(text: str, named: set[str], alone: set[str]) -> list[str] | None:
    if _MARKS.search(text):
        return ticks if len(ticks := _filled(_MARKS.split(text))) > 1 else None
    # "Yes, surely" is one label, so these marks count only where every part is a label too.
    if ("," in text or ";" in text) and not re.fullmatch(r"[-+]?\d+,\d+", text):
        ticks = _filled(re.split("[,;]", text))
        if len(ticks) > 1 and (named or alone).issuperset(map(class_key, ticks)):
            return ticks
    return None


def bracketed(text: str) -> list[str] | None:
    """A list as JSON or Python writes it."""
    if not text.startswith("[") or not _FLAT_LIST.fullmatch(text):
        return None
    for parse in (json.loads, ast.literal_eval):
        try:
            return _filled([text_of(item) or "" for item in parse(text)])
        except (ValueError, SyntaxError):
            continue
    return None


def _filled(parts: list[str]) -> list[str]:
    return [text for part in parts if (text := part.strip())]
