from collections.abc import Iterable
from typing import Self, final

@final
class Matcher:
    def __new__(cls, signatures: Iterable[bytes], seed: int, bits: int) -> Self: ...
    @property
    def signatures(self) -> tuple[bytes, ...]: ...
    def find(
        self, data: bytes | memoryview, offset: int, state: int | None, cut: int
    ) -> tuple[list[tuple[int, bytes]], int]: ...
