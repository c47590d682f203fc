"""What the tests of the optimisers share, and the experiments behind docs/accuracy.md."""
