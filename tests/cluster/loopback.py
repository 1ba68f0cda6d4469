"""A real Ray cluster that never leaves this machine's loopback interface."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

HOST = "127.0.0.1"
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Off, on any system, Ray takes loopback for its address and does not look for a route to the internet.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    # torch asks the name server for the names of its peers, loopback included.
    "RES_OPTIONS": "attempts:0",
}


class Cluster:
    """A head with no cores. Drivers need `environment`."""

    def __init__(self):
        # Ray's socket paths must be short, which pytest's folders are not.
        self.home = Path(tempfile.mkdtemp(prefix="ray"))
        own = {"RAY_TMPDIR": str(self.home), "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        self.environment = os.environ | QUIET | own
        with socket.create_server((HOST, 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"{HOST}:{self.port}"
        self.nodes = []
        self._started = []

    def start(self, nodes):
        self._launch(gcs_server_port=self.port, num_cpus=0, num_gpus=0)
        # One at a time: nodes that start together choose the same names for their sockets.
        for _ in range(nodes):
            self.nodes.append(self._launch(gcs_address=self.address, num_cpus=1, num_gpus=0))
        return self

    def kill(self, node):
        """As a power cut would."""
        self.nodes.remove(node)
        _kill_tree(node)

    def scratch(self, node):
        return self.home / f"scratch-{self._started.index(node)}"

    def processes(self):
        return [
            child for node in self._started if node.poll() is None for child in psutil.Process(node.pid).children(True)
        ]

    def close(self):
        for node in reversed(self._started):
            _kill_tree(node)
        shutil.rmtree(self.home, ignore_errors=True)

    def _launch(self, **parameters):
        scratch = self.home / f"scratch-{len(self._started)}"
        scratch.mkdir()
        node = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("ray_node.py"), json.dumps(parameters)],
            env=self.environment | {"TMPDIR": str(scratch)},
            cwd=scratch,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._started.append(node)
        assert b"started\n" in node.stdout
        return node


def _kill_tree(node):
    if node.poll() is None:
        root = psutil.Process(node.pid)
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    with node:
        node.wait()
