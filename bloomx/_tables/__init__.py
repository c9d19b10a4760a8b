"""Rows in and out: lines, CSV, JSON Lines and Parquet. ``inputs`` and ``outputs`` are the ways in.

Bad data is a ValueError that names its file, and doubtful data gives a BloomxWarning.
"""
