#!/usr/bin/env python3
"""Compiles kernels/*.cu to ptx/*.ptx, or with --check fails if the shipped PTX is stale.

Needs no GPU, only NVRTC at the pinned version: pip install nvidia-cuda-nvrtc-cu12==12.0.140
"""

import argparse
import ctypes
import sys
from pathlib import Path

# A driver refuses PTX from a newer compiler than itself, so this pair sets the oldest driver and card that work.
NVRTC_VERSION = (12, 0)
ARCHITECTURE = "compute_75"
OPTIONS = ["--std=c++17", "--device-int128"]

CRATE = Path(__file__).resolve().parent
KERNELS = CRATE / "kernels"
PTX = CRATE / "ptx"


def load_nvrtc() -> ctypes.CDLL:
    for entry in sys.path:
        folder = Path(entry) / "nvidia" / "cuda_nvrtc" / "lib"
        builtins = folder / "libnvrtc-builtins.so.{}.{}".format(*NVRTC_VERSION)
        if builtins.exists():
            ctypes.CDLL(str(builtins))
            return ctypes.CDLL(str(folder / f"libnvrtc.so.{NVRTC_VERSION[0]}"))
    sys.exit("NVRTC is missing: pip install nvidia-cuda-nvrtc-cu12==12.0.140")


def read_text(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def compile_source(nvrtc: ctypes.CDLL, source: Path, options: list[str]) -> str:
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None)
    arguments = [option.encode() for option in [*OPTIONS, f"--include-path={source.parent}", *options]]
    status = nvrtc.nvrtcCompileProgram(program, len(arguments), (ctypes.c_char_p * len(arguments))(*arguments))
    print(read_text(nvrtc, program, "ProgramLog"), end="", file=sys.stderr)
    if status != 0:
        sys.exit(f"{source.name} does not compile")
    ptx = read_text(nvrtc, program, "PTX")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return ptx


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="write nothing, and fail if any PTX is stale")
    mode.add_argument("--resources", metavar="SM", help="write nothing, and report registers and spills, as for sm_90")
    arguments = parser.parse_args()

    nvrtc = load_nvrtc()
    sources = sorted(KERNELS.glob("*.cu"))
    if arguments.resources:
        for source in sources:
            compile_source(nvrtc, source, [f"-arch={arguments.resources}", "--ptxas-options=-v"])
        return

    fresh = {PTX / f"{source.stem}.ptx": compile_source(nvrtc, source, [f"-arch={ARCHITECTURE}"]) for source in sources}
    shipped = {path: path.read_text() for path in PTX.glob("*.ptx")}
    stale = sorted(path for path in fresh.keys() | shipped.keys() if fresh.get(path) != shipped.get(path))
    if arguments.check and stale:
        sys.exit(f"stale PTX: {', '.join(path.name for path in stale)}. Run {Path(__file__).name} and commit it.")
    for path in stale:
        if path in fresh:
            path.write_text(fresh[path])
        else:
            path.unlink()


if __name__ == "__main__":
    main()
