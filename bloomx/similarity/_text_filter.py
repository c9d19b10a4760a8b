"""What the classes have in common that keep the shingles of a stream of texts in a filter."""

from typing import cast

from bloomx._filters.chains.scalable import ScalableBloomFilter
from bloomx._filters.holder import FilterHolder
from bloomx.similarity._shingling import Shingle, Shingling


class TextFilter(FilterHolder[ScalableBloomFilter]):
    """The last three of its settings are the shingling."""

    @property
    def capacity(self) -> int:
        """What it had room for at first."""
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
