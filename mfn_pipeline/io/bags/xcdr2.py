"""Extended CDR version 2, which rosbags does not read, to and from plain CDR.

It aligns to at most four bytes, and puts a length before each collection of structs or strings.
In its delimited form, for appendable types, each struct has a length too.
"""

import struct
from contextlib import suppress
from typing import NamedTuple

from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import FieldDesc, Typesdict

_HEADER = 4
_SIZES = {"bool": 1, "byte": 1, "char": 1} | {
    f"{name}{bits}": bits // 8 for name in ("int", "uint", "float") for bits in (8, 16, 32, 64)
}


class _Dialect(NamedTuple):
    alignment: int
    delimits_collections: bool
    delimits_structs: bool


_CDR = _Dialect(8, False, False)
_DIALECTS = {
    # ROS's generated code writes no length before a collection.
    6: [_Dialect(4, True, False), _Dialect(4, False, False)],
    8: [_Dialect(4, True, True)],
}
"""By the encapsulation's identifier, whose lowest bit means little-endian."""


def is_xcdr2(data: bytes) -> bool:
    return len(data) >= _HEADER and data[0] == 0 and data[1] & ~1 in _DIALECTS


def to_cdr(data: bytes, kind: str, types: Typesdict) -> bytes:
    """Raises `ValueError` unless the data is exactly one message of that type."""
    for dialect in _DIALECTS[data[1] & ~1]:
        with suppress(ValueError, struct.error):
            return _Transcoder(data, types, dialect, _CDR).run(kind, data[1] & 1)
    raise ValueError(f"not an XCDR2 {kind}")


def from_cdr(data: bytes, kind: str, types: Typesdict, identifier: int) -> bytes:
    """`data` must be in the byte order of `identifier`."""
    return _Transcoder(data, types, _CDR, _DIALECTS[identifier & ~1][0]).run(kind, identifier)


class _Transcoder:
    def __init__(self, data: bytes, types: Typesdict, source: _Dialect, target: _Dialect) -> None:
        self._input, self._at, self._output = memoryview(data)[_HEADER:], 0, bytearray()
        self._word = struct.Struct("<I" if data[1] & 1 else ">I")
        self._types, self._source, self._target = types, source, target

    def run(self, kind: str, identifier: int) -> bytes:
        self._field((Nodetype.NAME, kind))
        if not 0 <= len(self._input) - self._at < 4:
            raise ValueError("the message has another length than its type")
        return bytes([0, identifier, 0, 0]) + self._output

    def _field(self, field: FieldDesc) -> None:
        if field[0] == Nodetype.BASE:
            name = field[1][0]
            self._copy(*((1, self._length()) if name == "string" else (_SIZES[name], 1)))
        elif field[0] == Nodetype.NAME:
            marks = self._open(self._source.delimits_structs, self._target.delimits_structs)
            for _, member in self._types[field[1]][1]:
                self._field(member)
            self._close(*marks)
        else:
            item, count = field[1]
            size = _SIZES.get(item[1][0]) if item[0] == Nodetype.BASE else None
            marks = self._open(
                *(not size and side.delimits_collections for side in (self._source, self._target))
            )
            count = self._length() if field[0] == Nodetype.SEQUENCE else count
            if size:
                self._copy(size, count)
            else:
                for _ in range(count):
                    self._field(item)
            self._close(*marks)

    def _copy(self, size: int, count: int) -> None:
        if count:
            start = self._at + -self._at % min(size, self._source.alignment)
            self._at = start + size * count
            if self._at > len(self._input):
                raise ValueError("the message ends early")
            self._output += bytes(-len(self._output) % min(size, self._target.alignment))
            self._output += self._input[start : self._at]

    def _length(self) -> int:
        self._copy(4, 1)
        return int(self._word.unpack_from(self._input, self._at - 4)[0])

    def _open(self, reads: bool, writes: bool) -> tuple[int | None, int | None]:
        """Where a delimited value must end in the input, and where it starts in the output."""
        end = None
        if reads:
            self._at += -self._at % 4 + 4
            end = self._at + self._word.unpack_from(self._input, self._at - 4)[0]
        if writes:
            self._output += bytes(-len(self._output) % 4 + 4)
        return end, len(self._output) if writes else None

    def _close(self, end: int | None, start: int | None) -> None:
        if end is not None:
            if not 0 <= end - self._at < 4:
                raise ValueError("a value has another length than it states")
            self._at = end
        if start is not None:
            self._word.pack_into(self._output, start - 4, len(self._output) - start)
