from typing import Any, Self, final

from numpy.typing import NDArray
from typing_extensions import disjoint_base

from bloomx._keys.columns import Column
from bloomx._types import Section

@disjoint_base
class IndirectColumn(Column): ...

@final
class WindowColumn(IndirectColumn):
    def __new__(cls, values: Column, start: int, length: int, /) -> Self: ...

@final
class ValidityColumn(IndirectColumn):
    def __new__(cls, values: Column, bitmap: Section, offset: int, /) -> Self: ...

@final
class DictionaryColumn(IndirectColumn):
    def __new__(cls, values: Column, codes: NDArray[Any], /) -> Self: ...

@final
class RunColumn(IndirectColumn):
    def __new__(cls, values: Column, ends: NDArray[Any], start: int, length: int, /) -> Self: ...
