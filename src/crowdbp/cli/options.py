"""Makes click's options from those of `crowdbp.options`. Each arrives as the call's keyword."""

import csv
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import MISSING
from pathlib import Path
from typing import Any, TypeVar

import click

from crowdbp.options import Group, Input, Option, Output, OutputOptions

F = TypeVar("F", bound=Callable[..., Any])

# Readers and writers check paths themselves, so that Python's callers get the same messages.
PATH = click.Path(path_type=Path, readable=False)
_GENERAL = "Options"


class Grouped(click.Option):
    """An option that the help lists under a heading."""

    def __init__(
        self, *args: Any, heading: str, about: Option | None = None, **settings: Any
    ) -> None:
        super().__init__(*args, **settings)
        self.heading, self.about = heading, about


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would keep only the last value of an option that is given twice."""
        by_question = [
            p for p in self.params if isinstance(p, Grouped) and p.about and p.about.by_question
        ]
        args = _with_values(
            args, [p.opts[0] for p in by_question if p.about and not p.about.metavar]
        )
        for param, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            switch = isinstance(param, click.Option) and param.is_flag and not param.secondary_opts
            if times > 1 and not (param.multiple or switch):
                name = max(param.opts, key=len)
                raise click.UsageError(f"{name} is given {times} times. Give it once.", ctx)
        rest = super().parse_args(ctx, args)
        for own in by_question:
            ctx.params[str(own.name)] = _by_question(own, ctx)
        return rest

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections.setdefault(getattr(param, "heading", _GENERAL), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _with_values(args: list[str], flags: list[str]) -> list[str]:
    """A flag that may name its questions covers them all, where a file or an option follows it."""
    words = list(args)
    for place, (word, after) in enumerate(zip(args, [*args[1:], "-"], strict=False)):
        if word == "--":
            break
        is_file = os.path.lexists(after) or any(mark in after for mark in "./")
        if word in flags and (after.startswith("-") or (is_file and args.count(after) < 2)):
            words[place] += "=*"
    return words


def _by_question(param: Grouped, ctx: click.Context) -> Any:
    """From each VALUE or QUESTION=VALUE, a mapping in which * stands for every other question."""
    assert param.about is not None
    labels, found = ctx.params.get("label") or (), {}
    several = len(labels) > 1 or ctx.params.get("question")
    for text in ctx.params[str(param.name)]:
        name, mark, value = text.partition("=")
        if not param.about.metavar:
            name, value = text, True
        elif not mark or (param.about.commas and not several and name not in labels):
            name, value = "*", text  # the name of a class may hold the sign too
        if name in found and param.about.metavar:
            raise click.UsageError(f"{param.opts[0]} is given twice. Give it once a question.", ctx)
        found[name] = _split([value]) if param.about.commas else value
    return found if set(found) - {"*"} else found.get("*", None if param.about.metavar else False)


def of(group: type[Group], *only: str) -> Callable[[F], F]:
    """Give a command the options of a group, or only those named."""

    def decorate(function: F) -> F:
        for name, option, default in reversed(list(group.described())):
            if not only or name in only:
                home = next(g for g in group.__mro__ if name in vars(g).get("__annotations__", ()))
                function = _for_click(name, option, default, home.__doc__)(function)
        return function

    return decorate


def _for_click(name: str, option: Option, default: Any, heading: str | None) -> Callable[[F], F]:
    flag = "--" + name.replace("_", "-")
    settings: dict[str, Any] = {"help": option.help, "metavar": option.metavar}
    if default is MISSING:
        settings["required"] = True
    else:
        settings |= {"default": default, "show_default": default not in (None, (), False)}
    if option.by_question:
        form = f" QUESTION={option.metavar}" if option.metavar else "=QUESTION"
        help = f"{option.help} For some questions only, write {flag}{form}."
        settings = {"help": help, "metavar": option.metavar or "[=QUESTION]"}
    elif option.metavar is None:
        settings["is_flag"] = True
        flag += f"/--no-{flag[2:]}" if default is None else ""
    elif option.choices:
        settings["type"] = click.Choice(option.choices, case_sensitive=False)
        settings["help"] += f" One of: {', '.join(option.choices)}."
    elif option.least is not None:
        settings["type"] = click.IntRange(option.least) if type(option.least) is int else float
    elif isinstance(option, Input | Output):  # as text, since a final slash asks for a folder
        settings["type"] = click.Path(readable=False)
        settings["callback"] = lambda ctx, param, given: None if given == () else given
    elif option.commas:
        settings["callback"] = lambda ctx, param, texts: _split(texts)
    flags, settings["multiple"] = option.flags or [flag], option.repeated or option.by_question
    return click.option(*flags, name, cls=Grouped, heading=heading, about=option, **settings)


def _split(texts: Sequence[str]) -> tuple[str, ...]:
    """Split at commas as CSV does, so that a name that holds one can be quoted."""
    lines = [" ".join(text.splitlines()) for text in texts]
    names = (name.strip() for row in csv.reader(lines, skipinitialspace=True) for name in row)
    return tuple(filter(None, names))


def files(*, required: bool = True) -> Callable[[F], F]:
    return click.argument(
        "files", nargs=-1, required=required, metavar="FILE..." if required else "[FILE...]"
    )


def under(heading: str | None, *flags: str, **settings: Any) -> Callable[[F], F]:
    """An option of one command only, which its help lists under this heading."""
    return click.option(*flags, cls=Grouped, heading=heading, **settings)


def written(*flags: str, help: str) -> Callable[[F], F]:
    """A file that a command other than aggregate writes."""
    return under(OutputOptions.__doc__, *flags, type=PATH, metavar="FILE", help=help)


def output(what: str) -> Callable[[F], F]:
    where = "(csv, tsv, parquet, jsonl or xlsx), in place of standard output"
    return written("-o", "--output", help=f"{what.capitalize()} {where}.")
