"""Rafter's ceilings beside what PyTorch's own kernels reach, in GB/s (10^9 bytes)."""

import json
import subprocess
import sys

import torch

from timing import median_seconds, parse_device


def main() -> None:
    device, quick = parse_device(__doc__, gpu_sized=False)
    xo = 256 if quick else 1024
    command = [sys.executable, "-m", "rafter", "bandwidth", str(device), f"--xo={xo}", "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    own = report["ceilings"] | {"sum over k": report["sweep"]["best"]["rate"]}

    source = torch.randn(own["bytes"] // 4, device=device)
    target = torch.empty_like(source)
    a = torch.randn(xo, 64, 4096, device=device)
    b = torch.empty(xo, 4096, device=device)
    peers = {
        "read": (source.sum, source.nbytes),
        "write": (lambda: target.fill_(1.5), source.nbytes),
        "copy": (lambda: target.copy_(source), 2 * source.nbytes),
        "sum over k": (lambda: torch.sum(a, dim=1, out=b), a.nbytes + b.nbytes),
    }
    seconds = median_seconds({name: work for name, (work, _) in peers.items()}, device)
    print(f"{'GB/s':12}{'rafter':>9}{'pytorch':>9}{'ratio':>7}")
    for name, (_, size) in peers.items():
        rate, peer = own[name]["median"] / 1e9, size / seconds[name] / 1e9
        print(f"{name:12}{rate:9.1f}{peer:9.1f}{rate / peer:7.3f}")


if __name__ == "__main__":
    main()
