"""Builds workers, and installs peers in the cache that tools/environment uses."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
_BAZEL = str(ROOT / "tools/bazel")
_QUIET = "--ui_event_filters=-info"
PREFIX = Path(sys.prefix)  # The driver runs in the `compare` environment.

# Set in a bundle from tools/gpu_bundle, which has no Bazel and holds the workers ready-made.
BUNDLE_LIBRARY_PATH = os.environ.get("LODEN_BUNDLE_LIBRARY_PATH")


def build(targets: Iterable[str]) -> None:
    if BUNDLE_LIBRARY_PATH:
        return
    command = [_BAZEL, "build", _QUIET, "--show_result=0", *sorted(targets)]
    subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)


def binary(target: str) -> Path:
    folder = ROOT if BUNDLE_LIBRARY_PATH else _bazel_bin()
    return folder / target.removeprefix("//").replace(":", "/")


@cache
def _bazel_bin() -> Path:
    command = [_BAZEL, "info", _QUIET, "bazel-bin"]
    return Path(subprocess.check_output(command, cwd=ROOT, text=True).strip())


def python_packages(name: str) -> Path:
    """The folder that holds the PyPI packages of tools/environments/NAME.pip.txt."""
    requirements = ROOT / "tools/environments" / f"{name}.pip.txt"
    digest = hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]
    folder = PREFIX / "peers" / f"{name}-{digest}"
    folder.parent.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            print(f"Installing {name} in {folder} (once)", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--root-user-action=ignore"]
            command = [*pip, "--target", str(folder), "--requirement", str(requirements)]
            subprocess.run(command, stdout=sys.stderr, check=True)
            (folder / ".complete").touch()
    return folder
