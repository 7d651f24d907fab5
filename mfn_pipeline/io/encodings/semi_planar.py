"""NV12, NV21 and NV24: a luma plane, and then one of U and V by turns.

`sensor_msgs/Image` has one step and one height, so drivers describe two planes in several ways.
"""

from collections.abc import Iterator
from typing import NamedTuple

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.io.encodings.mislabel import SMALLEST
from mfn_pipeline.io.encodings.neighbours import describe_lane, distance, some_rows

_ROW_ALIGNMENTS = (16, 32, 64)
_PAGE = 4096


class Planes(NamedTuple):
    height: int
    stride: int
    chroma_start: int
    chroma_height: int
    chroma_stride: int

    @property
    def end(self) -> int:
        return self.chroma_start + self.chroma_height * self.chroma_stride

    def rows(self, data: Bytes) -> tuple[Bytes, Bytes]:
        """Of luma and of chroma, with their padding."""
        return (
            data[: self.height * self.stride].reshape(-1, self.stride),
            data[self.chroma_start : self.end].reshape(-1, self.chroma_stride),
        )


def split(
    data: Bytes, width: int, height: int, step: int, subsampled: bool
) -> tuple[Bytes, Bytes, list[Bytes]] | None:
    """Views of luma, of chroma and of all other bytes. None if they fit no known layout."""
    chroma_width = width + width % 2 if subsampled else 2 * width
    best, least = None, float("inf")
    for planes in dict.fromkeys(_layouts(len(data), width, height, step, subsampled)):
        # A tight row of odd width lacks its last chroma sample.
        if planes.stride < width or planes.chroma_stride < chroma_width - subsampled:
            continue
        if planes.end > len(data) or not planes.height:
            continue
        luma, chroma = planes.rows(data)
        luma, chroma = luma[:, :width], chroma[:, :chroma_width]
        if planes.height != height and not _is_chroma(chroma, luma):
            continue
        # Where several fit the length, the right one has rows that continue each other.
        misfit = distance(some_rows(luma), some_rows(luma, 1))
        if misfit < 0.8 * least:
            best, least = planes, misfit
    if not best:
        return None
    luma, chroma = best.rows(data)
    gap, tail = data[luma.size : best.chroma_start], data[best.end :]
    padding = [luma[:, width:], chroma[:, chroma_width:], gap, tail]
    return luma[:, :width], chroma[:, :chroma_width], padding


def _layouts(size: int, width: int, height: int, step: int, subsampled: bool) -> Iterator[Planes]:
    """Those that account for `size` bytes, the likeliest first."""

    def planes(rows: int, stride: int, allocated: int = 0) -> Planes:
        chroma = ((rows + 1) // 2, stride) if subsampled else (rows, 2 * stride)
        return Planes(rows, stride, (allocated or rows) * stride, *chroma)

    halves = 3 if subsampled else 6  # Of a byte, to a pixel.
    plain, tight = planes(height, step), planes(height, width)
    if size == plain.end:
        yield plain
    # Jazzy's header counts two channels, so `step` is twice the width whatever the planes need.
    if step > width and (size == tight.end or (step == 2 * width and size == height * step)):
        yield tight
    if size == height * step:
        if 2 * step % halves == 0:  # `step` is the size over the height.
            yield planes(height, 2 * step // halves)
        if 2 * height % halves == 0:  # `height` counts the rows of both planes, as in OpenCV.
            yield planes(2 * height // halves, step)
    if not subsampled and size == 2 * height * step:  # Both planes have the same stride.
        yield Planes(height, step, height * step, height, step)
    # Hardware rounds the number of rows up, or the whole buffer to pages.
    for allocated in (height, *(height + -height % unit for unit in _ROW_ALIGNMENTS)):
        exact = planes(allocated, step).end
        if size in (exact, exact + -exact % _PAGE):
            yield planes(height, step, allocated)


def _is_chroma(chroma: Bytes, luma: Bytes) -> bool:
    """And not the lower part of a luma plane, in a message that was cut to `step * height`."""
    if luma.shape[1] < SMALLEST:
        return True
    lane = describe_lane(some_rows(chroma))
    grey = abs(lane.level - 128) + lane.contrast < 3 * lane.alternation + 2
    coloured = lane.alternation > 3 * describe_lane(some_rows(luma)).alternation + 1
    seam = distance(luma[-1:], chroma[:1, : luma.shape[1]])
    return grey or coloured or seam > 4 * distance(luma[:-1][-3:], luma[1:][-3:]) + 2
