"""The base of every config section, and the ranges that its fields take."""

from typing import Annotated

import msgspec

# The upper bounds refuse infinity and whatever would overflow 32 bits.
Count = Annotated[int, msgspec.Meta(ge=1, lt=2**31)]
Natural = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e38)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e38)]
Fraction = Annotated[float, msgspec.Meta(ge=0, lt=1)]
Widths = Annotated[tuple[Count, ...], msgspec.Meta(min_length=1)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a config file."""


class Choice(Section, frozen=True, tag_field="name"):
    """One of several kinds of table, chosen by the key `name`."""

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)
