"""The program behind `tools/agree`."""
