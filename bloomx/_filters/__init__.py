"""The kinds of filter: for each a thin class, and a compiled kernel where it needs its own."""
