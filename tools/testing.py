"""`./dev test`: the C++, Python and web tests and, in a long run, the thread sanitizer."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from tools import web
from tools.build import build, environment_for_tests, program_of_test, python_path
from tools.provision import PYTHON
from tools.run_tests import WITHOUT_SLOW_TESTS, Tally, run_programs
from tools.shell import ROOT, job_count

_THREADING_SUITE = re.compile(r"^\w*TEST\w*\(\w*(Thread|Concurren)", re.MULTILINE)
_THREADING_FILTER = "*Thread*.*:*Concurren*.*"


def run_all_tests(long: bool) -> Tally:
    sources = {source: name for source in ROOT.glob("tests/*/**/*.cpp") if (name := program_of_test(source))}
    folder = build(["all", "tests"])
    programs = [folder / "bin" / name for name in sorted(set(sources.values()))]
    tally = run_programs(programs, "*" if long else WITHOUT_SLOW_TESTS, {}, job_count())
    tally += _run_pytest(long)
    tally += run_web_tests(long)
    if long:
        threading = sorted({name for source, name in sources.items() if _THREADING_SUITE.search(source.read_text())})
        folder = build(threading, sanitizer="thread")
        print("Under the thread sanitizer:", flush=True)
        tally += run_programs([folder / "bin" / name for name in threading], _THREADING_FILTER, {}, job_count())
    return tally


def _run_pytest(long: bool) -> Tally:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        selection = [] if long else ["-m", "not slow"]
        status = subprocess.run(
            [str(PYTHON.ensure() / "bin" / "python"), "-m", "pytest", "-q", f"--junitxml={report}", *selection],
            cwd=ROOT,
            env={"CUTAWAY_CACHE_DIR": str(Path(scratch) / "cache"), **environment_for_tests(), **os.environ}
            | {"PYTHONPATH": python_path()},
            check=False,
        ).returncode
        return _tally_of(report, status)


def run_web_tests(long: bool, names: str = "") -> Tally:
    """`names` is a regular expression for the tests to run."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        env = {**os.environ, "CUTAWAY_SOURCE_DIR": str(ROOT), "CUTAWAY_LONG_TESTS": "1" if long else ""}
        status = subprocess.run(web.test_command(Path(scratch), report, names), env=env, check=False).returncode
        return _tally_of(report, status)


def _tally_of(report: Path, status: int) -> Tally:
    # Node leaves a failure's colour codes in its XML, where they are not allowed.
    text = report.read_text().replace("\x1b", "") if report.exists() else "<none/>"
    cases = list(ElementTree.fromstring(text).iter("testcase"))
    failed = sum(case.find("failure") is not None or case.find("error") is not None for case in cases)
    skipped = sum(case.find("skipped") is not None for case in cases)
    return Tally(len(cases) - failed - skipped, max(failed, int(status != 0)), skipped)
