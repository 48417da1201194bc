"""scikit-build-core's build back end, which also asks pip for nvcc if the build will need it."""

from __future__ import annotations

import subprocess
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

Settings = dict[str, str | list[str]]

SCRIPTS = Path(__file__).parent


def nvcc_requirements(settings: Settings | None) -> list[str]:
    def defined(name: str) -> str:
        return str((settings or {}).get(f"cmake.define.{name}", ""))

    if defined("RAFTER_GPU").upper() in ("OFF", "0", "NO", "FALSE"):
        return []
    if defined("RAFTER_KERNEL_DIR") or defined("RAFTER_NVCC"):
        return []
    # "false" is an interpreter with no packages: only a toolkit is sure to be there for the build.
    if subprocess.check_output(["sh", SCRIPTS / "find-nvcc.sh", "false"]):
        return []
    lines = (SCRIPTS / "nvcc-requirements.txt").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def get_requires_for_build_wheel(config_settings: Settings | None = None) -> list[str]:
    return build.get_requires_for_build_wheel(config_settings) + nvcc_requirements(config_settings)


def get_requires_for_build_editable(config_settings: Settings | None = None) -> list[str]:
    requirements = build.get_requires_for_build_editable(config_settings)
    return requirements + nvcc_requirements(config_settings)
