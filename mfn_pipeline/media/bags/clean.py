"""Cleaning a bag: survey it, rewrite each storage file, and verify what was written."""

import sqlite3
from contextlib import closing
from pathlib import Path

import zstandard

from mfn_pipeline.errors import MfnError
from mfn_pipeline.media.bags.layout import METADATA, ROOT_KEY, Layout, find_layout, storage_of
from mfn_pipeline.media.bags.metadata import Tally, describe, to_yaml
from mfn_pipeline.media.bags.records import Message
from mfn_pipeline.media.bags.rewrite import Rewriter
from mfn_pipeline.media.bags.storage import Storage, compress
from mfn_pipeline.media.bags.survey import Survey
from mfn_pipeline.media.job import Job


def clean_bag(job: Job, source: Path, output: Path) -> None:
    layout, scratch = find_layout(source), output.parent
    if source.is_file() and storage_of(output) != layout.storage:
        raise MfnError(
            f"the output is of the input's kind, so {output.name} needs a suffix like {source.name}"
        )
    job.report.not_copied("since they are not part of the bag", layout.strays)
    rewriter = Rewriter(job, _survey(job, layout, scratch), layout.metadata)
    if source.is_file():
        _rewrite(source, output, rewriter, layout, scratch)
        return
    output.mkdir()
    suffix = ".zstd" if _compression_mode(layout) == "FILE" else ""
    tallies = [
        _rewrite(
            file, output / (file.name.removesuffix(".zstd") + suffix), rewriter, layout, scratch
        )
        for file in layout.files
    ]
    description = describe(tallies, layout.storage, layout.metadata)
    (output / METADATA).write_text(to_yaml({ROOT_KEY: description}), encoding="utf-8")


def _compression_mode(layout: Layout) -> str:
    return str(layout.metadata.get("compression_mode")).upper()


def _survey(job: Job, layout: Layout, scratch: Path) -> Survey:
    survey, total = Survey(), 0
    for file in layout.files:
        tally = Tally(file.name)
        with closing(Storage(file, scratch)) as storage:
            for record in storage.records():
                survey.add(record)
                tally.add(record)
            storage.verify(tally.counts)
            if storage.cut and not total + tally.counts.total() and file == layout.files[-1]:
                raise MfnError(f"{file} is cut short before its first whole message")
            if storage.cut:
                end = f", up to {tally.times[-1] / 1e9:.3f} s" if tally.times else ""
                count = tally.counts.total()
                job.report.notes.append(
                    f"{file.name} is cut short: {count} messages were read{end}."
                )
        total += tally.counts.total()
    if (listed := layout.metadata.get("message_count", total)) != total:
        job.report.notes.append(f"{METADATA} counts {listed} messages; the storage holds {total}.")
    return survey


def _rewrite(
    source: Path, output: Path, rewriter: Rewriter, layout: Layout, scratch: Path
) -> Tally:
    plain = output.with_name(output.name.removesuffix(".zstd"))
    tally, packs = Tally(plain.name), _compression_mode(layout) == "MESSAGE"
    try:
        with closing(Storage(source, scratch)) as storage, closing(storage.writer(plain)) as writer:
            for record in rewriter(storage.records()):
                tally.add(record)
                if packs and isinstance(record, Message):
                    writer.write(record._replace(data=zstandard.compress(record.data, 1)))
                else:
                    writer.write(record)
            writer.finish(to_yaml(describe([tally], layout.storage, layout.metadata)))
    except sqlite3.Error as error:
        raise MfnError(f"cannot write {output.name}: {error}") from error
    with closing(Storage(plain, scratch)) as written:
        if written.cut:
            raise MfnError(f"{output.name} was not written whole")
        written.verify(tally.counts)
    if plain != output:
        compress(plain, output)
    return tally
