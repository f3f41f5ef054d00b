"""Stand-ins for the programs of NVIDIA's driver."""

import os
from pathlib import Path

GTX_1080, V100, T4 = ("NVIDIA GeForce GTX 1080", "6.1"), ("Tesla V100-SXM2-16GB", "7.0"), ("Tesla T4", "7.5")
H100, RTX_5090 = ("NVIDIA H100 80GB HBM3", "9.0"), ("NVIDIA GeForce RTX 5090", "12.0")


def put_on_path(monkeypatch, name, script):
    tool = Path("tools", name).absolute()
    tool.parent.mkdir(exist_ok=True)
    tool.write_text(f"#!/bin/sh\n{script}\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}:{os.environ['PATH']}")


def plug_in(monkeypatch, *cards, cuda="13.0", knows_capability=True):
    """As the real nvidia-smi does, this lists every card whatever CUDA_VISIBLE_DEVICES says."""
    report = f"\n==============NVSMI LOG==============\n\n{'CUDA Version':42}: {cuda}\n\n"
    for number, (name, _) in enumerate(cards):
        report += f"GPU 00000000:0{number}:00.0\n    {'Product Name':38}: {name}\n"
        report += f"    {'GPU UUID':38}: GPU-{str(number) * 8}-aaaa-bbbb-cccc-dddddddddddd\n"
    capabilities = "; ".join(f"echo {capability}" for _, capability in cards)
    refusal = """echo 'Field "compute_cap" is not a valid field to query.'; exit 2"""
    script = f"""case "$*" in
        -q) echo '{report}' ;;
        '--query-gpu=compute_cap --format=csv,noheader') {capabilities if knows_capability else refusal} ;;
        *) exit 2 ;;
    esac"""
    put_on_path(monkeypatch, "nvidia-smi", script)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
