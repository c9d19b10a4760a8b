from collections.abc import Callable
from typing import Any, Self, final

from numpy.typing import NDArray

from bloomx._keys.arrow_data import Array
from bloomx._keys.columns import Column, IndirectColumn
from bloomx._types import Section

def with_nulls(decode: Callable[[Array], Column], array: Array, /) -> Column: ...

@final
class ValidityColumn(IndirectColumn):
    def __new__(cls, values: Column, bitmap: Section, offset: int, /) -> Self: ...

@final
class DictionaryColumn(IndirectColumn):
    def __new__(cls, values: Column, codes: NDArray[Any], /) -> Self: ...

@final
class RunColumn(IndirectColumn):
    def __new__(cls, values: Column, ends: NDArray[Any], start: int, length: int, /) -> Self: ...
