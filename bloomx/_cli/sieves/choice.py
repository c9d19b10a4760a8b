"""Which way a run of ``dedup`` takes: the one that its flags say, or else its state's."""

from collections.abc import Sequence

from bloomx._cli.inputs.layout import Layout
from bloomx._cli.messages import CommandError
from bloomx._cli.sieves import Sieve, Wishes
from bloomx._cli.sieves.keys import KeySieve
from bloomx._files.stored import Stored, key_type_of
from bloomx._filters.holder import FilterHolder


def is_prose(seen: Stored | None, wishes: Wishes) -> bool:
    return _is_near(seen, wishes) or _is_paragraphs(seen, wishes)


def sieve_for(seen: Stored | None, wishes: Wishes, layout: Layout, paths: Sequence[str]) -> Sieve:
    if (wishes.ttl is not None) + (wishes.near is not None) + wishes.paragraphs > 1:
        raise CommandError("give only one of --ttl, --near and --paragraphs")
    if wishes.min_overlap is not None and not _is_paragraphs(seen, wishes):
        raise CommandError("--min-overlap needs --paragraphs")
    if not is_prose(seen, wishes):
        if wishes.shingle:
            raise CommandError("--shingle needs --near or --paragraphs")
        return KeySieve(seen, wishes, layout)
    if wishes.no_refresh or wishes.dedup_missing:
        raise CommandError("--no-refresh and --dedup-missing are for keys, not for texts")
    # These two load the similarity package, which plain keys should not wait for.
    if _is_near(seen, wishes):
        from bloomx._cli.sieves.near import NearSieve

        return NearSieve(seen, wishes, layout, paths)
    from bloomx._cli.sieves.paragraphs import ParagraphSieve

    return ParagraphSieve(seen, wishes, layout, paths)


def _names_no_way(wishes: Wishes) -> bool:
    return wishes.ttl is None and wishes.near is None and not wishes.paragraphs


def _is_near(seen: Stored | None, wishes: Wishes) -> bool:
    return isinstance(seen, FilterHolder) if _names_no_way(wishes) else wishes.near is not None


def _is_paragraphs(seen: Stored | None, wishes: Wishes) -> bool:
    if seen is None or not _names_no_way(wishes):
        return wishes.paragraphs
    return bool(key_type_of(seen).shingles)
