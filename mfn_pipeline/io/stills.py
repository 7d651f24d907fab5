"""An image, or a folder tree of images."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, starmap
from pathlib import Path

from natsort import natsorted

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import FrameError, MfnError
from mfn_pipeline.io.colmap import colmap_mask
from mfn_pipeline.io.encodings.compressed import decode
from mfn_pipeline.io.encodings.files import write_png
from mfn_pipeline.io.encodings.picture import Picture
from mfn_pipeline.io.job import STILLS, Job, RecordedFrame
from mfn_pipeline.io.options import beside
from mfn_pipeline.io.unsupported import UNSUPPORTED, is_picture

_Result = tuple[Path, bytes, Bytes]
_SUFFIXES = [
    {".jpg", ".jpeg", ".jfif"},
    {".png"},
    {".bmp"},
    {".tif", ".tiff"},
    {".webp"},
    {".ppm", ".pgm"},
    {".heic", ".heif", ".hif"},
    {".avif"},
]


def _spellings(path: Path) -> set[str]:
    return next((group for group in _SUFFIXES if path.suffix.lower() in group), set())


def is_image(path: Path) -> bool:
    """By name. `._x.jpg` is the sidecar that macOS leaves on other file systems."""
    return bool(_spellings(path)) and not path.name.startswith("._")


def clean_image(job: Job, source: Path, output: Path) -> None:
    if output.suffix.lower() not in _spellings(source):
        raise MfnError(
            f"the output keeps the input's format, so {output.name} must end in {source.suffix}"
        )
    job.total = 1
    _clean(job, source.parent, {Path(source.name): output}, beside(output, "provenance"))


def clean_folder(job: Job, source: Path, output: Path) -> None:
    images, strays = _list(source, source, skipped=output.parent.resolve())
    pictures = {name for name in strays if is_picture(source / name)}
    if not images and not pictures:
        raise MfnError(f"{source} holds no images, and is not a bag")
    if job.provenance:
        masks = [Path("provenance", name.with_suffix(".png")) for name in images]
        if clashes := [name for name, count in Counter(images + masks).items() if count > 1]:
            raise MfnError(f"--provenance: two outputs would both be named {clashes[0]}")
    job.report.not_copied(
        "since they are not images", [str(n) for n in strays if n not in pictures]
    )
    for name in natsorted(pictures):
        job.report.withhold(STILLS, str(name), UNSUPPORTED)
    job.total = len(images) + len(pictures)
    _clean(job, source, {name: output / name for name in images}, output / "provenance")


def _list(root: Path, folder: Path, skipped: Path) -> tuple[list[Path], list[Path]]:
    """Images and strays, `frame2` before `frame10`. A link to a folder is a stray."""
    images, strays = [], []
    for path in natsorted(folder.iterdir(), key=lambda path: path.name):
        if path.is_dir() and not path.is_symlink():
            if path.resolve() != skipped:
                inner_images, inner_strays = _list(root, path, skipped)
                images += inner_images
                strays += inner_strays
        else:
            (images if is_image(path) else strays).append(path.relative_to(root))
    return images, strays


def still_frames(
    folder: Path, names: Iterable[Path], fps: float | None
) -> Iterator[RecordedFrame[_Result]]:
    """With a rate, the images of each folder are a sequence of their own."""

    def frame(index: int, name: Path) -> RecordedFrame[_Result]:
        def read() -> tuple[Picture, float, Callable[[Bytes], _Result]]:
            try:
                still = decode((folder / name).read_bytes(), set_upright=True)
            except OSError as error:
                raise FrameError(f"the file cannot be read: {error.strerror}") from error
            return (
                still.picture,
                index / (fps or 1),
                lambda origins: (name, still.encode(), origins),
            )

        return RecordedFrame(str(name), name.with_suffix(".png"), STILLS if fps else None, read)

    # Each folder's times start at zero, and that jump resets the sequence.
    groups = (enumerate(group) for _, group in groupby(names, lambda name: name.parent))
    return starmap(frame, chain.from_iterable(groups))


def _clean(job: Job, folder: Path, outputs: dict[Path, Path], provenance: Path) -> None:
    for name, payload, origins in job.run(still_frames(folder, outputs, job.fps)):
        outputs[name].parent.mkdir(parents=True, exist_ok=True)
        outputs[name].write_bytes(payload)
        if job.provenance:
            write_png(provenance / name.with_suffix(".png"), origins)
        if job.colmap:
            written = name if job.draft.is_dir() else job.draft.name
            write_png(beside(job.draft, "colmap") / f"{written}.png", colmap_mask(origins))
