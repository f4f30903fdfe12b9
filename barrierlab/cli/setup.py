"""The `setup` command."""

import click
from rich.console import Console
from rich.progress import Progress

from barrierlab.cli.doctor import examine
from barrierlab.errors import Unavailable
from barrierlab.machine.discovery import prefix
from barrierlab.machine.install import LAYER_VERSION, install, is_installed


def _install() -> None:
    click.echo(f"Installing layer {LAYER_VERSION}, a loader, lavapipe and glslang into {prefix()}", err=True)
    with Progress(console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=None)
        install(lambda text, share: bar.update(task, description=text, total=share and 1, completed=share))


@click.command("setup")
@click.option(
    "--pinned", is_flag=True, help="Install the lab's own layer even if a suitable SDK is installed."
)
def command(pinned: bool) -> None:
    """Install a validation layer, a loader, lavapipe and glslang, unless suitable ones are there."""
    machine, problems = examine()
    if problems or (pinned and not is_installed()):
        _install()
        machine, problems = examine()
    if problems or not machine:
        raise Unavailable(f"Setup finished, but: {problems[0].partition('. Run')[0].rstrip('.')}.")
    click.echo(f"Ready: {machine.device.name}, validation layer {machine.layer}.", err=True)
