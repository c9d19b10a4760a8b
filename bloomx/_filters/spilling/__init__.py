"""Any number of hashes in fixed memory, by way of temporary files."""
