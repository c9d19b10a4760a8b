"""What the tests' Delta and Iceberg tables share. ``scan`` is the library's own answer."""

import struct
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
from pyroaring import BitMap

VECTOR_MAGIC = bytes.fromhex("d1d33964")


def plain(kind):
    """An Arrow type without the choices of layout that readers are free to make."""
    if pa.types.is_struct(kind):
        return pa.struct({field.name: plain(field.type) for field in kind})
    if pa.types.is_map(kind):
        return pa.map_(plain(kind.key_type), plain(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(plain(kind.value_type))
    if kind in (pa.large_string(), pa.string_view()):
        return pa.string()
    return pa.binary() if kind in (pa.large_binary(), pa.binary_view()) else kind


def rows_of(table):
    """The rows as tuples, in an order that depends only on their values."""
    return sorted((tuple(row.values()) for row in table.to_pylist()), key=repr)


def contents(table):
    """What two answers must share: names, types and rows."""
    return [(field.name, plain(field.type)) for field in table.schema], rows_of(table)


def as_vector(positions):
    return VECTOR_MAGIC + struct.pack("<qi", 1, 0) + BitMap(positions).serialize()


def framed_vector(vector):
    return struct.pack(">i", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))


def positions_of(path, column, values):
    stored = pq.ParquetFile(path).read([column])[column].to_pylist()
    return {position for position, value in enumerate(stored) if value in values}


def with_id(field, number):
    return field.with_metadata({"PARQUET:field_id": str(number)})


def name_parts(name):
    return (name,) if isinstance(name, str) else name


class Lake:
    """``table`` is the library's object, and ``place`` the path that stands for the table."""

    def matching(self, key, values):
        """The library's rows with these values of a column, or of a list of columns."""
        rows = self.scan()
        if isinstance(key, str):
            keys = rows[key].to_pylist()
        else:
            keys = zip(*(rows[name].to_pylist() for name in key), strict=True)
        return rows.filter(pa.array([each in values for each in keys], pa.bool_()))

    def listing(self):
        """Every file and folder, with the size of each file."""
        return {path: path.is_file() and path.stat().st_size for path in self.folder.rglob("*")}
