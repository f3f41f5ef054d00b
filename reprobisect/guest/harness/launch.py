"""Starting a program as several ranks."""


def _launch(processes: int) -> None:
    """As `torchrun` would, on loopback. It returns in each rank, while this process waits for them all."""
    import os
    import signal
    import socket
    import sys

    if "RANK" in os.environ:
        return
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(free.getsockname()[1]), OMP_NUM_THREADS="1")
    os.environ.update(WORLD_SIZE=str(processes), LOCAL_WORLD_SIZE=str(processes))
    if "torch" in sys.modules:  # It has read OMP_NUM_THREADS already.
        sys.modules["torch"].set_num_threads(1)
    running, failed = {}, []
    for rank in map(str, range(processes)):
        child = os.fork()
        if child == 0:
            os.environ.update(RANK=rank, LOCAL_RANK=rank)
            return
        running[child] = rank

    def stop(*_: object) -> None:
        for child in running:
            os.kill(child, signal.SIGKILL)

    signal.signal(signal.SIGALRM, stop)
    while running:
        child, status = os.wait()
        rank = running.pop(child)
        if status:
            failed.append((rank, status))
            signal.alarm(3)  # The others get a moment to fail in their own way.
    signal.alarm(0)
    for rank, status in failed[:1]:
        if os.WIFSIGNALED(status):  # A crash stays a crash.
            if os.WTERMSIG(status) != signal.SIGKILL:
                signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
            os.kill(os.getpid(), os.WTERMSIG(status))
        sys.exit(f"rank {rank} failed")
    sys.exit(0)
