"""The core's flat columns, nested as the fields of the program's NDJSON."""

import contextlib
import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._sources import as_batch

# A table's records pass through the core as their row numbers, so they keep all their types.
ROW = "__conjunct_row"

# Makes the records of the columns that start with a label, such as `left` or `member2.right`.
Records = Callable[[pa.RecordBatch, str], pa.Array]

_TIME = pa.timestamp("us", "UTC")
_MEETING = dict.fromkeys(["distance", "x", "y", "z", "lon", "lat", "ra", "dec"], pa.float64())
_MEETING["time"] = _TIME
_ENCOUNTER = {"first": _TIME, "last": _TIME, "pairs": pa.int64(), "partial": pa.bool_()}


def input_of(label: str, inputs: int) -> int:
    return min(label.endswith("right"), inputs - 1)


def row_labels(flat: pa.RecordBatch) -> list[str]:
    return [name.removesuffix(f".{ROW}") for name in flat.schema.names if name.endswith(ROW)]


def rows_of(flat: pa.RecordBatch, label: str) -> pa.Array:
    return flat[f"{label}.{ROW}"].cast(pa.int64())


def records_from(
    tables: Sequence[pa.Array | None], schemas: Sequence[pa.Schema | None] = (None, None)
) -> Records:
    """Takes each input's records from its table, or else makes them of their own columns."""

    def records(flat: pa.RecordBatch, label: str) -> pa.Array:
        at = input_of(label, len(tables))
        if label in flat.schema.names:
            return flat[label]
        if (table := tables[at]) is not None:
            return table.take(rows_of(flat, label))
        names = [name for name in flat.schema.names if name.startswith(f"{label}.")]
        fields = {name.removeprefix(f"{label}."): flat[name] for name in names}
        fields = {name: _as_in(schemas[at], name, column) for name, column in fields.items()}
        is_absent = None
        if "lone_side" in flat.schema.names:
            is_absent = pc.not_equal(flat["lone_side"], label).fill_null(False)
        return pa.StructArray.from_arrays(list(fields.values()), list(fields), mask=is_absent)

    return records


def nest(
    flat: pa.RecordBatch, records: Records, is_after_join: bool, is_ids: bool = False
) -> pa.RecordBatch:
    """`is_ids` leaves out where pairs meet, as the core does by itself for `emit="ids"`."""
    names = flat.schema.names
    members = dict.fromkeys(found[0] for name in names if (found := re.match(r"member\d+", name)))
    if not members:
        fields = _typed(flat, "", {"event": pa.string()}) | _pair(flat, "", records, is_ids)
        if "key1" in names:
            fields["keys"] = _lists([flat["key1"], flat["key2"]])
        return pa.record_batch(fields | _typed(flat, "", _ENCOUNTER))

    def member(label: str) -> pa.Array:
        if not is_after_join:
            return records(flat, label)
        pair = _pair(flat, f"{label}.", records, is_ids)
        arrays = list(pair.values())
        return _lists(arrays) if len(pair) == 2 else pa.StructArray.from_arrays(arrays, list(pair))

    fit = _typed(
        flat, "", dict.fromkeys(["size", "size_min", "size_max", "residual"], pa.float64())
    )
    return pa.record_batch(
        {
            "members": _lists([member(label) for label in members]),
            "size": fit["size"],
            "size_range": _lists([fit["size_min"], fit["size_max"]]),
            "residual": fit["residual"],
            "mirrored": flat["mirrored"].cast(pa.bool_()),
        }
    )


def _pair(flat: pa.RecordBatch, prefix: str, records: Records, is_ids: bool) -> dict[str, pa.Array]:
    sides = {side: records(flat, prefix + side) for side in ("left", "right")}
    return sides if is_ids else sides | _typed(flat, prefix, _MEETING)


def _typed(flat: pa.RecordBatch, prefix: str, types: dict[str, pa.DataType]) -> dict[str, pa.Array]:
    """Those of these columns that there are. One with no values comes as text."""
    there = [name for name in types if prefix + name in flat.schema.names]
    return {name: flat[prefix + name].cast(types[name]) for name in there}


def _as_in(schema: pa.Schema | None, name: str, column: pa.Array) -> pa.Array:
    """A column in its input's type, unless that is nested and it has become JSON."""
    if schema is not None and name in schema.names:
        kind = schema.field(name).type
        if not pa.types.is_nested(kind):
            with contextlib.suppress(pa.ArrowException):
                return column.cast(kind)
    return column


def _lists(columns: list[pa.Array]) -> pa.Array:
    """For each row, the list of its values."""
    rows, width = len(columns[0]), len(columns)
    order = np.arange(rows * width).reshape(width, rows).T.ravel()
    offsets = np.arange(rows + 1, dtype=np.int32) * width
    return pa.ListArray.from_arrays(offsets, pa.concat_arrays(columns).take(order))


def as_records(table: pa.Table) -> pa.Array:
    """One struct for each row. Arrow cannot take rows from views, so those become plain."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    fields = [field.with_type(plain.get(field.type, field.type)) for field in table.schema]
    return as_batch(table.cast(pa.schema(fields))).to_struct_array()
