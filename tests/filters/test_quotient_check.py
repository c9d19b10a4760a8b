"""The check of a loaded table passes exactly the bytes that some multiset gives."""

from collections import Counter

import numpy as np
import pytest

from bloomx import QuotientFilter

from support.fingerprint_models import QuotientModel, stored


def is_a_layout(f):
    """Reads values off the flags in the one way possible, and has the model lay them out again."""
    size, width = f.num_slots, f.remainder_bits
    occupied, continued, shifted, remainders, tally = (
        int.from_bytes(section, "little") for section in f._sections
    )
    start = next((slot for slot in range(size) if not shifted >> slot & 1), 0)
    slots = [*range(start, size), *range(start)]
    homes, home = (slot for slot in slots if occupied >> slot & 1), 0
    model = QuotientModel((size, width), 0)
    for slot in slots:
        if (occupied | shifted) >> slot & 1:
            home = home if continued >> slot & 1 else next(homes, 0)
            model.values[home << width | remainders >> slot * width & (1 << width) - 1] += 1
    return tally < size and model.values.total() < size and model.payload() == stored(f)[1]


def is_sound(f):
    return f._build_kernel(f._spec, f._sections).is_sound()


@pytest.mark.parametrize("width", [1, 2, 6, 7, 8, 11, 19, 28, 29, 56])
def test_tables_with_a_few_bits_changed(tier, width):
    rng, verdicts = np.random.default_rng(width), Counter()
    for _ in range(25):
        size = int(rng.choice([64, 65, 112, 113, 169, 255]))
        count = int(rng.choice([size // 2, size * 9 // 10, size - 1]))
        f = QuotientFilter.from_size(size, width)
        f.update(rng.integers(0, rng.choice([3, size, 2**40]), count) + rng.integers(2**40))
        assert is_sound(f)
        for _ in range(12):
            changed, near = f.copy(), rng.choice([0, 56, rng.integers(size)])
            for section in rng.integers(0, 4, rng.integers(1, 4)):
                bit = (near + rng.integers(-2, 3)) % size
                bit = bit * width + rng.integers(width) if section == 3 else bit
                changed._sections[section][bit // 8] ^= 1 << bit % 8
            used = np.bitwise_count(changed._sections[0] | changed._sections[2]).sum()
            changed._sections[4].view("<u8")[0] = used  # or the tally alone would tell
            verdicts[verdict := is_a_layout(changed)] += 1
            assert is_sound(changed) == verdict
    assert min(verdicts[True], verdicts[False]) > 10


def test_a_debt_of_hundreds_of_runs(tier):
    f = QuotientFilter.from_size(2000, 8)
    f.update([0] * 1000 + [*range(1, 900)])
    assert is_sound(f)
    for byte in range(0, 250, 7):
        changed = f.copy()
        changed._sections[1][byte] ^= 1
        assert is_sound(changed) == is_a_layout(changed)
