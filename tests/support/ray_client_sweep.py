"""Runs the command through a `ray://` address, on two real nodes. The smaller claims to have a GPU."""

import os
import subprocess
import sys

from ray.cluster_utils import Cluster

PORT = 10001
NODE = {"object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1"}

# Ray starts a server for each client by forking from a gRPC thread, which gRPC's fork handlers may not survive.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
cluster = Cluster(
    initialize_head=True,
    head_node_args={"include_dashboard": False, "ray_client_server_port": PORT, "num_cpus": 2, "num_gpus": 0, **NODE},
)
cluster.add_node(num_cpus=1, num_gpus=1, **NODE)
subprocess.run(
    [sys.executable, "-m", "reprobisect", *sys.argv[1:], "--jobs=2", "--budget=200", "--ray", f"ray://127.0.0.1:{PORT}"]
)
cluster.shutdown()
