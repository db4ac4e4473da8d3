"""Limits for a child process, to pass as `preexec_fn`."""

import ctypes
import os
import resource


def limit(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


def obey_permissions():
    """Root may write anywhere, unless it gives that right up."""
    pr_capbset_drop, cap_dac_override, cap_dac_read_search = 24, 1, 2
    for capability in (cap_dac_override, cap_dac_read_search) if os.geteuid() == 0 else ():
        assert ctypes.CDLL(None).prctl(pr_capbset_drop, capability, 0, 0, 0) == 0
