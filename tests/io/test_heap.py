"""The setting holds for a whole process, so it is tried in one of its own."""

import subprocess
import sys

_FREED = """
import sys, psutil
from mfn_pipeline.io.heap import map_large_blocks

bytearray(30_000_000)  # glibc now keeps blocks of up to this size in its heap.
if sys.argv[1:]:
    map_large_blocks()
blocks = [bytearray(4_000_000) for _ in range(20)]
before = psutil.Process().memory_info().rss
del blocks[::2]
print(before - psutil.Process().memory_info().rss)
"""


def test_blocks_that_are_freed_between_others_go_back_to_the_system():
    plain, mapped = (
        int(subprocess.check_output([sys.executable, "-c", _FREED, *flag])) for flag in ([], ["1"])
    )
    assert plain < 10_000_000 and mapped > 30_000_000
