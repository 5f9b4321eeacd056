"""A bundle's files on the machine that runs it, and its programs as processes."""

import lzma
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .manifest import ARCHIVES, LEFT_TO_THE_MACHINE, LIBRARIES, WORKSPACE, Manifest

OUT_OF_TIME = "was ended at the time limit"


@dataclass(frozen=True)
class Ended:
    """A process that has run."""

    output: str
    fault: str | None  # Why it did not end well.


def _library_folders() -> Iterator[Path]:
    """Where CUDA's libraries may be: the loader's folders, a toolkit, or PyTorch's wheels."""
    yield from map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
    with suppress(OSError, subprocess.CalledProcessError):
        for line in subprocess.check_output(["/sbin/ldconfig", "-p"], text=True).splitlines():
            if line.strip().startswith(LEFT_TO_THE_MACHINE):
                yield Path(line.partition("=> ")[2]).parent
    yield Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64")
    for packages in sys.path:
        yield from sorted(Path(packages).glob("nvidia/*/lib"))


def _fault(status: int) -> str | None:
    if status < 0:
        return f"ended by signal {-status} ({signal.strsignal(-status)})"
    return f"ended with status {status}" if status else None


class Unpacked:
    def __init__(self, bundle: Path, folder: Path) -> None:
        self.manifest = Manifest.load(bundle)
        self.workspace = folder / WORKSPACE
        self.scratch = folder / "tmp"
        self.is_stopping = False  # Ends every process, on whichever thread it was started.
        self._folder = folder
        self.scratch.mkdir()
        self._unpack(bundle)
        folders = list(_library_folders())
        self.cuda_libraries = {
            name: next((folder for folder in folders if (folder / name).exists()), None)
            for name in LEFT_TO_THE_MACHINE
        }
        search = [folder / LIBRARIES, *self.cuda_libraries.values(), os.getenv("LD_LIBRARY_PATH")]
        self.library_path = ":".join(dict.fromkeys(str(entry) for entry in search if entry))

    def _unpack(self, bundle: Path) -> None:
        def extract(name: str, archive: str) -> None:
            file = self._folder / name
            file.write_bytes(lzma.decompress((bundle / ARCHIVES / archive).read_bytes()))
            file.chmod(0o755)

        files, links = self.manifest.files, self.manifest.links
        for name in [*files, *links]:
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor() as pool:
            list(pool.map(extract, files, files.values()))
        for name, target in links.items():
            (self._folder / name).symlink_to(self._folder / target)

    @property
    def environment(self) -> dict[str, str]:
        """For Loden's programs: the libraries, and what Bazel would give them."""
        return {
            "LD_LIBRARY_PATH": self.library_path,
            "RUNFILES_DIR": str(self._folder),
            "TEST_SRCDIR": str(self._folder),
            "TEST_WORKSPACE": WORKSPACE,
            "TEST_TMPDIR": str(self.scratch),
        }

    def run(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        log: Path,
        deadline: float,
        patience: float,
    ) -> Ended:
        """Adds the output to `log`. Ends the process at `deadline`, or if it is silent too long."""
        with log.open("ab") as sink:
            start = sink.tell()
            try:
                process = subprocess.Popen(
                    command,
                    cwd=self.workspace,
                    env={**os.environ, **environment},
                    stdin=subprocess.DEVNULL,
                    stdout=sink,
                    stderr=sink,
                    process_group=0,
                )
            except OSError as error:
                return Ended("", f"could not start: {error}")
        try:
            fault = self._watch(process, log, deadline, patience)
        finally:
            with suppress(ProcessLookupError):  # Its children go too.
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):  # A driver can hold on to it.
                process.wait(5)
        return Ended(log.read_bytes()[start:].decode(errors="replace"), fault)

    def _watch(
        self, process: subprocess.Popen[bytes], log: Path, deadline: float, patience: float
    ) -> str | None:
        size, last_heard = -1, 0.0
        while True:
            with suppress(subprocess.TimeoutExpired):
                return _fault(process.wait(0.25))
            now = time.monotonic()
            if size != (size := log.stat().st_size):
                last_heard = now
            if now > deadline or self.is_stopping:
                return OUT_OF_TIME
            if now - last_heard > patience:
                return f"was ended after {patience:.0f} s of silence"
