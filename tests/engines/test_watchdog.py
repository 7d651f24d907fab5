"""A hung engine in the Python API and in a batch. The command and the node have their own tests."""

import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from mfn_pipeline.batch.dispatch import WorkerLost
from mfn_pipeline.batch.local import LocalSlot
from mfn_pipeline.engines.watchdog import Watched
from mfn_pipeline.errors import HUNG, EngineError

BATCH = np.arange(5, dtype=np.uint8)

API_CALLER = """
import threading
from mfn_pipeline.api import Cleaner, MfnError
from mfn_pipeline.engines.openvino_engine import OpenVINOEngine
from mfn_pipeline.samples import CLIP, read_frames
cleaner, frame = Cleaner(engine="openvino", engine_timeout=2), read_frames(CLIP)[0]
OpenVINOEngine.run = lambda *_: threading.Event().wait()
for attempt in (lambda: cleaner.clean(frame), lambda: list(cleaner.clean_all([frame], 10))):
    try:
        attempt()
    except MfnError as error:
        print(error)
"""

HANGING_WORKER = """
import threading, types
from mfn_pipeline.engines.watchdog import Watched
class Worker:
    def start(self):
        hang = lambda *_: threading.Event().wait()
        Watched(types.SimpleNamespace(name="stuck", batch=1, run=hang), 0.1).run([0])
"""


def watched(run, seconds=0.1):
    return Watched(SimpleNamespace(name="slow", batch=2, run=run), seconds)


def test_a_hang_raises_in_the_api_and_its_caller_ends_normally():
    command = [sys.executable, "-c", API_CALLER]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert result.stdout == "engine openvino gave no answer in 2 s\n" * 2


def test_a_hang_ends_a_batch_worker(tmp_path, monkeypatch):
    (tmp_path / "hanging_worker.py").write_text(HANGING_WORKER)
    monkeypatch.syspath_prepend(tmp_path)
    slot = LocalSlot(__import__("hanging_worker").Worker(), None)
    with pytest.raises(WorkerLost):
        slot.start()
    slot._process.join(20)
    assert slot._process.exitcode == HUNG


def test_every_waiting_thread_raises_and_a_late_answer_reaches_nobody():
    released = threading.Event()
    engine = watched(lambda batch, _: released.wait() and batch + 1)
    with ThreadPoolExecutor(3) as threads:
        calls = [threads.submit(engine.run, BATCH) for _ in range(3)]
        assert all(isinstance(call.exception(20), EngineError) for call in calls)
    released.set()
    answer = None
    for _ in range(2000):
        with suppress(EngineError):
            answer = engine.run(BATCH * 10)
            break
        threading.Event().wait(0.01)
    assert np.array_equal(answer, BATCH * 10 + 1)


def test_an_engines_error_reaches_the_caller_and_no_thread_outlives_the_engine():
    before = set(threading.enumerate())
    engine = watched(lambda batch, _: os.stat("") if batch[0] else batch, seconds=20)
    own = set(threading.enumerate()) - before
    with pytest.raises(FileNotFoundError):
        engine.run(BATCH)
    assert np.array_equal(engine.run(BATCH[:2]), BATCH[:2])
    del engine
    gc.collect()
    for thread in own:
        thread.join(20)
    assert own and not any(thread.is_alive() for thread in own)
