"""Runs the program under caps, so that input that would fill memory or never end fails a test, not the machine."""

import resource

from tests.support.program import run_json

QUICK = ["--device", "cpu", "--threads", "1", "--tune", "0"]


def capped(*words, status=0, stack=8 << 20):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_STACK, (stack, stack))

    return run_json(*words, status=status, preexec_fn=cap)


def refusal(*words):
    """The first error, which must blame the input and give a next step."""
    error = next(each for each in capped(*words, status=1)["diagnostics"] if each["severity"] == "error")
    assert error["help"]
    return f"{error['code']}: {error['message']}"
