"""From a path to batches of keys and rows. ``reader.py`` is the way in."""
