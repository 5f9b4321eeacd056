"""Prints `N passed, N failed, N skipped` for runs of `bazel test`, and fails if any did."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcome_of(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def count_cases(outputs: list[dict[str, str]]) -> Counter[str]:
    """Counts the cases in test.xml. For a program that writes none, Bazel writes a single case."""
    reports = [
        unquote(urlparse(file["uri"]).path) for file in outputs if file["name"] == "test.xml"
    ]
    try:
        return Counter(
            outcome_of(case)
            for report in reports
            for case in ElementTree.parse(report).iter("testcase")
        )
    except (OSError, ElementTree.ParseError):
        return Counter(failed=1)


def count_run(events: Path) -> Counter[str]:
    """Counts one run, from the file that its --build_event_json_file wrote."""
    total: Counter[str] = Counter()
    tests, skipped, unbuilt = set(), set(), set()
    succeeded = False
    for line in events.read_text().splitlines() if events.exists() else []:
        event = json.loads(line)
        kind, subject = next(iter(event["id"].items()))
        if kind == "targetConfigured" and "testSize" in event.get("configured", {}):
            tests.add(subject["label"])
        elif kind == "targetCompleted" and event.get("aborted", {}).get("reason") == "SKIPPED":
            skipped.add(subject["label"])  # Incompatible with this machine.
        elif kind == "targetCompleted" and not event.get("completed", {}).get("success"):
            unbuilt.add(subject["label"])
        elif "testResult" in event and subject["label"] not in unbuilt:
            cases = count_cases(event["testResult"].get("testActionOutput", []))
            # A program can fail after its last case passed, as when it leaks.
            if event["testResult"].get("status") != "PASSED":
                cases["failed"] = max(cases["failed"], 1)
            total += cases
        elif "finished" in event:
            succeeded = event["finished"]["exitCode"]["name"] == "SUCCESS"
    total += Counter(skipped=len(skipped & tests), failed=len(unbuilt))
    if not succeeded:
        total["failed"] = max(total["failed"], 1)
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--other-failures", type=int, default=0, help="failures outside Bazel")
    parser.add_argument("events", nargs="+", type=Path, help="one build event file for each run")
    options = parser.parse_args()
    total = sum(map(count_run, options.events), Counter(failed=options.other_failures))
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    sys.exit(total["failed"] > 0)


if __name__ == "__main__":
    main()
