"""Runs clang-tidy in parallel, on only the files whose result is not cached."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from checkout import CACHE, LINTERS, ROOT
from compile_commands import Command, CompileCommands

RESULTS = CACHE / "clang-tidy"
INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
FINDING_START = re.compile(r"^(?=(?:\S+:\d+:\d+: )?(?:warning|error): )", re.MULTILINE)


@cache
def _text(file: Path) -> str:
    return (ROOT / file).read_text(errors="replace")


def _inputs(file: Path) -> list[Path]:
    """The file, the project headers that it may include, and the configs that apply to them."""
    files = [file]
    for includer in files:  # Grows as it is walked.
        for name in INCLUDE.findall(_text(includer)):
            for header in (Path(name.removeprefix("loden/")), includer.parent / name):
                header = Path(os.path.normpath(header))
                if header not in files and (ROOT / header).is_file():
                    files.append(header)
    configs = {folder / ".clang-tidy" for file in files for folder in file.parents}
    return files + sorted(config for config in configs if (ROOT / config).exists())


def _without_checkout_paths(text: str, database: CompileCommands) -> str:
    for folder in (database.alias, database.output_base, ROOT):
        text = text.replace(f"{folder}/./", "").replace(f"{folder}/", "")
    return text.replace(str(ROOT), ".")


def _cache_entry(command: Command, database: CompileCommands) -> Path:
    flags = _without_checkout_paths(" ".join(command.flags), database)
    contents = [(str(file), _text(file)) for file in _inputs(command.file)]
    # The names of the environments, in LINTERS and the flags, stand for the versions in them.
    key = json.dumps([str(LINTERS), flags, contents])
    return RESULTS / hashlib.sha256(key.encode()).hexdigest()


def _findings(command: Command, database: CompileCommands) -> str:
    entry = _cache_entry(command, database)
    if entry.exists():
        return entry.read_text()
    result = subprocess.run(
        [LINTERS / "clang-tidy", "--quiet", command.file, "--", *command.flags],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    findings = _without_checkout_paths(result.stdout, database)
    bad_config = ".clang-tidy" in result.stderr  # clang-tidy says so, and succeeds.
    if bad_config or result.returncode < 0 or (result.returncode > 0 and not findings):
        return f"error: clang-tidy failed on {command.file}:\n{result.stderr}"
    # Code that does not parse may be mended outside the key, so that result is not kept.
    if "[clang-diagnostic-error" not in findings:
        with tempfile.NamedTemporaryFile("w", dir=RESULTS, delete=False) as draft:
            draft.write(findings)
        Path(draft.name).replace(entry)
    return findings


def _worth_running(commands: list[Command]) -> list[Command]:
    """Parsing is slow, so it leaves out the commands that would see no new code.

    A file that g++ sees too is parsed as CUDA only if nvcc sees other code in it, and a header is
    parsed alone only if none of these sources includes it.
    """
    on_host = {command.file for command in commands if not command.cuda}
    commands = [
        command
        for command in commands
        if not command.cuda or command.file not in on_host or "__CUDACC__" in _text(command.file)
    ]
    included = {
        (header, command.cuda)
        for command in commands
        if command.file.suffix == ".cc"
        for header in _inputs(command.file)[1:]
    }
    # A header of a cuda/ folder has only a CUDA command, even if g++ compiles its includers.
    included |= {(header, True) for header, _ in included if header not in on_host}
    return [command for command in commands if (command.file, command.cuda) not in included]


def check(files: list[Path]) -> bool:
    """Prints each finding once, and returns whether there was none."""
    database = CompileCommands()
    commands = [command for command in database.commands if command.file in files]
    for file in sorted(set(files) - {command.file for command in commands}):
        print(f"note: clang-tidy skips {file}, which no target builds here by default")

    RESULTS.mkdir(exist_ok=True)
    seen: set[str] = set()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(partial(_findings, database=database), _worth_running(commands)):
            for finding in FINDING_START.split(findings):
                headline = finding.partition("\n")[0]
                if headline and headline not in seen:
                    seen.add(headline)
                    print(finding, end="", flush=True)
    return not seen
