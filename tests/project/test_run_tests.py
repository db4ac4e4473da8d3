"""The test runner must never call a failure a pass."""

import json

import pytest

from tools.run_tests import Tally, run_program

PASSED = {"result": "COMPLETED"}
FAILED = {"result": "COMPLETED", "failures": [{}]}
SKIPPED = {"result": "SKIPPED", "skipped": [{"message": "file.cpp:1\nno GPU\n"}]}


@pytest.mark.parametrize(
    ("tests", "status", "expected"),
    [
        pytest.param([PASSED, PASSED, SKIPPED], 0, Tally(2, 0, 1), id="a skip is not a pass"),
        pytest.param([PASSED, FAILED, FAILED], 1, Tally(1, 2, 0), id="failures"),
        pytest.param([PASSED], 66, Tally(1, 1, 0), id="a sanitizer's finding at exit"),
        pytest.param(None, 139, Tally(0, 1, 0), id="a crash that leaves no report"),
    ],
)
def test_counts_what_a_program_reports(tmp_path, tests, status, expected):
    report = json.dumps({"testsuites": [{"testsuite": tests}]})
    write_report = f"printf %s '{report}' > \"${{2#*json:}}\"" if tests else ""
    program = tmp_path / "test_fake"
    program.write_text(f"#!/bin/sh\n{write_report}\nexit {status}\n")
    program.chmod(0o755)
    assert run_program(program, "*", {}) == expected


def test_a_run_in_which_nothing_passed_fails():
    assert [tally.exit_status for tally in (Tally(0, 0, 3), Tally(5, 1, 0), Tally(5, 0, 3))] == [1, 1, 0]
