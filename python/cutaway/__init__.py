"""Cutaway compiles ONNX models for NVIDIA GPUs and CPUs.

engine = cutaway.build("model.onnx", device="cuda", precision="fp16")
outputs = engine.run({"input": x})
"""

from cutaway import _core
from cutaway._commands import bench, check, profile, quantize, read_report, sweep
from cutaway._debug import debug
from cutaway._editing import diff, edit
from cutaway._engine import BuilderConfig, Context, Engine, EngineLayer, build, load
from cutaway._errors import Diagnostic, Error, InputError, InternalError, Label, MachineError, ModelError, UsageError
from cutaway._listening import DebugListener, DebugTensor
from cutaway._network import Network, NetworkLayer, TensorInfo
from cutaway._plugins import load_plugin, register_operator
from cutaway._view import Page, view

__version__ = _core.version()

__all__ = [
    "BuilderConfig",
    "Context",
    "DebugListener",
    "DebugTensor",
    "Diagnostic",
    "Engine",
    "EngineLayer",
    "Error",
    "InputError",
    "InternalError",
    "Label",
    "MachineError",
    "ModelError",
    "Network",
    "NetworkLayer",
    "Page",
    "TensorInfo",
    "UsageError",
    "bench",
    "build",
    "check",
    "debug",
    "diff",
    "edit",
    "load",
    "load_plugin",
    "profile",
    "quantize",
    "read_report",
    "register_operator",
    "sweep",
    "view",
]
