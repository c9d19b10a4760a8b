"""What the tests of columns and tables share."""

from bloomx._keys.batches import open_batch

from support import reference


def encoded(keys):
    """The bytes and the tag of each key of a batch."""
    return [key for column in open_batch(keys) for key in column.encoded()]


def assert_keys(keys, values):
    """The batch holds exactly these Python values, in order."""
    values, found = list(values), encoded(keys)
    assert [key for key, _ in found] == [reference.encode(value) for value in values]
    assert found == encoded(values)  # the tags too, which other programs' schemes go by


class StreamOnly:
    """Hides everything of an object but its C stream, as an unknown library would."""

    def __init__(self, data):
        self.data = data

    def __arrow_c_stream__(self, requested_schema=None):
        return self.data.__arrow_c_stream__()
