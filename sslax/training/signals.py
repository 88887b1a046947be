"""Putting off Ctrl-C and SIGTERM until the loop can save."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_signals(wanted: bool) -> Iterator[list[int]]:
    """Yields a list that receives the first signal. A second one has its usual effect."""
    received: list[int] = []
    # Python lets only the main thread set handlers.
    possible = wanted and threading.current_thread() is threading.main_thread()
    usual = {
        number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if possible
    }

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def note(number: int, frame: object) -> None:
        received.append(number)
        restore()

    for number in usual:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
