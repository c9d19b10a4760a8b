from collections.abc import Callable
from typing import Any, Self, final

@final
class Folder:
    def __new__(cls, fold: Callable[[Any], str]) -> Self: ...
    def folded(self, word: Any, /) -> str: ...
