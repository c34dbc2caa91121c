#!/usr/bin/env python3
"""Times the controller on real test nodes, beside pdsh with the same SSH settings. Needs root.

tests/bench/nodes.py target/release/shakedown /usr/bin/pdsh [NODES]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

import measure

CLUSTER = str(Path(__file__).resolve().parent.parent / "cluster")
ROUNDS = 3
SUITE = "tests: [custom]\niterations: 15\ncustom: {nothing: {command: ['true']}}\n"


def on_controller(command: Sequence[str | Path]) -> measure.Cost:
    cost = measure.run([CLUSTER, "run", *command])
    if cost.code != 0:
        sys.exit(f"{command} gave exit {cost.code}")
    return cost


def show(what: str, seconds: list[float]) -> None:
    print(f"{statistics.median(seconds):7.3f} s ({min(seconds):.3f} to {max(seconds):.3f})  {what}")


def bare_loops(nodes: int) -> list[float]:
    """The least that starting a program on every node costs: a shell waits on each, and nothing is watched or kept."""
    loop = "echo; while read -r _; do /bin/true; echo; done"
    with ExitStack() as stack:
        pipes = []
        for number in range(nodes):
            command = [CLUSTER, "run", "ssh", "-T", f"n{number + 1}", loop]
            ssh = stack.enter_context(subprocess.Popen(command, stdin=PIPE, stdout=PIPE, bufsize=0))
            assert ssh.stdin and ssh.stdout and ssh.stdout.read(1)
            pipes.append((ssh.stdin, ssh.stdout))
        times = []
        for _ in range(ROUNDS * 5):
            start = time.monotonic()
            for question, _ in pipes:
                question.write(b"\n")
            assert all(answer.read(1) for _, answer in pipes)
            times.append(time.monotonic() - start)
        return times


def compare(shakedown: str, pdsh: str, hosts: str, folder: Path) -> None:
    peer = [pdsh, "-S", "-R", "ssh", "-f", "64", "-w", hosts, "true"]
    discover = [shakedown, "discover", hosts]
    show("discover, sending the agent", [on_controller(discover).seconds])
    pairs = [(on_controller(discover).seconds, on_controller(peer).seconds) for _ in range(ROUNDS)]
    show("discover, agent cached", [pair[0] for pair in pairs])
    show("pdsh true", [pair[1] for pair in pairs])

    (folder / "suite.yaml").write_text(SUITE)
    shared = f"-o ControlMaster=auto -o ControlPersist=600 -o ControlPath={folder}/%h"
    over_open = ["env", f"PDSH_SSH_ARGS_APPEND={shared}", *peer]
    on_controller(over_open)
    trips, firsts, jobs, peers, megabytes = [], [], [], [], 0.0
    for _ in range(ROUNDS):
        command = [shakedown, "run-all", "--gpus", "0", "--suite", str(folder / "suite.yaml"), str(folder / "logs")]
        megabytes = max(megabytes, on_controller([*command, hosts]).megabytes)
        last = {kind: moment for moment, kind, _ in measure.records(folder / "logs")}
        # Claiming the nodes and preparing them.
        trips.append((last["prepared"] - last["planned"]) / 2)
        steps = [seconds for _, _, seconds in measure.steps(folder / "logs")]
        firsts.append(steps[0])
        jobs += steps
        # The agents' sessions end meanwhile, which would slow the peer down.
        time.sleep(3)
        peers += [on_controller(over_open).seconds for _ in range(ROUNDS)]
    show("a request to every agent and back", trips)
    show("a step that runs `true` as a supervised job on every node, with its log", jobs)
    show("the first of those in each run, which starts the job processes", firsts)
    show("pdsh true over open connections", peers)
    print(f"controller: {megabytes:.0f} MB")


def main(shakedown: str, pdsh: str, nodes: str = "200") -> None:
    os.environ["CLUSTER"] = "/var/lib/shakedown-test/nodes"
    try:
        subprocess.run([CLUSTER, "up", *(f"n{number + 1}:bare" for number in range(int(nodes)))], check=True)
        with tempfile.TemporaryDirectory() as folder:
            compare(shakedown, pdsh, f"n[1-{nodes}]", Path(folder))
        show("a shell loop on each node that starts /bin/true for each line", bare_loops(int(nodes)))
    finally:
        subprocess.run([CLUSTER, "down"], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
