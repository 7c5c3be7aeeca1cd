"""The headline benchmarks, on the user's own machine."""
