"""The hashing schemes that a filter can be asked for, and what each demands of it."""

from collections.abc import Sequence

from bloomx._files.format import Scheme, Spec

DEFAULT_SCHEME = Scheme.murmur2_64a.name
# Guava's funnels. A file stores the index, and _engine/src/schemes.h has the same order.
KEY_TYPES = (None, "long", "int", "string", "bytes")
JVM_SCHEMES = (Scheme.guava, Scheme.spark_v1, Scheme.spark_v2)

_BY_NAME = dict(Scheme.__members__)
_MAX_BITS = {
    Scheme.murmur2_32: 2**32,
    Scheme.murmur3_32: 2**32,
    **dict.fromkeys(JVM_SCHEMES, 64 * (2**31 - 1)),
}
_MAX_SEED = {Scheme.guava: 0, Scheme.spark_v1: 0, Scheme.spark_v2: 2**32 - 1}


def scheme_named(name: object, allowed: Sequence[Scheme]) -> Scheme:
    if not isinstance(name, str):
        raise TypeError(f"scheme must be a str, not {type(name).__name__}")
    if (scheme := _BY_NAME.get(name)) is not None and scheme in allowed:
        return scheme
    raise ValueError(f"scheme must be one of {', '.join(s.name for s in allowed)}, not {name!r}")


def key_type_code(key_type: str | None) -> int:
    if key_type not in KEY_TYPES:
        raise ValueError(f"key_type must be 'long', 'int', 'string' or 'bytes', not {key_type!r}")
    return KEY_TYPES.index(key_type)


def check_scheme(spec: Spec, num_bits: int, num_hashes: int) -> None:
    """Refuse what the scheme cannot address, or its home format cannot hold."""
    if spec.scheme is _BY_NAME[DEFAULT_SCHEME]:
        return
    name = f"the scheme {spec.scheme.name}"
    if num_bits > _MAX_BITS.get(spec.scheme, num_bits):
        raise ValueError(
            f"{name} reaches at most {_MAX_BITS[spec.scheme]:,} bits, not {num_bits:,}; "
            "the default scheme reaches more"
        )
    if spec.seed > _MAX_SEED.get(spec.scheme, spec.seed):
        raise ValueError(f"{name} takes no seed above {_MAX_SEED[spec.scheme]}")
    if spec.scheme in JVM_SCHEMES and num_bits % 64:
        raise ValueError(f"{name} needs num_bits to be a multiple of 64, not {num_bits}")
    if spec.scheme == Scheme.guava and num_hashes > 255:
        raise ValueError(f"{name} takes at most 255 hashes, not {num_hashes}")
