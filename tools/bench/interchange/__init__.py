"""The checks of tools/interchange."""
