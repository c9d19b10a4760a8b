"""Lines of JSON as many programs write them, and some that none should."""

FIELDS = ["a", "b", "A", "a.b", "a.b.c", "a.c", "a[0]", "a[-1].b", "a[2]", "a[]", "a[].b", "é"]
FIELDS += ["a[].b[].c", "a.b[1]", "a[0][0]", "b.a", "a[", 'q"', "", "a..b", "\udcff"]

_NAMES = [b'"a"', b'"b"', b'"c"'] * 6 + [b'"A"', b'" b"', b'"a.b"', b'"a[0]"', b'"\\u0061"', b'""']
_NAMES += ['"é"'.encode(), b'"\\u00e9"', b'"a["', b'"q\\""', b'"\xff"']
_STANDARD = b"""null true false 0 -0 7 -12 1.50 1e5 1E+05 -0.0e-0 1e999 0.1 18446744073709551616
-9223372036854775809 123456789012345678901234567890 "" "x" "null" "NaN" "1" "a\\nb" "\\\\" "\\""
"\\/\\b\\f\\r\\t" "\\u0000" "\\u00e9" "\xc3\xa9" "\\ud83d\\ude00" "\xf0\x9f\x98\x80" "}{" "\x7f"
"more-than-thirty-two-bytes-of-plain-text" [] {}""".split()
_ODD = b"""NaN Infinity -Infinity "\\ud800" "\\udc80" "\\ud800\\u0041" "\xff" "\xff\\n" "\xc3"
"\xed\xa0\x80" "\xc0\x80\\t" "\x01" 01 1. .5 - 1e +1 -01 1.e1 nul True "\\x" "\\u12" 'x'""".split()
_DAMAGE = [
    b"",
    b" ",
    b"\t",
    b"\r",
    b"\x0c",
    b"\n",
    b"\xef\xbb\xbf",
    b"{}",
    *map(str.encode, '{}[],:"\\0e-'),
]


def _value(rng, depth):
    kind = rng.random() * (0.45 if depth > 3 else 1)
    if kind < 0.45:
        return rng.choice(_ODD if rng.random() < 0.03 else _STANDARD)
    if kind < 0.7:
        return b"[%s]" % b", ".join(_value(rng, depth + 1) for _ in range(rng.randrange(4)))
    return _object(rng, depth + 1)


def _object(rng, depth):
    colon, comma = rng.choice([(b":", b","), (b": ", b", "), (b" :\t", b" , ")])
    names = rng.choices(_NAMES, k=rng.randrange(5))
    return b"{%s}" % comma.join(name + colon + _value(rng, depth) for name in names)


def untidy_lines(rng, count):
    lines = [_object(rng, 0) for _ in range(count)]
    for row in rng.sample(range(count), count // 8):
        line, at = lines[row], rng.choice([0, len(lines[row]), rng.randrange(len(lines[row]))])
        lines[row] = line[:at] + rng.choice(_DAMAGE) + line[at + rng.randrange(2) :]
    return lines
