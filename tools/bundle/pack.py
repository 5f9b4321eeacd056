"""Writes a folder that runs the GPU tests, the examples and the `cuda` suite without Bazel.

Other options, such as --cuda_archs=80,90, go to Bazel.
"""

import argparse
import hashlib
import json
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

from .manifest import (
    ARCHIVES,
    FILE_NAME,
    LEFT_TO_THE_MACHINE,
    LIBRARIES,
    WORKSPACE,
    Manifest,
    Test,
)

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ["LODEN_PREFIX"])
CACHE = PREFIX.parents[1] / "bundle"
BINUTILS = f"{PREFIX}/bin/x86_64-conda-linux-gnu-"

MIB = 1 << 20
SIZE_LIMIT = 50 * MIB
CACHE_LIMIT = 500 * MIB

PLUGINS = ("//:libloden_cuda.so", "//:libloden_kernels_cuda.so")
PROGRAMS = (
    "//tools/bench/cuda_pool:worker",
    "//tools/bench/ours:device_worker",
    "//tools/examples:classify",
    "//tools/examples:search",
)


def path_of(label: str) -> str:
    return label.removeprefix("//").replace(":", "/").lstrip("/")


def gpu_tests() -> dict[str, Test]:
    query = r'attr(tags, "[\[ ]gpu[,\]]", tests(//tests/...))'
    command = [str(ROOT / "tools/bazel"), "query", "--output=xml", query]
    tests = {}
    for rule in ElementTree.fromstring(subprocess.check_output(command, cwd=ROOT)):

        def strings(path: str, rule: ElementTree.Element = rule) -> list[str]:
            return [string.attrib["value"] for string in rule.iterfind(f"{path}/string")]

        label, pairs = rule.attrib["name"], strings("dict[@name='env']/pair")
        tests[label] = Test(
            path_of(label),
            strings("list[@name='tags']"),
            strings("list[@name='args']"),
            dict(zip(pairs[::2], pairs[1::2], strict=True)),
        )
    return tests


def build(labels: Sequence[str], flags: Sequence[str]) -> dict[str, Path]:
    """The file of each target that could be built."""
    with tempfile.NamedTemporaryFile("r") as events:
        command = [str(ROOT / "tools/bazel"), "build", "--keep_going", "--show_result=0"]
        command += [f"--build_event_json_file={events.name}", *flags, *labels]
        subprocess.run(command, cwd=ROOT, check=False)
        lines = Path(events.name).read_text().splitlines()
    built = {}
    for event in map(json.loads, lines):
        if event.get("completed", {}).get("success"):
            label = event["id"]["targetCompleted"]["label"]
            for output in event["completed"].get("importantOutput", []):
                if output["name"] == path_of(label):
                    built[label] = Path(unquote(urlparse(output["uri"]).path))
    return built


def runfiles(program: Path) -> Iterator[tuple[str, Path]]:
    """Where each file that the program uses goes in the bundle, and where it is now."""
    for line in Path(f"{program}.runfiles_manifest").read_text().splitlines():
        name, _, source = line.partition(" ")
        if name.startswith(f"{WORKSPACE}/_solib_"):
            yield f"{LIBRARIES}/{Path(name).name}", Path(source).resolve()
        elif name.startswith(f"{WORKSPACE}/") and source:
            yield name, Path(source).resolve()


def is_elf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def add_needed_libraries(sources: dict[str, Path]) -> None:
    """Adds what the loader would take from the prefix, such as libstdc++, or beside a library."""
    unread = list(filter(is_elf, set(sources.values())))
    while unread:
        file = unread.pop()
        section = subprocess.check_output([f"{BINUTILS}readelf", "-d", file], text=True)
        for name in re.findall(r"\(NEEDED\).*\[(.+)\]", section):
            if f"{LIBRARIES}/{name}" in sources or name in LEFT_TO_THE_MACHINE:
                continue
            if found := next(
                filter(Path.exists, (PREFIX / "lib" / name, file.parent / name)), None
            ):
                sources[f"{LIBRARIES}/{name}"] = found.resolve()
                unread.append(found.resolve())


def collect(programs: Iterable[Path]) -> dict[str, Path]:
    sources = {
        name: source
        for program in programs
        for name, source in runfiles(program)
        if Path(name).name not in LEFT_TO_THE_MACHINE
    }
    for script in (ROOT / "tools/bench").rglob("*.py"):
        sources[f"{WORKSPACE}/{script.relative_to(ROOT)}"] = script
    add_needed_libraries(sources)
    return sources


def compressed(source: Path) -> Path:
    """Strips and compresses a file, once for each content."""
    with source.open("rb") as stream:
        archive = CACHE / f"{hashlib.file_digest(stream, 'sha256').hexdigest()[:20]}.xz"
    if not archive.exists():
        is_ours = "bazel-out" in source.parts
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            if is_elf(source) and "nvidia" not in source.parts:
                stripped = Path(folder, "stripped")
                strip = [f"{BINUTILS}strip", "--strip-unneeded", "-o", str(stripped), str(source)]
                subprocess.run(strip, check=True)
                source = stripped
            # Loden's own files change all the time, so they get the quick setting.
            effort = {"preset": 2, "dict_size": 16 * MIB} if is_ours else {"preset": 6}
            filters = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, **effort}]
            partial = Path(folder, "archive")
            partial.write_bytes(lzma.compress(source.read_bytes(), filters=filters))
            partial.replace(archive)
    archive.touch()
    return archive


def trim_cache() -> None:
    total = 0
    for archive in sorted(CACHE.glob("*.xz"), key=lambda file: -file.stat().st_mtime):
        total += archive.stat().st_size
        if total > CACHE_LIMIT:
            archive.unlink()


def write(bundle: Path, manifest: Manifest, sources: Mapping[str, Path]) -> None:
    # A library is really in the workspace if it is there at all: plugins are found beside it.
    homes: dict[Path, str] = {}
    for name in sorted(sources, key=lambda name: name.startswith(f"{LIBRARIES}/")):
        if (home := homes.setdefault(sources[name], name)) != name:
            manifest.links[name] = home
    CACHE.mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        archives = dict(zip(homes.values(), pool.map(compressed, homes), strict=True))
    manifest.files = {name: archive.name for name, archive in archives.items()}

    for folder in (bundle / ARCHIVES, bundle / "bundle"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    manifest.save(bundle)
    for archive in archives.values():
        shutil.copy(archive, bundle / ARCHIVES)
    for module in Path(__file__).parent.glob("*.py"):
        shutil.copy(module, bundle / "bundle")
    shutil.copy(Path(__file__).with_name("run"), bundle)
    trim_cache()


def report(bundle: Path, manifest: Manifest) -> None:
    size = sum(file.stat().st_size for file in bundle.rglob("*") if file.is_file())
    print(f"{bundle}: {size / MIB:.1f} MiB, {len(manifest.tests)} test programs")
    faults = [f"{label} could not be built, and is left out" for label in manifest.not_built]
    if size >= SIZE_LIMIT:
        sizes = [((bundle / ARCHIVES / a).stat().st_size, n) for n, a in manifest.files.items()]
        largest = ", ".join(f"{name} {n / MIB:.1f}" for n, name in sorted(sizes, reverse=True)[:6])
        faults.append(f"it is over {SIZE_LIMIT // MIB} MiB; the largest files are {largest}")
    if faults:
        sys.exit("\n".join(f"tools/gpu_bundle: {fault}" for fault in faults))


def main() -> None:
    parser = argparse.ArgumentParser("tools/gpu_bundle", description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, metavar="DIR", help="new, empty or an older bundle")
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="take only the targets whose label matches"
    )
    options, flags = parser.parse_known_args()
    bundle = options.folder.resolve()
    if bundle.exists() and not (bundle / FILE_NAME).exists() and any(bundle.iterdir()):
        parser.error(f"{bundle} is not empty, and holds no bundle")
    try:
        wanted = re.compile(options.only)
    except re.error as error:
        parser.error(f"--only: {error}")

    tests = gpu_tests()
    labels = list(filter(wanted.search, [*tests, *PROGRAMS]))
    if not labels:
        parser.error(f"no target matches '{options.only}'")
    if any(label in PROGRAMS for label in labels):  # Tests bring their plugins.
        labels += PLUGINS
    built = build(labels, flags)
    if not built:
        sys.exit("tools/gpu_bundle: nothing could be built")
    manifest = Manifest(
        tests=[test for label, test in tests.items() if label in built],
        not_built=[label for label in labels if label not in built],
    )
    write(bundle, manifest, collect(built.values()))
    report(bundle, manifest)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as failure:
        sys.exit(f"tools/gpu_bundle: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
