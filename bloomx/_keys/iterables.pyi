from collections.abc import Iterable

from bloomx._keys.columns import Reader

def object_reader(keys: Iterable[object], /) -> Reader: ...
