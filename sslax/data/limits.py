"""How much of a user's data sslax takes into memory."""

from sslax.errors import InputError

MAX_BYTES = 4 * 2**30
# Arrays are used as they are, with no parsing, so they may be as large as a device's memory.
MAX_ARRAY_BYTES = 64 * 2**30


def check_size(what: str, size: int, remedy: str, limit: int | None = None) -> None:
    """Refuses a file or an array of `size` bytes before any time is spent on it."""
    limit = limit or MAX_BYTES
    if size > limit:
        raise InputError(
            f"{what} would take {size / 2**30:,.1f} GiB of memory, above the limit of "
            f"{limit / 2**30:g} GiB; {remedy}"
        )
