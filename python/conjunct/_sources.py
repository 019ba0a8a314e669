"""What users have their records in, as Arrow."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

# A path or a URL, a table of any library, or a stream of those.
Source: TypeAlias = Any


def is_named(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def is_stream(source: Source) -> bool:
    """Whether its rows come one batch after another."""
    if is_named(source) or isinstance(source, dict | np.ndarray) or is_astropy(source):
        return False
    has_arrow = hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__")
    return not hasattr(source, "__len__") if has_arrow else isinstance(source, Iterable)


def as_table(source: Source) -> pa.Table:
    if is_stream(source):
        return Stream(source).reader().read_all()
    if is_astropy(source):
        return _from_astropy(source)
    if isinstance(source, np.ndarray) and source.dtype.names:
        return pa.table({name: _from_numpy(source[name]) for name in source.dtype.names})
    if _is(source, "pandas", "DataFrame"):
        # An index counts as a column if it has a name.
        frame = source.reset_index(drop=not any(source.index.names))
        return pa.table(frame.to_arrow() if _is(frame, "geopandas", "GeoDataFrame") else frame)
    if _is(source, "polars", "DataFrame"):
        # This way its text is no views, even where it is nested.
        return source.to_arrow()
    if isinstance(source, dict) or hasattr(source, "__len__"):
        return pa.table(source)
    raise TypeError(f"an input is a path, a table or a stream of them, not {type(source).__name__}")


def as_batch(table: pa.Table) -> pa.RecordBatch:
    columns = [it.chunk(0) if it.num_chunks == 1 else it.combine_chunks() for it in table.columns]
    return pa.RecordBatch.from_arrays(columns, schema=table.schema)


class Stream:
    """An Arrow stream or an iterable of tables, with any error that it raises on another thread."""

    def __init__(self, source: Source) -> None:
        self.error: BaseException | None = None
        if hasattr(source, "__arrow_c_stream__"):
            self._parts = pa.RecordBatchReader.from_stream(source)
            self.schema = self._parts.schema
            return
        parts = iter(source)
        first = next(parts, None)
        if first is None or is_stream(first) or is_named(first):
            raise TypeError(f"a stream is of batches, tables or frames, not {type(first).__name__}")
        self._parts = itertools.chain([first], parts)
        self.schema = as_table(first).schema

    def reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.schema, self._batches())

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for part in self._parts:
                yield from as_table(part).select(self.schema.names).cast(self.schema).to_batches()
        except Exception as error:
            self.error = error
            raise


def _is(source: Source, module: str, name: str) -> bool:
    """A library that has not been imported has made no tables."""
    return isinstance(source, getattr(sys.modules.get(module), name, ()))


def is_astropy(source: Source) -> bool:
    return _is(source, "astropy.table", "Table") or _is(source, "astropy.coordinates", "SkyCoord")


def plain_columns(source: Source) -> Any:
    """An astropy table or a `SkyCoord`, as a table of nothing but arrays with units."""
    from astropy.coordinates import SkyCoord
    from astropy.table import Table, represent_mixins_as_columns
    from astropy.time import Time

    table = Table({"sky": source.ravel()}) if isinstance(source, SkyCoord) else source.copy(False)
    skies = [name for name in table.colnames if isinstance(table[name], SkyCoord)]
    if len(skies) == 1 and not {"ra", "dec"} & {name.lower() for name in table.colnames}:
        sky = table[skies[0]].icrs
        table["ra"], table["dec"] = sky.ra, sky.dec
        table.remove_columns(skies)
    for name in table.colnames:
        if isinstance(times := table[name], Time):
            table[name] = np.ma.array(times.unmasked.utc.datetime64, mask=times.mask)
    return Table(represent_mixins_as_columns(table), copy=False, meta={})


def _from_astropy(source: Source) -> pa.Table:
    fields, arrays = [], []
    for name, column in plain_columns(source).columns.items():
        arrays.append(_from_numpy(column))
        unit = {"unit": str(column.unit)} if column.unit else None
        fields.append(pa.field(name, arrays[-1].type, metadata=unit))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _from_numpy(column: Any) -> pa.Array:
    # FITS is big-endian, and its text is bytes.
    values = np.asarray(column)
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "replace")
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    array = pa.array(values.ravel(), mask=np.ma.getmaskarray(column).ravel())
    for width in reversed(values.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, width)
    return array
