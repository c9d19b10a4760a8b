"""Block and allow lists of e-mail addresses and domains."""

import re
from typing import Any

import numpy as np

from bloomx._keys.pieces import Piece
from bloomx._types import Mask
from bloomx._unicode import normalize
from bloomx.apps._lists import EntryList
from bloomx.apps._plain_emails import PlainEmails, domain_key

_ADDRESS = re.compile(r'("[^\r\n]*"|[^\s<>@,;"]*)@([^\s<>@,;"]+)')
_MAX_LENGTH = 320
_MAILBOXES, _DOMAINS = 0, 1


class EmailList(EntryList):
    """A block or allow list of e-mail addresses, and of whole domains written ``@example.org``.

    The arguments and methods are those of :class:`AddressList`. Case, Unicode composition and
    the two spellings of an international domain do not matter. Subdomains are not covered.

    >>> allowed = bloomx.apps.EmailList(["Sales@example.com", "@example.org"])
    >>> allowed.contains_many(["sales@EXAMPLE.com", "a@example.org", "a@example.com"]).tolist()
    [True, True, False]
    """

    _MAX_GROUPS = 2

    def _key(self, entry: Any) -> str:
        key = self._canonical(entry)
        domain = domain_key(key)
        if key.startswith("*@") or domain.startswith("@.") or "*" in domain:
            raise ValueError(
                f"{entry!r} would cover nothing, as there are no wildcards: "
                "list each whole domain as @example.org"
            )
        return key

    def _canonical(self, entry: Any) -> str:
        if not isinstance(entry, str):
            raise TypeError(f"expected an e-mail address as str, not {type(entry).__name__}")
        # Not casefold, which would let the owner of "strasse" pass for "straße".
        text = normalize("NFC", entry.strip().lower()).removesuffix(".")
        match = _ADDRESS.fullmatch(text) if len(text) <= _MAX_LENGTH else None
        if not match:
            raise ValueError(
                f"{entry[:_MAX_LENGTH]!r} is not a bare address such as name@example.org "
                "(a whole domain is listed as @example.org)"
            )
        mailbox, domain = match.groups()
        if domain.isascii():
            return text
        return f"{mailbox}@{'.'.join(map(_ascii_label, domain.split('.')))}"

    def _entry(self, key: str) -> str:
        return key

    def _group(self, key: str) -> int:
        return _DOMAINS if key.startswith("@") else _MAILBOXES

    def _covering_keys(self, address: Any) -> list[Any]:
        key = self._canonical(address)
        return [key, domain_key(key)]

    def _match(self, piece: Piece, threads: int | None) -> Mask:
        keys = piece.convert(PlainEmails(self._canonical, _MAX_LENGTH).key, [])
        covered = np.zeros(len(keys), bool)
        for group in self._groups:
            tried = keys if group == _MAILBOXES else list(map(domain_key, keys))
            self._mark_listed(np.array(tried, object), covered, threads)
        covered &= np.fromiter(map(bool, keys), bool, len(keys))
        return covered


def _ascii_label(label: str) -> str:
    # Python's "idna" codec follows the old standard, which also turns ß into ss.
    return label if label.isascii() else "xn--" + label.encode("punycode").decode()
