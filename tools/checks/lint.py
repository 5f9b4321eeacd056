"""Checks the format and style of C++, Bazel, Python and shell files. Warnings are errors."""

import argparse
import signal
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import clang_tidy
from checkout import CACHE, LINTERS, ROOT, project_files

LANGUAGES = {
    **dict.fromkeys([".cc", ".h", ".cu", ".cuh"], "c++"),
    **dict.fromkeys([".bzl", ".bazel", "BUILD", "WORKSPACE"], "bazel"),
    ".py": "python",
    ".sh": "shell",
}

FORMATTERS = {
    "c++": [["clang-format", "-i"]],
    "bazel": [["buildifier"]],
    "python": [
        ["ruff", "check", "--quiet", "--no-cache", "--select=I", "--fix-only"],
        ["ruff", "format", "--quiet", "--no-cache"],
    ],
}

CHECKERS = {
    "c++": [["clang-format", "--dry-run", "--Werror"]],
    # The two warnings that are off ask for files that only Bazel 8's rules_cc has.
    "bazel": [
        ["buildifier", "-mode=check", "-lint=warn", "-warnings=-native-cc-common,-native-cc-info"]
    ],
    "python": [
        ["ruff", "format", "--quiet", "--no-cache", "--check"],
        ["ruff", "check", "--quiet", "--no-cache"],
        ["mypy", "--no-error-summary", f"--cache-dir={CACHE / 'mypy'}"],
    ],
    "shell": [["shellcheck"]],
}


def language_of(file: Path) -> str | None:
    if language := LANGUAGES.get(file.suffix or file.name):
        return language
    with (ROOT / file).open("rb") as stream:
        first_line = stream.readline(100).rstrip()
    if not first_line.startswith(b"#!"):
        return None
    return "python" if b"python" in first_line else "shell"


def files_by_language(paths: list[Path]) -> dict[str, list[Path]]:
    files = defaultdict(list)
    for file in project_files():
        selected = any((ROOT / file).is_relative_to(path) for path in paths)
        if selected and (language := language_of(file)):
            files[language].append(file)
    return dict(files)


def run(tools: dict[str, list[list[str]]], files: dict[str, list[Path]]) -> list[str]:
    """Runs each tool on the files of its language, and returns the names of those that fail."""
    failed = []
    for language, names in files.items():
        for tool, *flags in tools.get(language, []):
            if subprocess.run([LINTERS / tool, *flags, *names], cwd=ROOT, check=False).returncode:
                failed.append(tool)
    return failed


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly under `| head`.
    parser = argparse.ArgumentParser(prog="tools/lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the files first")
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="default: all files")
    options = parser.parse_args()
    paths = [path.resolve() for path in options.paths]
    for path in paths:
        if not path.exists() or not path.is_relative_to(ROOT):
            parser.error(f"{path} is not in the checkout")

    files = files_by_language(paths or [ROOT])
    failed = run(FORMATTERS, files) if options.fix else []
    failed += run(CHECKERS, files)
    if "c++" in files and not clang_tidy.check(files["c++"]):
        failed.append("clang-tidy")
    if failed:
        sys.exit(f"Lint failed: {', '.join(dict.fromkeys(failed))}")
    print(f"Lint is clean in {sum(map(len, files.values()))} files")


if __name__ == "__main__":
    main()
