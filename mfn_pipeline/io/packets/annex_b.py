"""The few facts of an Annex B packet that FFmpeg's decoders do not report.

Field names are those of ITU-T H.264, section 7.3, and H.265, section 7.3.
"""

from dataclasses import dataclass
from typing import Literal

from mfn_pipeline.errors import FrameError

Codec = Literal["h264", "hevc"]

_START = b"\0\0\1"
_H264_IDR, _H264_SPS = 5, 7
_SLICES = {"h264": range(1, 6), "hevc": range(32)}
_PARAMETER_SETS = {"h264": (7, 8), "hevc": (32, 33, 34)}
_HEVC_KEYFRAMES = range(16, 22)
_H264_PLAIN_PROFILES = (66, 77, 88)
"""Baseline, Main and Extended, whose SPS says nothing about chroma, depth or scaling."""
_INTRA = 2


def is_annex_b(head: bytes) -> bool:
    return head.startswith((_START, b"\0" + _START))


class _Bits:
    def __init__(self, unit: bytes, length: int = 32) -> None:
        """The first `length` bytes after an H.264 unit's header."""
        payload = unit[1:length].replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(payload, "big"), 8 * len(payload)

    def take(self, count: int) -> int:
        if count > self._left:
            raise FrameError("a header in the video data is cut short")
        self._left -= count
        taken, self._value = divmod(self._value, 1 << self._left)
        return int(taken)

    def golomb(self) -> int:
        return self.take(2 * (self._left - self._value.bit_length()) + 1) - 1


@dataclass(frozen=True)
class AccessUnit:
    slices: list[bytes]
    parameter_sets: dict[int, bytes]
    """By unit type, with their start codes."""
    pictures: int
    is_keyframe: bool


def parse(data: bytes, codec: Codec) -> AccessUnit:
    if not is_annex_b(data):
        raise FrameError("the video data is not in Annex B format")
    slices, parameter_sets, pictures, intra = [], dict[int, bytes](), 0, []
    for unit in data.split(_START)[1:]:
        if len(unit) < 3:
            continue
        kind = unit[0] & 31 if codec == "h264" else unit[0] >> 1 & 63
        if kind in _PARAMETER_SETS[codec]:
            parameter_sets[kind] = parameter_sets.get(kind, b"") + _START + unit
        elif kind in _SLICES[codec]:
            slices.append(unit)
            if codec == "h264":
                bits = _Bits(unit)
                pictures += bits.golomb() == 0  # first_mb_in_slice
                intra.append(bits.golomb() % 5 == _INTRA)
            else:
                pictures += unit[2] >> 7  # first_slice_segment_in_pic_flag
                intra.append(kind in _HEVC_KEYFRAMES)
    return AccessUnit(slices, parameter_sets, pictures, bool(intra) and all(intra))


class FrameNumbers:
    """Finds lost H.264 packets by `frame_num`. The decoder would conceal them without a word."""

    def __init__(self) -> None:
        self._width = 0
        self._expected: int | None = None

    def follows(self, unit: AccessUnit) -> bool:
        """Whether no reference picture is missing between the last unit shown and this one."""
        if sps := unit.parameter_sets.get(_H264_SPS):
            self._width = _frame_num_width(sps[len(_START) :])
        if not unit.slices or not self._width:
            return not unit.slices
        first = unit.slices[0]
        bits = _Bits(first)
        for _ in ("first_mb_in_slice", "slice_type", "pic_parameter_set_id"):
            bits.golomb()
        number, expected = bits.take(self._width), self._expected
        is_reference = bool(first[0] & 0x60)
        self._expected = (number + is_reference) % (1 << self._width)
        return number == expected or first[0] & 31 == _H264_IDR


def _frame_num_width(sps: bytes) -> int:
    bits = _Bits(sps, 1024)
    profile = bits.take(24) >> 16
    bits.golomb()  # seq_parameter_set_id
    if profile not in _H264_PLAIN_PROFILES:
        is_444 = bits.golomb() == 3
        bits.take(is_444)  # separate_colour_plane_flag
        for _ in ("bit_depth_luma_minus8", "bit_depth_chroma_minus8"):
            bits.golomb()
        if bits.take(2) & 1:  # seq_scaling_matrix_present_flag
            for index in range(12 if is_444 else 8):
                if bits.take(1):
                    _skip_scaling_list(bits, 16 if index < 6 else 64)
    return bits.golomb() + 4


def _skip_scaling_list(bits: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return
