"""Finished tools for the classic jobs of Bloom filters."""
