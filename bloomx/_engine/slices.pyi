"""Only Cython uses this extension: slices.pxd is its interface."""
