"""Opens the socket and configures uvicorn, for the viewer and the service."""

import asyncio
import errno
import logging
import os
import socket

import uvicorn
from starlette.types import ASGIApp

from amicus.errors import InputError

_BACKLOG = 2048


def listen(host: str, port: int) -> socket.socket:
    """Returns a listening socket. Raises `InputError` if the address cannot be used."""
    try:
        family, *_, address = socket.getaddrinfo(
            host, port, socket.AF_INET6 if ":" in host else socket.AF_INET
        )[0]
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (socket.gaierror, UnicodeError) as error:
        raise InputError(f"'{host}' is no address. Choose another --host.") from error
    except OSError as error:
        cause = os.strerror(error.errno or errno.EINVAL)
        flag = "--host" if error.errno == errno.EADDRNOTAVAIL else "--port"
        raise InputError(f"Port {port} cannot be used: {cause}. Choose another {flag}.") from error
    # Connections inherit this. Without it, a response's body waits until its headers are acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def create_server(app: ASGIApp, grace: int) -> uvicorn.Server:
    """Returns a server that logs only warnings. When it stops, open requests get `grace` seconds to end."""
    # Uvicorn's default logging configuration would close every log handler in the process.
    config = uvicorn.Config(
        app, log_config=None, log_level="warning", ws="none", timeout_graceful_shutdown=grace
    )
    logging.getLogger("uvicorn.error").addFilter(_not_cancelled)
    return uvicorn.Server(config)


def _not_cancelled(record: logging.LogRecord) -> bool:
    """Filters out the traceback of a request that Ctrl-C cancelled."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
