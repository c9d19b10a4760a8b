from collections.abc import Iterable

class Lockable: ...

class Hold:
    def __new__(
        cls,
        *,
        write: Lockable | None = None,
        read: Iterable[Lockable] = (),
        checked: bool = False,
        calls_out: bool = False,
    ) -> Hold: ...
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...
