"""PyTorch's formulations of the `cuda` suite. The first of each is the reference."""
