"""One module a suite. Each has `cases(rng, everything)`."""
