import shlex
from typing import TYPE_CHECKING

import click

from vlmhost.base.formatting import shell_command
from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console, write

if TYPE_CHECKING:
    from vlmhost.modelfile.info import ModelInfo


@click.command("deploy")
@options.model
@options.weights
@options.adapter
@options.serial
@options.ddir
@options.runner
@options.console
def command(
    model: str,
    weights: str | None,
    adapter: str | None,
    serial: str | None,
    ddir: str,
    runner: str | None,
    console: Console,
) -> None:
    """Put the runner and a model on a device ahead of time.

    \b
      vlmhost deploy
      vlmhost deploy -s 192.168.1.20:5555 -m smolvlm2-256m

    It prints the command that starts them, and on stderr one that asks on the device alone. The
    other commands deploy by themselves. Only what is missing or changed is pushed.
    """
    from vlmhost import device
    from vlmhost.base.settings import ModelSettings
    from vlmhost.library.launcher import Launcher

    settings = ModelSettings(model, weights=weights, adapter=adapter, ddir=ddir, runner=runner)
    phone = device.attached(serial, ddir, console)
    launcher = Launcher(settings, console, phone)
    launcher.check_memory(refuse=False)
    with launcher.installed() as start:
        # adb joins its arguments for the device's shell, so the command is quoted twice.
        write(shell_command(["adb", "-s", phone.name, "shell", "-T", shlex.join(start)]) + "\n")
        console.note(_alone([*start, f"--state={phone.state_folder()}"], launcher.deployed_info()))


def _alone(start: list[str], model: "ModelInfo") -> str:
    """How to ask on the device, with no computer."""
    if "standalone.version" not in model.metadata:
        return (
            "To ask on the device alone, convert the model again with `vlmhost convert`, "
            "and deploy that file."
        )
    if reason := model.metadata.get("standalone.refusal"):
        return f"Only vlmhost can prompt this model, since {reason}."
    if model.has_vision:
        asking = "screencap | " + shlex.join([*start, "--image", "-", "--prompt", "What is this?"])
    else:
        asking = shlex.join([*start, "--prompt", "Hello!"])
    return f"To ask in the device's own shell:\n  {asking}"
