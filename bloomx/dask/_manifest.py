"""The manifest of a sharded filter's folder: a line of JSON, then a line with its CRC-32."""

import json
import re
import zlib
from typing import Any, NamedTuple

from bloomx._arguments import check_capacity, check_error_rate, check_int
from bloomx._errors import FormatError
from bloomx._files import key_record
from bloomx._keys.key_type import KeyType

MAX_SHARDS = 2**16
MAX_BYTES = 1 << 20  # room for MAX_SHARDS checksums
GENERATION = "[0-9a-f]{16}"
_IN_VERSION_1 = "version", "generation", "capacity", "error_rate", "families", "checksums"
_NAMES = {1: _IN_VERSION_1, 2: (*_IN_VERSION_1, "key_type")}


class Manifest(NamedTuple):
    generation: str  # in the names of the shard files, and new at each save
    capacity: int
    error_rate: float
    key_type: KeyType
    checksums: tuple[int, ...]  # of each shard's header, which covers that of its payload
    version: int = 2  # it also says how keys are routed, so a copy keeps it

    def to_bytes(self) -> bytes:
        families, record = key_record.pack(self.key_type)
        fields = self._asdict() | {"families": families, "key_type": record.hex()}
        line = json.dumps({name: fields[name] for name in _NAMES[self.version]}).encode()
        return line + _ending(line)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Manifest":
        line = data.partition(b"\n")[0]
        if len(data) > MAX_BYTES or data != line + _ending(line):
            raise FormatError("the manifest is damaged: its checksum does not match")
        try:
            return cls._from_fields(json.loads(line))
        except (ValueError, TypeError, RecursionError) as error:
            raise FormatError(f"the manifest is invalid, or from a newer bloomx: {error}") from None

    @classmethod
    def _from_fields(cls, fields: Any) -> "Manifest":
        if not isinstance(fields, dict):
            raise ValueError("it is not a JSON object")
        version = fields.get("version")
        if type(version) is not int or version not in _NAMES:
            raise ValueError(f"unknown version {version!r}")
        if fields.keys() != set(_NAMES[version]):
            raise ValueError(f"its fields must be {', '.join(_NAMES[version])}")
        families = check_int("families", fields["families"], 0, 2**64 - 1)
        if not re.fullmatch(GENERATION, fields["generation"]):
            raise ValueError("generation must be 16 hexadecimal digits")
        check_int("the number of shards", len(fields["checksums"]), 1, MAX_SHARDS)
        return cls(
            fields["generation"],
            check_capacity(fields["capacity"]),
            check_error_rate(fields["error_rate"]),
            key_record.unpack(families, bytes.fromhex(fields.get("key_type", ""))),
            tuple(check_int("a checksum", value, 0, 2**32 - 1) for value in fields["checksums"]),
            version,
        )


def _ending(line: bytes) -> bytes:
    return b"\n%08x\n" % zlib.crc32(line)
