"""Numba kernels for float32 on the CPU. Their results do not depend on the number of threads."""
