"""From chosen rows to stdout or a file. ``destination.py`` is the way in."""
