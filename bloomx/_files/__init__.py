"""The one file format behind save, load, bytes and pickle."""
