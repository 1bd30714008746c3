"""Servers that a test starts on loopback. They end with its sandbox."""

import socket


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


class Redis:
    """A real redis-server, which stores nothing. `options` are more of its arguments."""

    def __init__(self, box, *options, port=None):
        self._box = box
        self._socket = box.new_path("redis").name
        self.port = port or free_port()
        argv = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        self.process = box.start([*argv, "--unixsocket", self._socket, *options])
        self.process.wait_for((box.path / self._socket).exists, "its socket")

    def url(self, name="job"):
        return f"redis://127.0.0.1:{self.port}/{name}"

    def call(self, *words):
        """Runs one command, and returns the lines of its answer."""
        result = self._box.run(["redis-cli", "-s", self._socket, *words])
        assert result.returncode == 0, result.stderr
        return [line for line in result.stdout.splitlines() if line]
