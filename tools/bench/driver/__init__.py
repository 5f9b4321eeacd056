"""The driver behind `tools/compare`: it draws the cases, and workers run them."""
