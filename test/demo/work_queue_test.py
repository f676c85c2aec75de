"""Drives demo/work_queue with Redis's own clients, and compares its replies with redis-server's."""

import random
import re
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from queue_client import HOST, PATIENCE, Client, array, descriptors, eventually, port_of

WORK_QUEUE = sys.argv.pop(1)


class WorkQueue(unittest.TestCase):
    def setUp(self) -> None:
        self.server = self.start([WORK_QUEUE, "--port", "0"])
        self.port = port_of(self.server)

    def tearDown(self) -> None:
        self.connect().block("BLPOP", "never", "0")
        self.server.send_signal(signal.SIGINT)
        _, errors = self.server.communicate(timeout=PATIENCE)
        self.assertEqual((self.server.returncode, errors), (0, b""))

    def start(self, command: list[str]) -> "subprocess.Popen[bytes]":
        process = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self.addCleanup(process.kill)
        return process

    def start_redis(self) -> int:
        # Holding the port, with the option that Redis uses too, keeps others from being given it.
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        port: int = holder.getsockname()[1]
        folder = self.enterContext(tempfile.TemporaryDirectory())
        redis = self.start(["redis-server", "--bind", HOST, "--port", str(port), "--save", "", "--dir", folder])
        assert redis.stdout and any(b"Ready to accept" in line for line in redis.stdout)
        return port

    def connect(self, port: int | None = None) -> Client:
        client = Client(port or self.port)
        self.addCleanup(client.close)
        return client

    def tool(self, name: str, *arguments: str) -> "subprocess.Popen[bytes]":
        return self.start([name, "-h", HOST, "-p", str(self.port), *arguments])

    def output(self, name: str, *arguments: str) -> bytes:
        process = self.tool(name, *arguments)
        output, errors = process.communicate(timeout=PATIENCE)
        self.assertEqual(process.returncode, 0, errors)
        return output

    def test_redis_cli_produces_and_consumes(self) -> None:
        consumer = self.tool("redis-cli", "BRPOP", "jobs", "0")
        self.assertEqual(self.output("redis-cli", "LPUSH", "jobs", "first", "second"), b"2\n")
        self.assertEqual(consumer.communicate(timeout=PATIENCE)[0], b"jobs\nfirst\n")
        self.assertEqual(self.output("redis-cli", "RPOP", "jobs"), b"second\n")

    def test_redis_benchmark_loses_nothing_pipelined_or_not(self) -> None:
        for depth in ("1", "20"):
            for tests, left in (("ping,lpush,rpush", b"4000\n"), ("lpop,rpop", b"0\n")):
                self.output("redis-benchmark", "-q", "-n", "2000", "-c", "10", "-P", depth, "-t", tests)
                self.assertEqual(self.output("redis-cli", "LLEN", "mylist"), left)

    def test_replies_are_those_of_redis(self) -> None:
        ours, theirs = self.connect(), self.connect(self.start_redis())
        requests = [
            *(array(name, *"abc"[:count]) for name in ("PING", "LLEN", "lpop", "BRPOP") for count in range(4)),
            *(array("RPOP", "k", count) for count in ("0", "-1", "1.5", "", "9" * 30)),
            *(array("BLPOP", "k", timeout) for timeout in ("-1", "nan", "", "1x", "0.01")),
            array("RPUSH", "k"),
            array("nonsense", "a\r\n+OK", "x" * 200, "more"),
            array("RPUSH", b"\0\r\n", b"", bytes(range(256)) * 500),
            array("LPOP", b"\0\r\n", "5"),
            b"\r\n*0\r\n*-1\r\n  ping \t hello\n",
            b'RPUSH q "a b\\x41\\n\\"\\xzz" \'it\\\'s \\n\' "" pre"fix" back\\slash\r\n',
            b"LPOP q 9\r\n",
        ]
        choose = random.Random(1)
        for step in range(1500):
            key, side = choose.choice("abc"), choose.choice("LR")
            requests += choose.choices(
                [
                    array(f"{side}PUSH", key, *(f"{step}.{i}" for i in range(choose.randint(1, 3)))),
                    array(f"{side}POP", key),
                    array(f"{side}POP", key, str(choose.randrange(4))),
                    f"LLEN {key}\r\n".encode(),
                ]
            )
            if step % 50 == 0:
                requests += [array("RPUSH", key, "sure"), array(f"B{side}POP", "none", "b", "a", "c", "0")]
        for request in requests:
            self.assertEqual(ours.ask(request), theirs.ask(request), request[:80])

    def test_malformed_requests_get_the_error_of_redis_and_end_only_their_connection(self) -> None:
        redis, bystander = self.start_redis(), self.connect()
        for request in (
            b"*x\r\n",
            b"*99999999999\r\n",
            b"*1\r\n+PING\r\n",
            b"*1\r\n$-5\r\n",
            b"*1\r\n$999999999999\r\n",
            b'PING "open\r\n',
            b'PING "shut"tight\r\n',
            b"x" * (64 * 1024 + 1),
        ):
            client = self.connect()
            self.assertEqual(client.ask(request), self.connect(redis).ask(request), request[:80])
            self.assertEqual(client.reply(), b"")
        self.assertEqual(bystander.ask(b"PING\r\n"), b"+PONG\r\n")

    def test_blocked_consumers_are_served_in_order_before_anybody_else(self) -> None:
        for port in (self.port, self.start_redis()):
            consumers = [self.connect(port).block("BLPOP", "other", "jobs", "jobs", "0") for _ in range(4)]
            producer = self.connect(port)
            self.assertEqual(producer.ask(b"RPUSH jobs 0 1 2\r\nLPOP jobs\r\nRPUSH other 3 4\r\n"), b":3\r\n")
            self.assertEqual([producer.reply(), producer.reply()], [b"$-1\r\n", b":2\r\n"])
            expected = [array("jobs", "0"), array("jobs", "1"), array("jobs", "2"), array("other", "3")]
            self.assertEqual([consumer.reply() for consumer in consumers], expected)

    def test_a_consumer_that_timed_out_or_hung_up_takes_no_item(self) -> None:
        start = time.monotonic()
        self.assertEqual(self.connect().block("BLPOP", "jobs", "0.05").reply(), b"*-1\r\n")
        self.assertGreaterEqual(time.monotonic() - start, 0.05)
        closes, resets, stays = (self.connect().block("BLPOP", "jobs", "0") for _ in range(3))
        producer = self.connect()
        producer.ask(b"PING\r\n")
        # Stopped, the server meets the push and the hang-ups in one turn, with the push first.
        self.server.send_signal(signal.SIGSTOP)
        eventually(lambda: Path(f"/proc/{self.server.pid}/stat").read_text().rpartition(")")[2].split()[0] == "T")
        producer.socket.sendall(b"RPUSH jobs a b\r\n")
        closes.socket.sendall(b"LPOP jobs\r\n")
        closes.close()
        resets.reset()
        self.server.send_signal(signal.SIGCONT)
        self.assertEqual(stays.reply(), array("jobs", "a"))
        self.assertEqual([producer.reply(), producer.ask(b"LLEN jobs\r\n")], [b":2\r\n", b":1\r\n"])

    def test_a_request_may_come_a_byte_at_a_time_or_never_finish(self) -> None:
        client = self.connect()
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        request = array("RPUSH", "jobs", "item")
        for length in range(len(request)):
            client.socket.sendall(request[length : length + 1])
            quitter = self.connect()
            quitter.socket.sendall(request[:length])
            quitter.socket.shutdown(socket.SHUT_WR)
            self.assertEqual(quitter.reply(), b"")
        self.assertEqual(client.reply(), b":1\r\n")

    def test_a_client_that_never_reads_is_held_back_and_holds_up_nobody(self) -> None:
        hog = self.connect()
        hog.socket.settimeout(0.3)
        request = array("PING", "x" * 100_000)
        with self.assertRaises(TimeoutError):
            for _ in range(2000):  # far more than the kernel's buffers hold
                hog.socket.sendall(request)
        self.assertEqual(self.connect().ask(b"PING\r\n"), b"+PONG\r\n")
        before = descriptors(self.server)
        hog.reset()
        eventually(lambda: descriptors(self.server) == before - 1)

    def test_with_no_descriptors_left_it_serves_its_clients_and_later_accepts_again(self) -> None:
        existing = self.connect()
        existing.ask(b"PING\r\n")
        limits = resource.prlimit(self.server.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(self.server.pid, resource.RLIMIT_NOFILE, (descriptors(self.server), limits[1]))
        queued = self.connect()
        queued.socket.sendall(b"LPOP jobs\r\n")
        assert self.server.stderr
        self.assertRegex(self.server.stderr.readline(), re.escape(f"{HOST}:{self.port}: Too many open".encode()))
        self.assertEqual(existing.ask(b"RPUSH jobs a\r\n"), b":1\r\n")
        resource.prlimit(self.server.pid, resource.RLIMIT_NOFILE, limits)
        self.assertEqual(queued.reply(), b"$1\r\na\r\n")

    def test_bad_arguments_and_a_taken_port_are_errors_that_say_so(self) -> None:
        for arguments, words in (
            (["--port", "65536"], b"--port needs a number"),
            (["--prot", "1"], b"usage"),
            (["--port", str(self.port)], f"cannot bind {HOST}:{self.port}".encode()),
        ):
            run = subprocess.run([WORK_QUEUE, *arguments], capture_output=True, timeout=PATIENCE, check=False)
            self.assertEqual(run.returncode, 1)
            self.assertIn(words, run.stderr)


if __name__ == "__main__":
    unittest.main()
