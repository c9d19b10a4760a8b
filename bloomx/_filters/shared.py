"""Filters that many processes use at once."""

import math
import os
from typing import Any, TypeVar, overload

from bloomx._arguments import check_number
from bloomx._errors import IncompatibleFiltersError
from bloomx._files.format import Spec
from bloomx._files.locate import locate
from bloomx._files.sharing import create_once, join, require_linux
from bloomx._files.stored import Stored
from bloomx._filters.base import Filter
from bloomx._filters.expiring.base import ExpiringFilter, require_clock
from bloomx._filters.mutable import MutableFilter
from bloomx._types import FilePath

_Shared = TypeVar("_Shared", bound=MutableFilter)


@overload
def open_shared(path: FilePath, template: _Shared, *, timeout: float | None = ...) -> _Shared: ...
@overload
def open_shared(path: FilePath, template: None = None, *, timeout: float | None = ...) -> Any: ...
def open_shared(
    path: FilePath, template: MutableFilter | None = None, *, timeout: float | None = 30
) -> Any:
    """A filter in a file that any number of processes on one Linux machine read and write.

    No insert is lost, and exactly one caller in all processes hears that a key is new. The filter
    works in a forked child, and its pickle opens the same file.

    Parameters
    ----------
    path : str or path
        A file on a local file system.
    template : filter, optional
        A classic, blocked, split-block, partitioned, counting or expiring Bloom filter. A missing
        file is made as a copy of it. A file of another kind, seed, spelling or geometry
        is an :class:`IncompatibleFiltersError`. The result takes the template's class and clock, so
        a file that was made with another clock than the default needs a template.
    timeout : float or None
        The most seconds that this call, and each later write, waits for another writer before it
        raises :class:`FileLockedError`. None waits for ever.

    Examples
    --------
    >>> with bloomx.open_shared("ids.bloomx", bloomx.BloomFilter(1000)) as seen:
    ...     with bloomx.open_shared("ids.bloomx") as elsewhere:
    ...         seen.add("a"), elsewhere.add("a")
    (True, False)
    """
    require_linux()
    timeout = math.inf if timeout is None else timeout
    check_number("timeout", timeout)
    if not timeout >= 0:
        raise ValueError(f"timeout must be 0 or more seconds, or None, not {timeout!r}")
    if (place := locate(path)).path is None:
        raise ValueError(f"only a file on this machine can be shared, not {place}")
    path = os.path.realpath(place.path)  # the same from any working folder
    if template is None:
        return join(path, lambda spec: _class_without_template(spec, path), timeout)
    if not isinstance(template, Filter):
        given = "a class" if isinstance(template, type) else type(template).__name__
        raise TypeError(f"template must be a filter, such as BloomFilter(capacity), not {given}")
    kind = _shareable(type(template))

    def class_for(spec: Spec) -> type[Stored]:
        _require_agreement(template, spec, path)
        return kind

    create_once(path, template._write_to, timeout)
    shared = join(path, class_for, timeout)
    vars(shared).update(template._extra_attributes())
    return shared


def _shareable(kind: type[Stored]) -> type[Stored]:
    if not kind._IS_SHAREABLE:
        raise ValueError(
            "open_shared is for classic, blocked, split-block, partitioned, counting and expiring "
            f"Bloom filters, not for a {kind.__name__}"
        )
    return kind


def _class_without_template(spec: Spec, path: str) -> type[Stored]:
    if issubclass(kind := _shareable(spec.kind.cls), ExpiringFilter):
        require_clock(spec, False, path)
    return kind


def _require_agreement(template: Filter, spec: Spec, path: str) -> None:
    try:
        if spec.kind != template._KIND:
            raise IncompatibleFiltersError(
                f"the filters differ in kind: {template._KIND.name} and {spec.kind.name}"
            )
        stand_in = type(template).__new__(type(template))
        stand_in._spec = spec
        sized_alike = (spec.capacity, spec.error_rate) == (template.capacity, template.error_rate)
        if isinstance(template, ExpiringFilter) and spec.capacity and sized_alike:
            # The same arguments gave an earlier release fewer cells, which its files keep.
            stand_in._spec = spec._replace(fields=template._spec.fields[:2] + spec.fields[2:])
        template._require_compatible(stand_in)
    except IncompatibleFiltersError as error:
        made = f"capacity={spec.capacity} and error_rate={spec.error_rate}"
        raise IncompatibleFiltersError(
            f"the template does not agree with {path}, which was made with {made}: {error}"
        ) from None
    if isinstance(template, ExpiringFilter):
        require_clock(spec, template._clock_is_own(), path)
