"""One node of the loopback cluster, started as `ray.cluster_utils` does it. It lives until its input closes.

`ray start` cannot serve: held to loopback, it starts no second node.
"""

import json
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams


class QuietNode(Node):
    def start_api_server(self, **_):
        """Even with the dashboard and statistics off, this server asks the clouds' metadata addresses where it is,
        and reports that statistics are off. Nothing here needs it.
        """
        self._webui_url = ""


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    parameters = RayParams(
        node_ip_address="127.0.0.1",
        # Declared, so that Ray does not look for them.
        resources={"TPU": 0},
        object_store_memory=200_000_000,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        node_manager_port=0,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=0,
        **given,
    )
    node = QuietNode(parameters, head="gcs_address" not in given, spawn_reaper=False)
    print("started", flush=True)
    sys.stdin.read()
