"""Which files make up a bag."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from natsort import natsorted
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from mfn_pipeline.errors import MfnError

METADATA = "metadata.yaml"
ROOT_KEY = "rosbag2_bagfile_information"
_STORAGES = {".mcap": "mcap", ".db3": "sqlite3", ".bag": "ros1"}


def storage_of(path: Path) -> str | None:
    name = path.name.lower().removesuffix(".zstd").removesuffix(".active")
    return None if name.startswith("._") else _STORAGES.get(Path(name).suffix)


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return storage_of(path) is not None
    return _is_described(path) or bool(_rosbag2_files(path))


def is_one_bag(folder: Path) -> bool:
    """Unlike a folder that bare files, and perhaps more folders, were collected in."""
    names = [file.name for file in _rosbag2_files(folder)]
    split = all(re.match(rf"{re.escape(folder.resolve().name)}_\d+\.", name) for name in names)
    return _is_described(folder) or (bool(names) and split)


def _is_described(folder: Path) -> bool:
    return (folder / METADATA).is_file() and ROOT_KEY.encode() in (folder / METADATA).read_bytes()


def _rosbag2_files(folder: Path) -> list[Path]:
    found = (p for p in folder.iterdir() if storage_of(p) in ("mcap", "sqlite3") and p.is_file())
    return natsorted(found, key=lambda path: path.name)


@dataclass(frozen=True)
class BagLayout:
    files: list[Path]
    strays: list[str]
    metadata: dict[str, Any]
    """Empty for a bare file, and for a recording that never finished."""

    @property
    def storage(self) -> str:
        return str(storage_of(self.files[0]))


def find_layout(path: Path) -> BagLayout:
    if not path.is_dir():
        return BagLayout([path], [], {})
    metadata = _read_metadata(path / METADATA)
    listed = [_stored(path / Path(name).name) for name in metadata.get("relative_file_paths", [])]
    if missing := [file for file in listed if not file.is_file() or not storage_of(file)]:
        raise MfnError(
            f"{path / METADATA} lists {missing[0].name}, which is missing or unsupported"
        )
    # Files that the metadata does not list are read too. Playback leaves an unpacked twin of each
    # compressed file, and of a pair only one is read.
    by_name: dict[str, Path] = {}
    for file in listed + _rosbag2_files(path):
        by_name.setdefault(file.name.removesuffix(".zstd"), file)
    files = list(by_name.values())
    if len({storage_of(file) for file in files}) != 1:
        raise MfnError(f"{path} must hold either mcap or sqlite3 files, and at least one")
    known = {METADATA} | {f"{file.name}{end}" for file in files for end in ("", "-wal", "-shm")}
    return BagLayout(files, sorted(p.name for p in path.iterdir() if p.name not in known), metadata)


def _stored(listed: Path) -> Path:
    """The file, or else its twin that was packed or unpacked since the metadata was written."""
    twin = listed.with_suffix("") if listed.suffix == ".zstd" else Path(f"{listed}.zstd")
    return twin if twin.is_file() and not listed.exists() else listed


def _read_metadata(path: Path) -> dict[str, Any]:
    if not path.exists() or not path.stat().st_size:
        return {}
    try:
        return dict(YAML(typ="safe").load(path)[ROOT_KEY])
    except (YAMLError, KeyError, TypeError, ValueError) as error:
        raise MfnError(f"{path} is not rosbag2 metadata; without it the bag can be read") from error
