"""Where the checkout, its linters and its cache are."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LINTERS = Path(os.environ["LODEN_LINT_PREFIX"]) / "bin"
CACHE = LINTERS.parents[2]


def output_of(*command: str | Path) -> str:
    """Runs a command in the checkout. Its messages are shown only if it fails."""
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{result.stderr}{command[0]} failed")
    return result.stdout


def project_files() -> list[Path]:
    """Every file that git tracks or would track, relative to the root."""
    names = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return sorted({Path(name) for name in names.split("\0") if (ROOT / name).is_file()})
