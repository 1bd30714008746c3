"""A small cluster made from namespaces, and real Slurm on it.

Each machine has its own name, processes, shared memory and address, on a network that has no way
out. They share the file system. All that runs on them ends with the sandbox.
"""

import os

import pytest

from harness.process import namespaces, wait_until

HEAD = "head"
SUBNET = "10.99.0"


class Cluster:
    def __init__(self, box, nodes=2):
        if os.geteuid() != 0:
            pytest.skip("only root can make this cluster")
        self.box = box
        self.nodes = [f"node{number}" for number in range(nodes)]
        addresses = {name: f"{SUBNET}.{n + 1}" for n, name in enumerate([HEAD, *self.nodes])}
        lines = [f"{address} {name}\n" for name, address in addresses.items()]
        (box.path / "hosts").write_text("127.0.0.1 localhost\n" + "".join(lines))
        self._holders = {name: self._boot(name) for name in addresses}

        bridge = "ip link add name eth0 type bridge"
        if self.run(HEAD, bridge.split()).returncode != 0:
            pytest.skip("this machine has no network bridges")
        for node in self.nodes:
            # From outside their process namespaces, to name the other end.
            ends = f"name {node} netns {self._holders[HEAD]} type veth peer name eth0"
            cable = f"ip link add {ends} netns {self._holders[node]}"
            self._succeed(self.box.run([*namespaces("--net"), *cable.split()]))
            self.shell(HEAD, f"ip link set {node} master eth0 up")
        for name, address in addresses.items():
            self.shell(name, f"ip address add {address}/24 dev eth0; ip link set eth0 up")

    def _boot(self, name):
        """Returns the id of the process that holds the machine's namespaces."""
        # The shell is process 1, and reaps orphans while it waits.
        init = """set -e; hostname $0; ip link set lo up; mount --bind hosts /etc/hosts
            for folder in /dev/shm /run; do mount -t tmpfs none $folder; done
            echo booted; sleep infinity"""
        flags = ["--uts", "--mount", "--net", "--pid", "--fork", "--mount-proc"]
        holder = self.box.start([*namespaces(*flags), "sh", "-c", init, name])
        holder.wait_for_output("booted")
        return holder.pid

    @staticmethod
    def _succeed(result):
        assert result.returncode == 0, result.stderr
        return result.stdout

    def start(self, name, argv, env=None):
        holder = self._holders[name]
        enter = ["nsenter", f"--target={holder}", "--uts", "--mount", "--net", "--wd"]
        return self.box.start([*enter, f"--pid=/proc/{holder}/ns/pid_for_children", *argv], env)

    def run(self, name, argv, env=None):
        return self.start(name, argv, env).wait()

    def shell(self, name, script):
        return self._succeed(self.run(name, ["sh", "-ec", script]))

    def start_redis(self, password):
        """Returns the start of its URL."""
        argv = ["redis-server", "--save", "", "--requirepass", password]
        self.start(HEAD, argv).wait_for_output("Ready to accept connections")
        return f"redis://{HEAD}:6379"

    def start_slurm(self):
        """Afterwards, srun and sbatch work on the head."""
        folder = self.box.path / "slurm"
        folder.mkdir()
        settings = f"""
            ClusterName=test
            SlurmctldHost={HEAD}
            SlurmUser=root
            StateSaveLocation={folder}
            SlurmdSpoolDir=/run/slurmd
            ProctrackType=proctrack/linuxproc
            SelectType=select/cons_tres
            SlurmdParameters=config_overrides
            ReturnToService=2
            MailProg=/bin/true
            NodeName={",".join(self.nodes)} CPUs=4
            PartitionName=all Nodes=ALL Default=YES
            """
        (folder / "slurm.conf").write_text(settings)
        self.box.env["SLURM_CONF"] = str(folder / "slurm.conf")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = "--pid-file=/run/munged.pid --seed-file=/run/munged.seed"
        for name in [HEAD, *self.nodes]:
            munge = f"mkdir /run/munge; exec munged -F --key-file={folder}/munge.key {files}"
            self.start(name, ["sh", "-c", munge]).wait_for_output("work thread")
        self.start(HEAD, ["slurmctld", "-D"]).wait_for_output("Running as primary")
        for node in self.nodes:
            self.start(node, ["slurmd", "-D"])
        idle = "sinfo --noheader --Node --format=%t"
        wait_until(lambda: self.shell(HEAD, idle).split() == ["idle"] * len(self.nodes), "nodes")
