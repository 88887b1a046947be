"""How much of a user's data sslax takes into memory."""

from sslax.errors import InputError

MAX_BYTES = 4 * 2**30


def check_size(what: str, size: int, remedy: str) -> None:
    """Refuses a file or an array of `size` bytes before any time is spent on it."""
    if size > MAX_BYTES:
        raise InputError(
            f"{what} would take {size / 2**30:,.1f} GiB of memory, above the limit of "
            f"{MAX_BYTES / 2**30:g} GiB; {remedy}"
        )
