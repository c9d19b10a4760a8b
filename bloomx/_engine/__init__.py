"""Runs keys through kernels: the driver, the kernel contract, hashing, the lock and the tiers."""
