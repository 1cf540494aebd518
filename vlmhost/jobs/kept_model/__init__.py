"""--keep for the commands that last: `chat` and `watch`.

A keeper that ran one of them would be busy for hours, and could not edit lines at a terminal. So
they stay in their own process, and each answer is a short command for the keeper, `_answer`. Its
standard input is a `Call`, and its output the runner's replies, from which an `Answer` is made here
as usual. Both are pickled: the pipes are between this user's own processes.
"""

from vlmhost.base.settings import ModelSettings
from vlmhost.device import Device
from vlmhost.jobs.terminal.console import Console
from vlmhost.library.model import Model


def lasting_model(
    settings: ModelSettings, console: Console, keep: float | None, device: Device | None = None
) -> Model:
    if not keep:
        return Model(settings, console, device)
    from vlmhost.jobs.kept_model.model import KeptModel

    return KeptModel(settings, console, keep, device)
