#!/usr/bin/env python3
"""Times the verdict of a job on many hosts, which are made from namespaces.

Each host has a watchdog and --per-host ranks. After --steps sound all-reduces, rank 13 is late.
"""

import argparse
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

LATE_RANK, STALL_AFTER = 13, 5
BECOME_HOST = 'hostname "$0" && mount -t tmpfs none /dev/shm && exec "$@"'


def start_host(options: argparse.Namespace, scratch: Path, host: int) -> subprocess.Popen[bytes]:
    build = options.build.resolve()
    place = (
        ["--out", f"trace{host}", "--meet", options.meet] if options.meet else ["--out", "trace"]
    )
    # The hook tells when each host has the verdict, also one that does not print it.
    hook = f"grep -q 'rank {LATE_RANK} has not come' && touch right.{host} || touch wrong.{host}"
    watchdog = [build / "bin/clwatch", "run", *place, "--on-finding", hook, "--"]
    ranks = [host * options.per_host, options.per_host, options.ranks, options.steps]
    job = [build / "tests/bin/many_ranks", build / "tests/lib/collective/libnull_nccl.so", *ranks]
    namespaces = ["unshare", "--map-root-user", "--uts", "--mount"]
    argv = [*namespaces, "sh", "-c", BECOME_HOST, f"node{host}", *watchdog, *job]
    with (scratch / f"output.{host}").open("wb") as output:
        return subprocess.Popen(
            [str(word) for word in argv],
            cwd=scratch,
            env=os.environ | {"LATE": str(LATE_RANK)},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("gave up waiting")
        time.sleep(0.1)


def time_verdict(hosts: list[subprocess.Popen[bytes]], scratch: Path) -> None:
    def outputs() -> str:
        return "".join(path.read_text() for path in scratch.glob("output.*"))

    wait_until(lambda: outputs().count("ready\n") == len(hosts), 600)
    time.sleep(STALL_AFTER)  # For the watchdogs to read the history to its end.
    before = [processor_seconds(host.pid) for host in hosts]
    (scratch / "go").touch()
    limit = (scratch / "go").stat().st_mtime + STALL_AFTER
    wait_until(lambda: len(list(scratch.glob("right.*"))) == len(hosts), 60)
    used = [processor_seconds(host.pid) - start for host, start in zip(hosts, before, strict=True)]
    delays = [path.stat().st_mtime - limit for path in scratch.glob("right.*")]
    sizes = [path.stat().st_size for path in scratch.glob("trace/meeting/hosts/*")]
    print(f"verdict after the limit: first host {min(delays):.2f} s, last {max(delays):.2f} s")
    print(
        f"processor time of a watchdog from the stall on: mean {sum(used) / len(used):.2f} s,",
        end="",
    )
    print(f" most {max(used):.2f} s")
    print(f"announcements: {outputs().count('has not come')}", end="; ")
    print(f"hosts with another finding: {len(list(scratch.glob('wrong.*')))}")
    if sizes:
        print(f"largest snapshot of a host: {max(sizes)} bytes")


def time_report(build: Path, scratch: Path, *flags: str) -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    argv = [str(build / "bin/clinspect"), "report", *flags, *map(str, scratch.glob("trace*"))]
    text = subprocess.run(argv, capture_output=True, text=True, check=False).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        "clinspect report", *flags, f"{seconds:.2f} s of processor time:", text.partition("\n")[0]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--ranks", type=int, default=256)
    parser.add_argument("--per-host", type=int, default=8)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--meet", metavar="URL", help="a Redis server, in place of a shared folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        hosts = [start_host(options, scratch, n) for n in range(options.ranks // options.per_host)]
        try:
            time_verdict(hosts, scratch)
        finally:
            for host in hosts:
                os.killpg(host.pid, signal.SIGTERM)
            for host in hosts:
                host.wait()
        time_report(options.build, scratch)
        time_report(options.build, scratch, "--all")


if __name__ == "__main__":
    main()
