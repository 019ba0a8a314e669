"""Running a job in this process."""

import contextlib
import datetime
import json
import logging
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from . import _core
from ._results import ROW, as_records, nest, records_from
from ._sources import Source, Stream, as_table, is_astropy, is_named, is_stream, plain_columns

_BATCH_BYTES = 4 << 20
_LOG = logging.getLogger("conjunct")

# The options that say what is written of each record.
CUTS = ("emit", "keep", "left_keep", "right_keep")


class ConjunctWarning(UserWarning):
    """What the program would print as a warning, such as a record that is rejected."""


@dataclass(frozen=True)
class Job:
    is_join: bool
    options: dict[str, Any]

    def names(self, inputs: int) -> list[str]:
        return ["left", "right"] if inputs == 2 else ["the input"]

    def table(self, sources: list[Source]) -> pa.Table:
        parts = list(self._run([it if is_named(it) else as_table(it) for it in sources], False))
        return pa.Table.from_batches(parts).replace_schema_metadata(parts[-1].schema.metadata)

    def batches(self, sources: list[Source]) -> Iterator[pa.RecordBatch]:
        return (batch for batch in self._run(sources, True) if len(batch))

    def flat(self, tables: list[pa.Table]) -> pa.RecordBatch:
        """The results, with the records as their rows' numbers."""
        uncut = {name: value for name, value in self.options.items() if name not in CUTS}
        inputs = [_lend(name, _numbered(it)) for name, it in zip(self.names(len(tables)), tables)]
        job = Job(self.is_join, uncut | {"keep": ROW})
        return pa.concat_batches(list(job._flat_batches(inputs, False)))

    @contextlib.contextmanager
    def written(self) -> Iterator[str]:
        """The options as JSON. A pattern that is in memory is in a file for so long."""
        options = {name: value for name, value in self.options.items() if value is not None}
        if isinstance(sizes := options.get("size"), tuple):
            options["size"] = "..".join("" if it is None else str(_spelled(it)) for it in sizes)
        with contextlib.ExitStack() as stack:
            if not is_named(pattern := options.get("pattern", "")):
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                options["pattern"] = _save_pattern(pattern, folder)
            yield json.dumps(options, default=_spelled, allow_nan=False)

    def _run(self, sources: list[Source], is_eager: bool) -> Iterator[pa.RecordBatch]:
        options = dict(self.options)
        if str(options.get("emit")).lower() == "records":
            del options["emit"]
        is_whole = not any(options.get(name) for name in (*CUTS, "output", "rejects", "count"))
        keeps = ["left_keep", "right_keep"] if len(sources) == 2 else ["keep"]
        inputs: list[Any] = []
        tables: list[pa.Array | None] = [None] * len(sources)
        schemas: list[pa.Schema | None] = [None] * len(sources)
        streams = []
        for at, (name, source) in enumerate(zip(self.names(len(sources)), sources)):
            if is_named(source):
                inputs.append(source)
            elif is_stream(source):
                streams.append(Stream(source))
                schemas[at] = streams[-1].schema
                inputs.append((name, streams[-1].reader(), True))
            elif is_whole:
                table = as_table(source)
                tables[at], options[keeps[at]] = as_records(table), ROW
                inputs.append(_lend(name, _numbered(table)))
            else:
                table = as_table(source)
                schemas[at] = table.schema
                inputs.append(_lend(name, table))
        records = records_from(tables, schemas)
        try:
            for flat in Job(self.is_join, options)._flat_batches(inputs, is_eager):
                is_summary = flat.schema.names == ["count"]
                batch = flat if is_summary else nest(flat, records, self.is_join)
                yield batch.replace_schema_metadata(flat.schema.metadata)
        except ValueError as refusal:
            raise ValueError(str(refusal).replace(f', "{ROW}"', "")) from None
        except RuntimeError as failure:
            raise next((it.error for it in streams if it.error), failure) from None

    def _flat_batches(self, inputs: list[Any], is_eager: bool) -> Iterator[pa.RecordBatch]:
        """The last has the stats. Results that are only counted, or go to a file, are one count."""
        with self.written() as options:
            run = _core.Run(self.is_join, inputs, options)
        try:
            while run.collect(is_eager):
                _report(run)
                yield from run.take() if is_eager else ()
            _report(run)
            stats, count = run.finish()
        finally:
            run.stop()
            # The job has its output to end. At exit, its threads could not get the interpreter.
            while not sys.is_finalizing() and run.collect(False):
                pass
        for name, figures in json.loads(stats).items() if self.options.get("how") else ():
            if name in ("left", "right", "input") and figures["skipped"]:
                message = f"{name}: {figures['skipped']} with no position, and so in no result"
                warnings.warn(message, ConjunctWarning, stacklevel=5)
        rest = run.take() or [pa.record_batch({"count": [count]})]
        # Fewer and larger batches cost Python less, but a column of text holds only 2 GB.
        step = max(1, len(rest) * _BATCH_BYTES // max(1, sum(it.nbytes for it in rest)))
        *batches, last = (
            pa.concat_batches(rest[at : at + step]) for at in range(0, len(rest), step)
        )
        yield from batches
        yield last.replace_schema_metadata({"conjunct.stats": stats})


def _report(run: _core.Run) -> None:
    for is_warning, message in run.notices():
        if is_warning:
            warnings.warn(message, ConjunctWarning, stacklevel=6)
        else:
            _LOG.info(message)


def _numbered(table: pa.Table) -> pa.Table:
    return table.append_column(ROW, pa.array(np.arange(len(table))))


def _lend(name: str, table: pa.Table) -> tuple[str, pa.RecordBatchReader, bool]:
    return name, table.to_reader(), False


def _save_pattern(pattern: Source, folder: Path) -> Path:
    """Bytes are those of a file. Parquet would lose a table's units, so astropy writes its own."""
    path = folder / "pattern"
    if isinstance(pattern, bytes):
        path.write_bytes(pattern)
    elif is_astropy(pattern):
        plain_columns(pattern).write(path, format="ascii.ecsv")
    else:
        import pyarrow.parquet

        pyarrow.parquet.write_table(as_table(pattern), path)
    return path


def _spelled(value: Any) -> object:
    """A value that JSON lacks, such as a path or an astropy quantity, as it would be typed."""
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds()}s"
    for unit in ("arcsec", "m", "s"):
        if hasattr(value, "to_value") and value.unit.is_equivalent(unit):
            return f"{value.to_value(unit)}{unit}"
    return value.item() if isinstance(value, np.generic) else str(value)
