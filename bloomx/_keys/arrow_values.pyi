from typing import Self, final

from bloomx._keys.arrow_data import Array
from bloomx._keys.columns import Column

def number_column(dtype: str, array: Array, /) -> Column: ...

class FixedWidthColumn(Column):
    def __new__(cls, array: Array, width: int) -> Self: ...

@final
class BytesColumn(FixedWidthColumn):
    def __new__(cls, array: Array, width: int, are_uuids: bool = False, /) -> Self: ...

@final
class IntervalColumn(FixedWidthColumn): ...

@final
class DecimalColumn(FixedWidthColumn):
    def __new__(cls, array: Array, width: int, scale: int, is_signed: bool, /) -> Self: ...

@final
class TimeColumn(FixedWidthColumn):
    def __new__(cls, array: Array, width: int, tick_ns: int, is_duration: bool, /) -> Self: ...

@final
class StringColumn(FixedWidthColumn):
    def __new__(cls, array: Array, width: int, is_text: bool, /) -> Self: ...

@final
class UuidTextColumn(Column):
    def __new__(cls, texts: StringColumn, /) -> Self: ...

@final
class UuidNumberColumn(FixedWidthColumn): ...

@final
class BoolColumn(Column):
    def __new__(cls, array: Array, /) -> Self: ...
