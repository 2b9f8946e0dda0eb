"""Runs the smoke suite on Arm CPUs that qemu-user emulates. It needs a Debian host.

Everything goes into one folder: Debian's qemu, its Python and oneDNN for arm64, and the wheels that
benchpy needs. No package is installed, and no setting of the system changes.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
# For each ISA, a CPU whose best it is.
CPUS = {
    "asimd": "neoverse-n1",
    "sve_128": "max,sve128=on,sme=off",
    "sve_256": "max,sve256=on,sme=off",
    "sve_512": "max,sve512=on,sme=off",
}
RELEASE, PYTHON, GLIBC_MINOR = "trixie", "3.13", 41
GUEST_PACKAGES = ("python3", "libdnnl3.6")
DEBIAN_LIBRARY = "guest/usr/lib/aarch64-linux-gnu"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def system_mirror() -> str:
    """The Debian mirror among the system's apt sources."""
    mirrors = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    if not mirrors:
        sys.exit("apt knows no Debian mirror; run `apt-get update`, or give --mirror")
    return mirrors.split()[0]


def private_apt(state: Path, mirror: str, architecture: str) -> list[str]:
    """An apt-get command with its own sources, lists and cache, which sees nothing as installed."""
    for name in ("lists/partial", "archives/partial", "empty"):
        (state / name).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    (state / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {RELEASE} main\n")
    options = {
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "Dir::Log": state,
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": state / "empty",
        "Dir::Etc::preferencesparts": state / "empty",
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "APT::Install-Recommends": "false",
    }
    # The system's hooks would act on the system, so its settings count without them.
    hooks = ("APT::Update::Pre-Invoke", "APT::Update::Post-Invoke")
    hooks += ("APT::Update::Post-Invoke-Success", "Acquire::IndexTargets::deb::DEP-11")
    lines = [f'{name} "{value}";' for name, value in options.items()]
    lines = [f"#clear {name};" for name in (*hooks, "APT::Architectures")] + lines
    (state / "apt.conf").write_text("\n".join(lines) + "\n")
    command = ["apt-get", "-qq", "--config-file", str(state / "apt.conf")]
    output_of(*command, "update", "--error-on=any")
    return command


def unpack_packages(archives: Path, destination: Path) -> None:
    for package in sorted(archives.glob("*.deb")):
        output_of("dpkg-deb", "-x", package, destination)


def set_up_system(folder: Path, mirror: str) -> None:
    """Unpacks qemu, which is static, into `host`, and the arm64 packages into `guest`."""
    host, guest = folder / "apt" / "host", folder / "apt" / "guest"
    apt = private_apt(host, mirror, output_of("dpkg", "--print-architecture").strip())
    output_of(*apt, "download", "qemu-user", cwd=host / "archives")
    unpack_packages(host / "archives", folder / "host")
    apt = private_apt(guest, mirror, "arm64")
    output_of(*apt, "install", "--download-only", "--yes", *GUEST_PACKAGES)
    unpack_packages(guest / "archives", folder / "guest")
    (folder / "guest" / "lib").symlink_to("usr/lib")  # where programs look for their loader


def install_wheels(folder: Path) -> None:
    """Installs benchpy's dependencies for AArch64, unless they are there already."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    # pip would judge a marker by the host.
    wanted = [each for each in project["dependencies"] if "x86_64" not in each]
    record = folder / "wheels.txt"
    if record.exists() and record.read_text().splitlines() == wanted:
        return
    tags = [f"manylinux_2_{minor}" for minor in range(17, GLIBC_MINOR + 1)] + ["manylinux2014"]
    output_of(
        *(sys.executable, "-m", "pip", "install", "--upgrade", "--no-compile"),
        *("--target", folder / "wheels", "--only-binary=:all:", f"--python-version={PYTHON}"),
        *(f"--platform={tag}_aarch64" for tag in tags),
        *wanted,
    )
    record.write_text("\n".join(wanted))


def write_python(folder: Path, isa: str) -> Path:
    """A script that is Python on one CPU.

    qemu's -0 makes the script the guest's `sys.executable`, so workers start under qemu too.
    """
    script = folder / f"python-{isa}"
    variables = {
        "PYTHONHOME": folder / "guest/usr",
        "PYTHONPATH": f"{PROJECT}:{folder / 'wheels'}",
        "PYTHONPYCACHEPREFIX": folder / "bytecode",
        "BENCHPY_CACHE": folder / "cache",
    }
    command = [
        *("env", "-u", "PYTHONDONTWRITEBYTECODE"),
        *(f"{name}={value}" for name, value in variables.items()),
        *(folder / "host/usr/bin/qemu-aarch64", "-L", folder / "guest", "-cpu", CPUS[isa]),
        *("-0", script, folder / f"guest/usr/bin/python{PYTHON}"),
    ]
    script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    script.chmod(0o755)
    return script


def runs_smoke_suite(python: Path, isa: str, library: str) -> bool:
    """Runs the suite, prints its counts, and tells whether benchpy did its part right.

    A failure may be the library's. An error, or an ISA that is not the CPU's, is benchpy's.
    """
    output, log = python.with_name(f"{isa}.jsonl"), python.with_name(f"{isa}.log")
    output.unlink(missing_ok=True)
    command = [python, "-m", "benchpy", "run", "smoke", "--lib", library, "-o", output]
    with log.open("w") as file:
        status = subprocess.run(command, stdout=file, stderr=file, check=False).returncode
    if status not in (0, 1) or not output.exists():
        sys.exit(f"the suite did not run on {isa}; see {log}")
    header, *results = map(json.loads, output.read_text().splitlines())
    used, counts = header["targets"][0]["isa"], Counter(result["status"] for result in results)
    listed = ", ".join(f"{count} {name}" for name, count in counts.most_common())
    print(f"{used}: {listed}; see {log}", flush=True)
    return used == isa and len(results) == header["problems"] and not counts["error"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it is set up on the first run")
    parser.add_argument("--mirror", help="Debian's; default: that of the system's apt sources")
    parser.add_argument("--lib", help="an AArch64 library, as for benchpy; default: Debian's")
    parser.add_argument(
        "--cpu",
        nargs="*",
        choices=CPUS,
        default=["asimd", "sve_256", "sve_512"],
        help="default: %(default)s; with none, the folder is only set up",
    )
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    if not (folder / "guest" / "lib").exists():
        set_up_system(folder, arguments.mirror or system_mirror())
    install_wheels(folder)
    pythons = {isa: write_python(folder, isa) for isa in CPUS}
    library = arguments.lib or str(folder / DEBIAN_LIBRARY)
    verdicts = [runs_smoke_suite(pythons[isa], isa, library) for isa in arguments.cpu]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
