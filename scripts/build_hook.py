"""Builds the native libraries into the wheel. `BLACKRUBBY_TARGET` cross-compiles for another platform."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Zig's target, and the wheel's platform tag. The Linux libraries link no C library at all.
PLATFORMS = {
    "linux-x86_64": ("x86_64-linux-gnu.2.17", "manylinux2014_x86_64.musllinux_1_1_x86_64"),
    "linux-aarch64": ("aarch64-linux-gnu.2.17", "manylinux2014_aarch64.musllinux_1_1_aarch64"),
    "darwin-x86_64": ("x86_64-macos.13.0", "macosx_13_0_x86_64"),
    "darwin-aarch64": ("aarch64-macos.13.0", "macosx_13_0_arm64"),
    "windows-x86_64": ("x86_64-windows-gnu", "win_amd64"),
}
LIBRARY_FOLDER = "blackrubby_dask/native/lib"


def this_platform() -> str:
    machine = platform.machine().lower()
    return f"{platform.system().lower()}-{ {'amd64': 'x86_64', 'arm64': 'aarch64'}.get(machine, machine) }"


class ZigBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        name = os.environ.get("BLACKRUBBY_TARGET") or this_platform()
        if name not in PLATFORMS:
            raise RuntimeError(f"Cannot build for {name}; the platforms are {', '.join(PLATFORMS)}.")
        target, tag = PLATFORMS[name]
        self.prefix = tempfile.TemporaryDirectory()
        command = [sys.executable, "-m", "ziglang", "build", f"-Dtarget={target}", "-p", self.prefix.name]
        subprocess.run(command, cwd=self.root, check=True)
        built = Path(self.prefix.name, "lib")
        build_data.update(pure_python=False, tag=f"py3-none-{tag}")
        if version == "editable":
            shutil.rmtree(Path(self.root, LIBRARY_FOLDER), ignore_errors=True)
            shutil.copytree(built, Path(self.root, LIBRARY_FOLDER))
        else:
            build_data["force_include"][str(built)] = LIBRARY_FOLDER

    def finalize(self, version: str, build_data: dict, artifact_path: str) -> None:
        self.prefix.cleanup()
