"""What the classes have in common that remember a stream of texts."""

from typing import cast

from bloomx._errors import IncompatibleFiltersError
from bloomx._files.format import Spec
from bloomx._files.stored import Stored
from bloomx._filters.chains.scalable import ScalableBloomFilter
from bloomx._filters.holder import FilterHolder
from bloomx._keys.key_type import of_shingles
from bloomx.similarity._shingling import Shingle, Shingling


class TextState(Stored):
    _settings: Spec  # without the fields that change; the last three are the shingling

    @property
    def capacity(self) -> int:
        """How many it was made to expect."""
        return cast(int, self._settings.capacity)

    @property
    def error_rate(self) -> float:
        """The ceiling on the chance that something unrelated is taken for a repeat."""
        return cast(float, self._settings.error_rate)

    @property
    def shingle(self) -> Shingle:
        """The unit and the size of a shingle."""
        return self._shingling.shingle

    @property
    def lowercase(self) -> bool:
        """Whether case is ignored."""
        return self._shingling.lowercase

    @property
    def _shingling(self) -> Shingling:
        return Shingling.from_fields(self._settings.fields[-3:])

    def _require_same(self, other: object, *names: str) -> None:
        """For a merge: of this kind, with the same hashes and these further attributes."""
        if not isinstance(other, TextState) or other._KIND != self._KIND:
            raise TypeError(f"expected a {self._KIND.name}, not {type(other).__name__}")
        ours, theirs = (
            {
                "seed": one.seed,
                "shingles": str(of_shingles(one._shingling.shingles)),
                "spelling": "+".join(one._settings.spelling.rules) or "none",
                **{name: getattr(one, name) for name in ("error_rate", *names)},
            }
            for one in (self, other)
        )
        for name, value in ours.items():
            if theirs[name] != value:
                raise IncompatibleFiltersError(
                    f"the states differ in {name}: {value} and {theirs[name]}"
                )


class TextFilter(FilterHolder[ScalableBloomFilter], TextState):
    """One that keeps all its contents in a filter."""
