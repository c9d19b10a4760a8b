from collections.abc import Callable
from typing import Any, final

FAITHFUL: int

@final
class VectorLookup:
    def ask(self, contains_many: Callable[..., object] | None, /) -> None: ...
    def number_of(self, type_name: str) -> int: ...
    def find(self, *vectors: Any) -> Any: ...
