"""Everything under a folder that can be cleaned."""

from dataclasses import dataclass, field
from pathlib import Path

from natsort import natsorted

from mfn_pipeline.io.bags.layout import is_bag, is_one_bag
from mfn_pipeline.io.stills import is_image

_VIDEOS = ".mp4 .mkv .mov .m4v .avi .webm .ts .mts .flv .h264 .mpg .mpeg .wmv .mxf .h265 .hevc .y4m"


@dataclass
class Recordings:
    files: list[Path] = field(default_factory=list)
    """Bags, which may be folders, videos and images."""
    strays: list[Path] = field(default_factory=list)


def is_video(path: Path) -> bool:
    named = path.suffix.lower() in _VIDEOS.split() and not path.name.startswith("._")
    return named and not path.is_dir()


def find_recordings(root: Path) -> Recordings:
    """In natural order. A hidden folder, or a link to a folder, is a stray."""
    found = Recordings()

    def visit(path: Path) -> None:
        if not path.is_dir():
            known = path == root or is_video(path) or is_image(path) or is_bag(path)
            (found.files if known else found.strays).append(path)
        elif path != root and (path.is_symlink() or path.name.startswith(".")):
            found.strays.append(path)
        elif is_one_bag(path):
            found.files.append(path)
        else:
            for inner in natsorted(path.iterdir(), key=lambda entry: entry.name):
                visit(inner)

    visit(root)
    return found
