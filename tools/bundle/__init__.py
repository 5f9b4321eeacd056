"""tools/gpu_bundle (pack.py), and the program that a bundle carries (steps.py)."""
