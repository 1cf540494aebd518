import click

from vlmhost.base.extras import require_extra
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console


@click.command("serve")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Where to listen. Anything but loopback needs --api-key.",
)
@click.option(
    "--port",
    default=8000,
    show_default=True,
    type=click.IntRange(0, 65535),
    metavar="N",
    help="The port; 0 takes any free one.",
)
@click.option(
    "--api-key",
    envvar="VLMHOST_API_KEY",
    show_envvar=True,
    metavar="KEY",
    help="What clients must send as their key.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A further name by which clients reach this server. Repeat it for several.",
)
@click.option(
    "--allow-origin",
    "allowed_origins",
    multiple=True,
    metavar="ORIGIN",
    help="A site whose pages may call it, as in https://example.com. Repeat it for several.",
)
@click.option(
    "--queue",
    default=16,
    show_default=True,
    type=click.IntRange(0),
    metavar="N",
    help="How many requests may wait. Further ones get 429.",
)
@options.all_devices
@options.adb_servers
@options.system
@options.split
@options.model_settings
@options.generation
@options.console
def command(
    host: str,
    port: int,
    api_key: str | None,
    allowed_hosts: tuple[str, ...],
    allowed_origins: tuple[str, ...],
    queue: int,
    all_devices: bool,
    adb_servers: tuple[str, ...],
    system: str | None,
    split: bool,
    settings: ModelSettings,
    generation: Generation,
    console: Console,
) -> None:
    """Answer OpenAI's chat completions and Responses APIs over HTTP.

    \b
      vlmhost serve
      vlmhost serve --serial R58M --port 8080 --max-tokens 1000
      vlmhost serve --all-devices

    It prints the base URL when it is ready. The options under Answer and Sampling, --system,
    --split and --logprobs are the defaults for requests that do not say.
    """
    require_extra("serve", "fastapi", "prometheus_client", "uvicorn")
    from vlmhost.inputs import text
    from vlmhost.jobs.serve.access import Access
    from vlmhost.jobs.serve.asker import Defaults
    from vlmhost.jobs.serve.server import serve
    from vlmhost.library.device_choice import Devices

    defaults = Defaults(generation, text.system_prompt(system), split)
    access = Access(host, allowed_hosts, api_key, allowed_origins)
    serve(Devices(settings, all_devices, adb_servers), defaults, access, port, queue, console)
