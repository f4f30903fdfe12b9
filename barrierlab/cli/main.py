"""The `barrierlab` command. Each subcommand is imported only when it is used."""

import errno
import importlib
import os
import sys

import click

from barrierlab import __version__
from barrierlab.cli import ONLY_ANALYZING
from barrierlab.errors import BadInput, LabError

# Command name: the module of this package that holds it, as `command`.
_COMMANDS = {
    "open": "window",
    "list": "listing",
    "run": "run",
    "check": "check",
    "fix": "fix",
    "tighten": "tighten",
    "bench": "bench",
    "export": "export",
    "capture": "capture",
    "try": "trying",
    "import": "importing",
    "doctor": "doctor",
    "setup": "setup",
}
_CLOSED_PIPE = errno.EINVAL if sys.platform == "win32" else errno.EPIPE


def _not_a_command(word: str) -> str:
    if word.startswith("-"):
        return f"The command comes first, and {word} after it."
    from barrierlab.spec.names import suggestion

    return f"No such command {word!r}.{suggestion(word, _COMMANDS)}"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"barrierlab.cli.{_COMMANDS[cmd_name]}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*_COMMANDS, "--help", "-h", "--version"):
            if len(args) > 1 and not {"--help", "-h", "--"} & set(args):  # the window takes one PATH
                ctx.fail(_not_a_command(args[0]))
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except LabError as error:
            click.echo(f"barrierlab: {error}", err=True)
            sys.exit(error.status)
        except OSError as error:  # left to click or Python, it gives status 1, which is a verdict
            if error.errno != _CLOSED_PIPE or error.filename:
                place = f"{error.filename}: " if error.filename else ""
                click.echo(f"barrierlab: {place}{error.strerror or error}.", err=True)
            # Python flushes what is left on its way out, and would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            sys.exit(BadInput.status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="barrierlab")
def main() -> None:
    """A lab for Vulkan synchronization. `barrierlab [PATH]` opens the window.

    PATH is a preset's name or a path file.

    Exit status: 0 nothing wrong, 1 the path has a fault, 2 bad input or usage, 3 this machine cannot do it,
    4 no certain fault but not all was checked, 130 interrupted.
    """
    if click.get_current_context().invoked_subcommand not in ONLY_ANALYZING:
        from barrierlab.cli.log import print_log

        print_log()
