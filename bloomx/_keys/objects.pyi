"""Only Cython uses this extension: objects.pxd is its interface."""
