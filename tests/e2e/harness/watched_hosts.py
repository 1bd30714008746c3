"""Hosts made from namespaces. Each has its own name, shared memory, watchdog and output."""

import json
import os
import re

from harness.paths import CLWATCH
from harness.process import namespaces, wait_until
from harness.servers import Redis

_BECOME_HOST = 'hostname "$0" && mount -t tmpfs none /dev/shm && exec "$@"'


def on_host(name, argv):
    """The command line that runs `argv` on a new host of that name."""
    flags = ("--map-root-user", "--uts", "--mount")
    return [*namespaces(*flags), "sh", "-c", _BECOME_HOST, name, *argv]


def as_ranks(numbers, size, argv):
    """The command line that runs `argv` once for each of these ranks, as a launcher would."""
    each = " ".join(f'RANK={n} OMPI_COMM_WORLD_RANK={n} "$@" &' for n in numbers)
    return ["sh", "-c", f"export WORLD_SIZE={size}; {each} wait", "sh", *argv]


class WatchedHosts:
    """`place` is where the watchdogs meet: "folder", "redis", or None if they do not."""

    def __init__(self, box, place):
        self._box = box
        self._place = place
        self.redis = Redis(box) if place == "redis" else None
        self.hosts = []

    def trace_of(self, host):
        return self._box.path / ("trace" if self._place == "folder" else f"trace{host}")

    @property
    def traces(self):
        return sorted({self.trace_of(host) for host in range(len(self.hosts))})

    def add_host(self, argv, *options, env=None):
        host = len(self.hosts)
        meet = ["--meet", self.redis.url()] if self.redis else []
        hook = ["--on-finding", f"cat >> findings{host}"]
        run = [CLWATCH, "run", "--out", self.trace_of(host), *meet, *hook, *options, "--", *argv]
        self.hosts.append(self._box.start(on_host(f"node{host}", run), env))

    def start(self, layout, argv, *options, env=None):
        """Starts a host for each list of ranks in `layout`."""
        size = sum(map(len, layout))
        for numbers in layout:
            self.add_host(as_ranks(numbers, size, argv), *options, env=env)

    def await_registration(self):
        """Waits until every watchdog has told the meeting place of its ranks."""

        def registered():
            if self.redis:
                return len(self.redis.call("keys", "*:hosts/*"))
            return len(list(self.trace_of(0).glob("meeting/hosts/[0-9]*")))

        wait_until(lambda: registered() >= len(self.hosts), "all watchdogs at the meeting place")

    def findings(self, host):
        """What --on-finding has been given on that host."""
        path = self._box.path / f"findings{host}"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    def await_finding(self, host, words, severity="error"):
        def found():
            matches = [each for each in self.findings(host) if words in each["summary"]]
            return next((each for each in matches if each["severity"] == severity), None)

        return self.hosts[host].wait_for(found, f"{words!r} on node{host}")

    def headlines(self, tag):
        """The announcements with that tag, in the output of all hosts."""
        outputs = "".join(host.stderr for host in self.hosts)
        return re.findall(rf"^{tag} +(.*)", outputs, re.MULTILINE)

    def signal_host(self, host, number):
        """Sends the signal to the watchdog and to all that it has started."""
        for pid in self.hosts[host].family():
            os.kill(pid, number)

    def statuses(self):
        return [host.wait().returncode for host in self.hosts]
