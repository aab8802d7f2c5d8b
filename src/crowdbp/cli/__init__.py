"""The `crowdbp` command. Each subcommand is the `command` of the module that bears its name."""

import importlib
from typing import Any

import click

from crowdbp import __version__
from crowdbp.cli.terminal import printable, talking
from crowdbp.errors import InputError

PURPOSES = {
    "Get results": ("aggregate", "estimate"),
    "Check them": ("review", "evaluate"),
    "Buy answers": ("plan", "next"),
    "Study the method": ("simulate", "reproduce"),
}
COMMANDS = tuple(name for names in PURPOSES.values() for name in names)
INTERRUPTED, READER_GONE = 130, 141  # what shells report after SIGINT and SIGPIPE


class Refusal(click.ClickException):
    """Bad input: one message, and the status that click gives to bad options."""

    exit_code = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"crowdbp.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for purpose, names in PURPOSES.items():
            found = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(purpose):
                formatter.write_dl(
                    [(n.ljust(width), c.get_short_help_str(200)) for n, c in found.items() if c]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with talking():
                return super().invoke(ctx)
        except InputError as error:
            raise Refusal(printable(str(error))) from None
        except MemoryError:
            raise Refusal("This job needs more memory than is free. Nothing was written.") from None
        except KeyboardInterrupt:  # Polars raises it even when `stopping` has taken the signal
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:  # the reader, such as `head`, has had all that it wants
            ctx.exit(READER_GONE)
        except OSError as error:  # such as a full disk behind standard output
            raise Refusal(printable(f"The system refused to read or write: {error}")) from None


@click.group(
    "crowdbp",
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="crowdbp")
def cli() -> None:
    """Turn noisy answers into labels, with a confidence that can be trusted.

    \b
    Start with:
      crowdbp aggregate answers.csv -o labels.csv --report report.html
    """
