"""The results as a table, and a contact sheet."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes

_CELL = 480, 270
_TINT = np.array([255, 0, 255], np.uint8)


def tables(results: dict[str, Any]) -> Iterator[str]:
    """Lines of Markdown: a table for each list of rows, and one for each dictionary's values."""
    for title, content in results.items():
        if isinstance(content, dict):
            plain = {key: value for key, value in content.items() if not isinstance(value, list)}
            parts = [[plain], *(value for value in content.values() if isinstance(value, list))]
        else:
            parts = [content] if isinstance(content, list) else []
        yield from [f"## {title}", ""] if any(parts) else []
        for rows in filter(None, parts):
            cells = [list(rows[0]), *([_text(value) for value in row.values()] for row in rows)]
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            cells.insert(1, ["-" * width for width in widths])
            yield from ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
            yield ""


def _text(value: Any) -> str:
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def sheet_row(fills: list[tuple[Bytes, Bytes]], objects: Bytes) -> Bytes:
    """Each picture with its holes in magenta, then filled. Objects still in view are black."""
    cells = []
    for image, holes in fills:
        safe = image * ((objects == 0) | (holes > 0))[..., None]
        cells += [np.where(holes[..., None] > 0, _TINT, safe), safe]
    cells += [np.zeros_like(cells[0])] * (4 - len(cells))
    return np.hstack([cv2.resize(cell, _CELL, interpolation=cv2.INTER_AREA) for cell in cells])
