"""Boots the distribution's arm64 kernel under qemu-system, with no disk and no network, and runs commands there."""

import base64
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cross import BUILD, ROOT, run

FOLDER = BUILD / "guest"
PROGRAMS = "busybox python3-minimal libpython3-stdlib linux-perf nodejs"
LIBRARIES = "libdw1 libxxhash0 libdeflate0 libpcre2-8-0 libzstd1 libsqlite3-0"
INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /tools
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /tools
export PATH=/work:/usr/bin:/tools
mount -t sysfs sys /sys; mount -t devtmpfs dev /dev; ip link set lo up
chmod 1777 /tmp
job() {
    name=$1; shift; rm -f /tmp/profile*
    echo "<<< $name"; timeout -s KILL 120 "$@" 2>&1; echo "<<< status $?"
    [ -f /tmp/profile ] && base64 /tmp/profile; echo "<<< end"
}
cd /tmp
"""
PROFILE = "/tmp/profile"


@dataclass
class Outcome:
    status: int
    output: str
    profile: Path


def unpack():
    depends = run("apt-cache", "-c", BUILD / "apt" / "settings", "depends", "linux-image-cloud-arm64").stdout
    kernel = re.search(r"Depends: (linux-image\S+)", depends)[1]
    run(ROOT / "scripts" / "aarch64-root", FOLDER, *LIBRARIES.split(), *PROGRAMS.split(), "--alone", kernel)


def pack(output, *folders):
    """The kernel unpacks one archive over another."""
    leave_out = r"\( -name boot -o -name modules -o -name 'linux-image*' -o -name gconv -o -name perl \) -prune -o"
    with output.open("wb") as archive:
        for folder in folders:
            command = f"find . {leave_out} -print | cpio --quiet -o -H newc"
            subprocess.run(command, shell=True, cwd=folder, stdout=archive, check=True)


def boot(folder, jobs):
    """`folder`/root is laid over the system's files. Runs each shell command of `jobs`, and yields its outcome."""
    unpack()
    init = folder / "root" / "init"
    init.write_text(INIT + "".join(f"job {i} {command}\n" for i, command in enumerate(jobs)) + "poweroff -f\n")
    init.chmod(0o755)
    pack(folder / "initramfs", FOLDER, folder / "root")
    # The guest's clock counts its instructions, 250 million a second, so a busy host makes no difference to it.
    machine = "-M virt -cpu max,pauth-impdef=on,sve-max-vq=4,pmu=off -smp 2 -m 1024 -icount shift=2,sleep=off"
    devices = f"-nodefaults -nic none -display none -no-reboot -serial file:{folder}/console"
    files = ["-kernel", next((FOLDER / "boot").glob("vmlinuz*")), "-initrd", folder / "initramfs"]
    options = ["-append", "console=ttyAMA0 quiet panic=-1 cryptomgr.notests sysctl.kernel.perf_event_paranoid=2"]
    subprocess.run(["qemu-system-aarch64", *machine.split(), *devices.split(), *files, *options], check=True)

    console = (folder / "console").read_text(errors="replace")
    found = re.findall(r"<<< (\d+)\n(.*?)<<< status (\d+)\n(.*?)<<< end", console, re.DOTALL)
    assert len(found) == len(jobs), console[-3000:]
    for number, output, status, profile in found:
        path = folder / f"{number}.plateau"
        path.write_bytes(base64.b64decode(profile))
        yield Outcome(int(status), output, path)
