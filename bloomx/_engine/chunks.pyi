"""Only Cython uses this extension: chunks.pxd is its interface."""
