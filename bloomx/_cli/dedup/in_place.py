"""A state remembers the files that it has cleaned in place, as a second pass would empty them."""

from bloomx._files.place import Place
from bloomx._tables import Output


def require_uncleaned(output: Output, marks: list[str]) -> None:
    known = set(marks)
    for part in output.replaced:
        if _mark(part.place, part.entry.version) in known:
            raise ValueError(
                f"{part.place} was already cleaned in place with this state, so another run would "
                "remove all that it kept: leave it out of the inputs"
            )


def marks_of(output: Output) -> list[str]:
    """Call it when the output is complete."""
    versions = ((part.place, part.place.entry().version) for part in output.replaced)
    return [_mark(place, version) for place, version in versions if version]


def _mark(place: Place, version: str | None) -> str:
    import hashlib  # slow to import

    return hashlib.sha256(ascii((place.resolved.name, version)).encode()).hexdigest()[:12]
