"""Runs the command on a real Ray cluster of two workers, and stops one while both are busy."""

import subprocess
import sys
import time

import psutil
from ray.cluster_utils import Cluster

SMALL = {"object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1"}

cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **SMALL})
workers = [cluster.add_node(num_cpus=1, **SMALL) for _ in range(2)]
with subprocess.Popen([sys.executable, "-m", "reprobisect", *sys.argv[1:], "--ray", cluster.address]) as sweep:
    while sweep.poll() is None:
        if sum(process.name().startswith("ray::_work") for process in psutil.process_iter(["name"])) == 2:
            cluster.remove_node(workers[0], allow_graceful=False)
            print("stopped a busy worker", file=sys.stderr)
            break
        time.sleep(0.1)
cluster.shutdown()
