"""What a live 1080p frame costs outside the networks, which is what limits a Jetson.

    python benchmarks/cpu_share.py VIDEO...

The networks' answers are recorded once, and then replayed. OpenCV has one thread, and AURA runs
between the frames, so that all of its time counts. Each figure is the median of the rounds.
"""

import argparse
import threading
import time
from collections import Counter
from pathlib import Path
from statistics import median

import cv2

import streets
from mfn_node.health import Health
from mfn_node.worker import Worker
from mfn_pipeline.arrays import Bgr, Bytes, Samples
from mfn_pipeline.camera.loop import CameraPipeline
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.camera.process import CameraProcess
from mfn_pipeline.engines import Engine
from mfn_pipeline.engines.graph import VitCache
from mfn_pipeline.io.encodings.picture import interleaved
from mfn_pipeline.settings import LiveSettings, Settings


class Replayed:
    """Runs an engine only for an input that it has not seen."""

    def __init__(self, engine: Engine) -> None:
        self.name, self.batch, self._engine = engine.name, engine.batch, engine
        self._answers: dict[tuple[bytes, bool], tuple[Bytes, Samples | None]] = {}

    def run(self, batch: Bytes, cache: VitCache | None = None) -> Bytes:
        cache, step = cache or VitCache(), batch.shape[1] // 16
        key = batch[:, ::step, ::step].tobytes(), cache.features is None
        if key not in self._answers:
            answer = self._engine.run(batch, cache if len(batch) == 1 else None)
            self._answers[key] = answer, cache.features
        answer, cache.features = self._answers[key]
        return answer.copy()


class LiveCamera:
    """What the node does with a `bgr8` message, between receiving and publishing it."""

    def __init__(self, loop: CameraPipeline | CameraProcess) -> None:
        self._loop, self._camera, self._count = loop, Camera(), 0

    def __call__(self, image: Bgr) -> dict[str, float]:
        self._count += 1
        frame = self._camera.frame_of(interleaved(image, "bgr"))
        return self._loop.clean(frame, self._count / streets.FPS).seconds


def cpu_share(pipeline: Pipeline, frames: list[Bgr]) -> tuple[float, float, Counter[str]]:
    """CPU milliseconds a frame: ours, those of encoding it as JPEG, and ours by stage."""
    clean = LiveCamera(pipeline.camera_pipeline())
    ours, jpeg, stages = 0.0, 0.0, Counter[str]()
    for frame in frames:
        image, started = frame.copy(), time.process_time()
        cv2.imencode(".jpg", image)
        encoded = time.process_time()
        stages.update(clean(image))
        jpeg, ours = jpeg + encoded - started, ours + time.process_time() - encoded
    return 1000 * ours / len(frames), 1000 * jpeg / len(frames), stages


def rate(pipeline: Pipeline, frames: list[Bgr], cameras: int) -> float:
    """Frames a second, in all, through the node's workers, once each history has filled."""
    warm_up = min(pipeline.settings.history, len(frames) // 2)
    settings, done = LiveSettings(queue_size=100, max_age=60), threading.Semaphore(0)

    def worker(loop: CameraPipeline | CameraProcess) -> Worker:
        camera = LiveCamera(loop)
        for frame in frames[:warm_up]:
            camera(frame.copy())

        def clean(image: Bgr) -> dict[str, float]:
            try:
                return camera(image)
            finally:
                done.release()

        return Worker(clean, Health(settings.silent_after), settings)

    # As in the node, a lone camera needs no process of its own.
    processes = [CameraProcess(pipeline) for _ in range(cameras) if cameras > 1]
    workers = [worker(each) for each in processes] or [worker(pipeline.camera_pipeline())]
    messages = [(each, frame.copy()) for frame in frames[warm_up:] for each in workers]
    started = time.perf_counter()
    for each, message in messages:
        each.submit(message)
    for _ in messages:
        done.acquire()
    seconds = time.perf_counter() - started
    for each in workers:
        each.stop()
    for process in processes:
        process.close()
    return len(messages) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--detector", default="fast")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    pipeline = Pipeline(Settings(detector=args.detector), threads=1)
    for stage in (pipeline.detector, pipeline.filler):
        stage.engine = Replayed(stage.engine)
    for video in args.videos:
        frames = streets.load(video, 1080, 60)
        cpu_share(pipeline, frames)
        shares = sorted((cpu_share(pipeline, frames) for _ in range(args.rounds)), key=_ratio)
        ours, jpeg, stages = shares[len(shares) // 2]
        listed = ", ".join(f"{name} {1000 * s / len(frames):.1f}" for name, s in stages.items())
        rates = [[rate(pipeline, frames, n) for n in (1, 2)] for _ in range(args.rounds)]
        print(f"{video.name}: {ours:.1f} ms, {ours / jpeg:.1f} times a JPEG's ({listed})")
        print(f"  two cameras: {median(two / one for one, two in rates):.2f} times one's frames")


def _ratio(share: tuple[float, float, Counter[str]]) -> float:
    return share[0] / share[1]


if __name__ == "__main__":
    main()
