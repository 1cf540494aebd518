import click

from vlmhost.base import defaults, signals
from vlmhost.base.extras import require_extra
from vlmhost.base.settings import ModelSettings
from vlmhost.commands import options
from vlmhost.jobs.terminal.console import Console


@click.command("mcp")
@click.option("--allow-taps", is_flag=True, help="Also offer tap, type, press and scroll_to.")
@click.option(
    "--reading-model",
    default=defaults.READING_MODEL,
    show_default=True,
    metavar="MODEL",
    help="The model of the tool `read`.",
)
@options.model_settings
@options.console
def command(
    allow_taps: bool, reading_model: str, settings: ModelSettings, console: Console
) -> None:
    """Let an agent look at a device's screen, over MCP.

    \b
      vlmhost mcp
      vlmhost mcp -m qwen3-vl-2b --allow-taps

    An agent's client starts this command, and speaks the Model Context Protocol on its standard
    input and output. The tools are screen, expect, ask, check, locate and read. They return text,
    never the screen.
    """
    require_extra("mcp", "mcp")
    from vlmhost.jobs.mcp.server import serve

    signals.end_at_once_on_termination()  # as on Ctrl-C, since the SDK would wait for input
    serve(settings, reading_model, allow_taps, console)
