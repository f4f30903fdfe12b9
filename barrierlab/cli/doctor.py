"""The `doctor` command."""

import sys
from dataclasses import asdict

import click

from barrierlab.cli.common import device_option, json_option, print_json
from barrierlab.errors import Unavailable
from barrierlab.machine.discovery import find_glslang, find_layer
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Device, Machine


def examine(device: str | None = None) -> tuple[Machine | None, list[str]]:
    """What was found, and each problem with its remedy."""
    machine = None
    problems: list[str] = []
    try:
        with Worker(device=device) as worker:
            machine = worker.machine()
        problems += filter(None, [machine.layer_problem])
    except Unavailable as error:
        problems.append(str(error))
    if find_glslang() is None:
        problems.append("No glslang was found, so only the presets' shaders can run. Run `barrierlab setup`.")
    return machine, problems


def _echo_device(device: Device, in_use: bool) -> None:
    state = "in use" if in_use else f"not usable: {device.unfit}" if device.unfit else "usable"
    click.echo(f"Device {device.index}: {device.name} ({device.kind}, {state})")
    click.echo(
        f"  {device.driver or 'Driver unknown'}, Vulkan {device.api}, "
        f"timestamp period {device.timestamp_period:g} ns"
    )
    for word, has in (("Has", True), ("Lacks", False)):
        if names := [name for name, value in device.features.items() if value == has]:
            click.echo(f"  {word}: {', '.join(names)}")
    for family in device.families:
        click.echo(
            f"  Queue family {family.index}: {family.queues} x {'+'.join(family.capabilities) or 'other'}, "
            f"{family.timestamp_bits} timestamp bits"
        )


@click.command("doctor")
@device_option
@json_option
def command(device: str | None, as_json: bool) -> None:
    """Report on the driver, the layer and the shader compiler."""
    machine, problems = examine(device)
    layer, glslang = find_layer(), find_glslang()
    if as_json:
        print_json({**(asdict(machine) if machine else {}), "glslang": glslang, "problems": problems})
        sys.exit(Unavailable.status if problems else 0)
    if machine:
        for each in machine.devices:
            _echo_device(each, each == machine.device)
        if layer and not machine.layer_problem:
            click.echo(f"Validation layer {machine.layer}: {layer.library}")
            click.echo("  Syncval works: it reported a known hazard, and was silent on a correct frame.")
        if machine.device.software:
            click.echo(
                "This is a software device: its verdicts hold, but its timings say nothing about GPUs."
            )
        if not machine.compiled_loop:
            click.echo(
                "Record time includes Python. Reinstall the lab with a C compiler present to fix that."
            )
    if glslang:
        click.echo(f"glslang: {glslang}")
    click.echo("\n".join(problems) or "Ready.")
    sys.exit(Unavailable.status if problems else 0)
