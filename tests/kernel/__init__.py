"""Kernels that patch themselves, and simpleperf's branch lists."""
