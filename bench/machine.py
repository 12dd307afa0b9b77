"""The hardware and the versions of a measurement."""

import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib

import swiftmargin
from bench.solvers import get_peer_versions


def describe_hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "cpu": next(names, platform.processor()),
        "architecture": platform.machine(),
        "cores": joblib.cpu_count(),
    }


def describe_environment() -> dict[str, Any]:
    versions = {name: metadata.version(name) for name in ("numpy", "scipy")} | get_peer_versions()
    return describe_hardware() | {
        "instruction_set": swiftmargin.instruction_set,
        "versions": {"python": platform.python_version(), "swiftmargin": swiftmargin.__version__}
        | versions,
    }
