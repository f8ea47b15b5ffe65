"""Builds the static binary for each target, and checks that it starts on a bare board, does its job, and is small."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

import main_job
from report import Report
from servers import ROOT, Failure, running

# QEMU's name for each architecture, and the oldest processor that the binary is meant for.
EMULATORS = {
    "x86-64": ("x86_64", "qemu64"),
    "aarch64": ("aarch64", "cortex-a53"),
    "armv7": ("arm", "cortex-a7"),
    "armv6": ("arm", "arm1176"),
    "riscv64gc": ("riscv64", "sifive-u54"),
}
# The linker records the newest that any part of the binary needs.
ARMV6 = {"Tag_CPU_arch": ("v6", "v6K", "v6KZ"), "Tag_FP_arch": ("VFPv2",), "Tag_ABI_VFP_args": ("VFP registers",)}


def readelf(binary: Path, *options: str) -> str:
    return subprocess.check_output(["readelf", *options, binary], text=True, env={**os.environ, "LC_ALL": "C"})


def check_static(binary: Path) -> None:
    if "INTERP" in (headers := readelf(binary, "--program-headers", "--dynamic")) or "NEEDED" in headers:
        raise Failure("it is not static; look for RUSTFLAGS in the environment")


def check_position_independent(binary: Path) -> None:
    if "DYN" not in readelf(binary, "--file-header").partition("Type:")[2].partition("\n")[0]:
        raise Failure("it is linked at a fixed address, which the kernel cannot randomise; build it --with source")
    if "TEXTREL" in readelf(binary, "--dynamic"):
        raise Failure("its code needs relocating, which a static binary cannot do; look for C built without -fPIE")


def check_armv6(binary: Path) -> None:
    tags = dict(line.strip().partition(": ")[::2] for line in readelf(binary, "-A").splitlines())
    for tag, allowed in ARMV6.items():
        if tags.get(tag) not in allowed:
            raise Failure(f"{tag} is {tags.get(tag)}, and a Pi Zero needs {allowed[0]}")


def check_main_job(target: str, binary: Path, folder: Path) -> None:
    """In a root that holds the binary, its home and the emulator: no /proc, /dev, /etc or /tmp."""
    root, log = folder / "root", folder / "log"
    (root / "home").mkdir(parents=True)
    shutil.copy(binary, root / "pinward")
    command = ["/pinward", "--home", "/home", "daemon"]
    architecture, processor = EMULATORS[target]
    if architecture != platform.machine():
        shutil.copy(f"/usr/bin/qemu-{architecture}-static", root / "qemu")
        command = ["/qemu", "-cpu", processor, *command]
    enter = ["unshare", f"--root={root}", *(["--map-root-user"] if os.getuid() else [])]

    def daemon(files: dict[str, str]) -> AbstractContextManager[object]:
        for name, text in files.items():
            (root / "home" / name).write_text(text)
        return running(enter + command, log, env={"PATH": os.environ["PATH"]})

    try:
        main_job.run(folder, daemon)
    except Failure as failure:
        raise Failure(f"{failure}\nIts log:\n{log.read_text() if log.exists() else ''}") from None


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-targets", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(EMULATORS)}; the default is all")
    parser.add_argument("--binary", type=Path, help="check this one for the one TARGET, and build nothing")
    parser.add_argument(
        "--write", action="store_true", help="replace the sizes in docs/internals/performance.md with these"
    )
    options = parser.parse_args()
    if unknown := set(options.targets) - set(EMULATORS):
        parser.error(f"there is no target {unknown.pop()}; choose from {', '.join(EMULATORS)}")
    if options.binary and len(options.targets) != 1:
        parser.error("--binary needs exactly one TARGET")

    report, failed = Report("sizes"), []
    for target in options.targets or EMULATORS:
        try:
            build = [str(ROOT / "scripts/build"), target, "--with", "source"]
            binary = options.binary or Path(subprocess.check_output(build, text=True).strip())
            report.add(target, binary.stat().st_size)
            check_static(binary)
            check_position_independent(binary)
            if target == "armv6":
                check_armv6(binary)
            with tempfile.TemporaryDirectory() as folder:
                check_main_job(target, binary, Path(folder))
            print(f"{target}: static, position-independent, and did the main job in an empty root", flush=True)
        except (Failure, OSError, subprocess.CalledProcessError) as error:
            print(f"error: {target}: {error}", file=sys.stderr)
            failed.append(target)
    for target in report.excesses():
        print(f"error: {target}: too large; docs/internals/performance.md tells how to find the bytes", file=sys.stderr)
    if options.write and not failed:
        version = subprocess.check_output(["rustc", "-V"], text=True).split()[1]
        report.write(f"Built with Rust {version}.")
    return int(bool(failed or report.excesses()))


if __name__ == "__main__":
    sys.exit(main())
