"""The listening socket, and uvicorn on it."""

import socket

import uvicorn

from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.jobs.serve import app
from vlmhost.jobs.serve.access import Access
from vlmhost.jobs.serve.asker import Asker, Defaults
from vlmhost.jobs.serve.exchange import Exchange
from vlmhost.jobs.serve.intake import Connection
from vlmhost.jobs.serve.metrics import Metrics
from vlmhost.jobs.terminal.console import Console, write
from vlmhost.library.device_choice import Devices


def serve(
    devices: Devices,
    defaults: Defaults,
    access: Access,
    port: int,
    queue: int,
    console: Console,
) -> None:
    """Print the base URL once the model is loaded, and answer until a signal ends it."""
    with _bind(access.host, port) as listener, devices.model(console) as model:
        model.planner.think_block(defaults.generation)  # refuses --think for a model that cannot
        model.start(every_device=True)
        names = ", ".join(each.device.name for each in model.pool.status() if each.is_up)
        console.note(f"Serving {model.info.name} from {names}. Ctrl-C stops it.")
        write(f"{_url_of(listener)}\n")
        _run(listener, Asker(model, defaults, console), queue, access, console)


def _bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host} port {port}: {cause}. Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # a token is a small write
    return listener


def _url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"


def _run(
    listener: socket.socket, asker: Asker, queue: int, access: Access, reporter: Reporter
) -> None:
    metrics = Metrics(asker.model.pool)
    exchange = Exchange(asker.model, queue, metrics)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            exchange.shut_down()  # uvicorn would wait for every answer in the queue
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app.create(asker, exchange, metrics, access, reporter),
        http=Connection,
        log_level="info" if reporter.verbose else "error",
        access_log=False,
        lifespan="off",
        timeout_graceful_shutdown=2,
    )
    Server(config).run([listener])
