"""Converts SIGINT and SIGTERM into a request to stop without losing work."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_log = logging.getLogger(__name__)


@contextmanager
def catch_stop_signals(message: str) -> Iterator[threading.Event]:
    """Yields an event that the first signal sets, when it also logs `message`.

    A second signal goes to the previous handler.
    """
    stop_event = threading.Event()

    def request_stop(*_: object) -> None:
        _log.info(message)
        stop_event.set()
        previous_handlers.close()

    with ExitStack() as previous_handlers:
        # Only the main thread can install signal handlers.
        if threading.current_thread() is threading.main_thread():
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                previous_handlers.callback(
                    signal.signal, signal_number, signal.signal(signal_number, request_stop)
                )
        yield stop_event
