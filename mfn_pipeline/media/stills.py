"""An image, or a folder tree of images."""

from collections import Counter
from pathlib import Path

from natsort import natsorted

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import FrameError, MfnError
from mfn_pipeline.media.job import Job, provenance_folder
from mfn_pipeline.pixels.compressed import decode
from mfn_pipeline.pixels.files import write_mask

_SUFFIXES = [{".jpg", ".jpeg"}, {".png"}, {".bmp"}, {".tif", ".tiff"}, {".webp"}, {".ppm", ".pgm"}]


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
    _clean(job, source, Path(source.name), output, provenance_folder(output))


def clean_folder(job: Job, source: Path, output: Path) -> None:
    images, strays = _list(source, source, skipped=output.parent.resolve())
    if not images:
        raise MfnError(f"{source} holds no images, and is not a bag")
    if job.provenance:
        masks = [Path("provenance", name.with_suffix(".png")) for name in images]
        if clashes := [name for name, count in Counter(images + masks).items() if count > 1]:
            raise MfnError(f"--provenance: two outputs would both be named {clashes[0]}")
    job.report.not_copied("since they are not images", [str(name) for name in strays])
    job.total = len(images)
    for name in images:
        _clean(job, source / name, name, output / name, output / "provenance")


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


def _clean(job: Job, source: Path, name: Path, output: Path, provenance: Path) -> None:
    def work() -> tuple[bytes, Bytes]:
        try:
            payload = source.read_bytes()
        except OSError as error:
            raise FrameError(f"the file cannot be read: {error.strerror}") from error
        still = decode(payload, set_upright=True)
        origins = job.clean_picture(still.picture, name.with_suffix(".png"))
        return still.encode(), origins

    if result := job.attempt(str(name), work):
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(result[0])
        if job.provenance:
            write_mask(provenance / name.with_suffix(".png"), result[1])
