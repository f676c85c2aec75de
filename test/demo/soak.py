#!/usr/bin/env python3
"""Churns connections through demo/work_queue on loopback, and fails unless what it holds stays flat."""

import argparse
import random
import re
import signal
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

from queue_client import PATIENCE, Client, array, descriptors, eventually, port_of

LINGERING = 200  # connections that are open at any time
SAMPLES = 20
WARM_UP = 4  # samples in which the heap and the stack pool reach their working size
# Under four bytes a connection between the samples that a default run compares; a leaked block takes 32.
SLACK_KIB = 384


class Sample(NamedTuple):
    resident_kib: int
    page_tables_kib: int
    mappings: int
    descriptors: int


def sample(server: "subprocess.Popen[bytes]") -> Sample:
    def kibibytes(file: str, field: str) -> int:
        return int(re.findall(rf"^{field}:\s*(\d+)", Path(f"/proc/{server.pid}/{file}").read_text(), re.M)[0])

    mappings = Path(f"/proc/{server.pid}/maps").read_text().count("\n")
    return Sample(kibibytes("smaps_rollup", "Rss"), kibibytes("status", "VmPTE"), mappings, descriptors(server))


class Churn:
    """Each client does one thing, stays while `LINGERING` others come, and then closes or resets."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.producer = Client(port)
        self.open: deque[tuple[Client, bytes | None]] = deque()
        self.choose = random.Random(1)
        self.count = 0

    def push_and_pop(self, client: Client, key: str, item: bytes) -> bytes | None:
        assert client.ask(array("RPUSH", key, item)) == b":1\r\n"
        assert client.ask(array("LPOP", key, "1")) == array(item)
        return None

    def wait_and_be_served(self, client: Client, key: str, item: bytes) -> bytes | None:
        client.block("BLPOP", key, "3600")
        assert self.producer.ask(array("RPUSH", key, item)) == b":1\r\n"
        return array(key, item)

    def time_out(self, client: Client, key: str, _item: bytes) -> bytes | None:
        client.block("BRPOP", key, "0.02")
        return b"*-1\r\n"

    def abandon_a_wait(self, client: Client, key: str, _item: bytes) -> bytes | None:
        client.block("BLPOP", key, "shared", self.choose.choice(["0", "3600"]))
        return None

    def send_half(self, client: Client, key: str, item: bytes) -> bytes | None:
        request = array("RPUSH", key, item)
        client.socket.sendall(request[: self.choose.randrange(len(request))])
        return None

    def talk_nonsense(self, client: Client, _key: str, _item: bytes) -> bytes | None:
        assert client.ask(b"*x\r\n").startswith(b"-ERR Protocol error")
        return b""

    def step(self) -> None:
        # In turn and not by chance, so that the server has the same load at every sample.
        kinds = (
            self.push_and_pop,
            self.wait_and_be_served,
            self.time_out,
            self.abandon_a_wait,
            self.send_half,
            self.talk_nonsense,
        )
        self.count += 1
        item = b"x" * (40_000 if self.count % 25 == 0 else 100)  # some outgrow a connection's buffers
        client = Client(self.port)
        self.open.append((client, kinds[self.count % len(kinds)](client, f"key {self.count}", item)))
        if len(self.open) > LINGERING:
            self.leave()

    def leave(self) -> None:
        client, reply = self.open.popleft()
        assert reply is None or client.reply() == reply
        self.choose.choice([client.close, client.reset])()

    def finish(self) -> None:
        while self.open:
            self.leave()
        self.producer.close()


def soak(server: "subprocess.Popen[bytes]", seconds: float, rate: int) -> list[Sample]:
    port = port_of(server)
    churn = Churn(port)
    assert churn.producer.ask(b"PING\r\n") == b"+PONG\r\n"
    idle_descriptors = descriptors(server) - 1
    samples: list[Sample] = []
    start = time.monotonic()
    print("seconds", "connections", *Sample._fields, sep="\t")
    while len(samples) < SAMPLES:
        began = time.monotonic()
        for _ in range(10):
            churn.step()
        time.sleep(max(0, began + 10 / rate - time.monotonic()))
        if began - start >= seconds * (len(samples) + 1) / SAMPLES:
            samples.append(sample(server))
            print(round(began - start), churn.count, *samples[-1], sep="\t", flush=True)
    churn.finish()
    eventually(lambda: descriptors(server) == idle_descriptors)
    server.send_signal(signal.SIGINT)
    assert server.wait(PATIENCE) == 0
    return samples


def growth(samples: list[Sample]) -> list[str]:
    """Compares the least of the last samples with the most of the first: a leak lifts the floor."""
    first, last = samples[WARM_UP : 2 * WARM_UP], samples[-WARM_UP:]
    slack = Sample(resident_kib=SLACK_KIB, page_tables_kib=32, mappings=4, descriptors=4)
    return [
        f"{name} grew from {max(before)} to {min(after)}"
        for name, allowed, before, after in zip(Sample._fields, slack, zip(*first), zip(*last), strict=True)
        if min(after) > max(before) + allowed
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_queue", help="the demo's executable")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rate", type=int, default=400, help="connections a second, at most")
    settings = parser.parse_args()
    if not (settings.seconds > 0 and settings.rate > 0):
        parser.error("--seconds and --rate must be above zero")
    with subprocess.Popen([settings.work_queue, "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            faults = growth(soak(server, settings.seconds, settings.rate))
        finally:
            server.kill()
    print("\n".join(faults) or "flat")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
