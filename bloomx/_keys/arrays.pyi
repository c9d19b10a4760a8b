from typing import Any

from numpy.typing import NDArray

from bloomx._keys.columns import Column

def array_column(array: NDArray[Any], /) -> Column: ...
def refuse_binary(array: NDArray[Any], /) -> None: ...
