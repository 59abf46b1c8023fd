"""Separate hosts on one Linux machine, each with its own network stack, name, processes, home and temporary folder.

Their network has no route to anything else, not even to the machine that it runs on. It needs root, iproute2,
nftables, util-linux, vde-switch and vde-wirefilter. The delay comes from wirefilter, since some kernels lack netem.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hardist
from tests.servers import background
from tests.support import wait_until

_PROGRAMS = ("ip", "nft", "unshare", "vde_switch", "wirefilter")
_LONGEST_COMMAND = 1800
_BOOT = """
hostname "$1"
mount --bind "$2" /tmp
mount -t tmpfs tmpfs /var/tmp
mount -t tmpfs tmpfs /dev/shm
cd /tmp
shift 2
"$@"
"""
"""Run in new namespaces, with the host's name, its disk and a command. The disk hides those of all other hosts."""
_DROP_EVERYTHING = """
table inet partition {
    chain incoming { type filter hook input priority 0; iif != lo drop; }
    chain outgoing { type filter hook postrouting priority 0; oif != lo drop; }
}
"""


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    namespace: str
    disk: Path
    """What the host sees as /tmp. It holds the host's home folder and its own copy of hardist."""

    def start(
        self, *command: object, environment: Mapping[str, str], **options: Any
    ) -> AbstractContextManager["subprocess.Popen[str]"]:
        """Run a program for the length of a block. It inherits no variable from this process."""
        path = f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin"
        variables = {"PATH": path, "HOME": "/tmp/home", "PYTHONPATH": "/tmp/software", "LANG": "C.UTF-8", **environment}
        words = "ip", "netns", "exec", self.namespace
        words += "unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--mount-proc", "--kill-child"
        cleared = "env", "-i", *(f"{name}={value}" for name, value in variables.items())
        return background(*words, *cleared, "sh", "-ec", _BOOT, "boot", self.name, self.disk, *command, **options)

    def run(self, *command: object, environment: Mapping[str, str]) -> str:
        """Run a program to its end, and return what it printed."""
        with self.start(*command, environment=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as program:
            output, _ = program.communicate(timeout=_LONGEST_COMMAND)
        if program.returncode:
            raise RuntimeError(f"{command[:2]} exited with {program.returncode} on {self.name}:\n{output}")
        return output

    def cut_off(self) -> None:
        """Drop every packet to and from the host. Its programs go on running, and nobody is told."""
        _run("ip", "netns", "exec", self.namespace, "nft", _DROP_EVERYTHING)


def lacking() -> list[str]:
    """List what this machine lacks in order to make hosts."""
    is_root = sys.platform == "linux" and os.geteuid() == 0
    return ([] if is_root else ["root on Linux"]) + [name for name in _PROGRAMS if not shutil.which(name)]


@contextmanager
def network(names: Sequence[str], round_trip_ms: float) -> Iterator[dict[str, Host]]:
    """Make a host for each name, all on one switch. Everything is removed at the end of the block."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hosts-", dir="/tmp")))
        prefix = f"hardist-{uuid.uuid4().hex[:8]}"
        switch = stack.enter_context(_namespace(f"{prefix}-switch"))
        _ip(switch, "link add lan up type bridge")
        hosts = {}
        for number, name in enumerate(names, start=1):
            namespace = stack.enter_context(_namespace(f"{prefix}-{name}"))
            host = hosts[name] = Host(name, f"10.0.0.{number}", namespace, folder / name)
            (host.disk / "home").mkdir(parents=True)
            shutil.copytree(Path(hardist.__file__).parent, host.disk / "software" / "hardist")
            _plug_in(host, switch, number)
            # A round trip passes through two links, in both directions.
            stack.enter_context(_delay(switch, number, folder / f"hub{number}", round_trip_ms / 4))
        yield hosts


@contextmanager
def _namespace(name: str) -> Iterator[str]:
    _run("ip", "netns", "add", name)
    try:
        _ip(name, "link set lo up")
        yield name
    finally:
        _run("ip", "netns", "delete", name)


def _plug_in(host: Host, switch: str, number: int) -> None:
    """Lead the host's link to the tap `nearN`, and the tap `farN` to the switch."""
    _ip(switch, f"link add port{number} up type bridge")
    _ip(switch, f"link add veth{number} type veth peer name eth0 netns {host.namespace}")
    _ip(switch, f"link set veth{number} master port{number} up")
    for tap, bridge in (f"near{number}", f"port{number}"), (f"far{number}", "lan"):
        _ip(switch, f"tuntap add {tap} mode tap")
        _ip(switch, f"link set {tap} master {bridge} up")
    _ip(host.namespace, f"address add {host.address}/24 dev eth0")
    _ip(host.namespace, "link set eth0 up")


@contextmanager
def _delay(switch: str, number: int, hub: Path, milliseconds: float) -> Iterator[None]:
    """Carry packets between a host's two taps. Both programs end when their input does, so it is kept open."""
    inside = "ip", "netns", "exec", switch
    with background(*inside, "vde_switch", "--hub", "--tap", f"near{number}", "--sock", hub, stdin=subprocess.PIPE):
        wait_until((hub / "ctl").exists, "vde_switch")
        with background(
            *inside, "wirefilter", "-v", f"{hub}:tap://far{number}", "-d", milliseconds, stdin=subprocess.PIPE
        ):
            yield


def _ip(namespace: str, command: str) -> None:
    _run("ip", "-netns", namespace, *command.split())


def _run(*command: str) -> None:
    subprocess.run(command, check=True, timeout=60)
