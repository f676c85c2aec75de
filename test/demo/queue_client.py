"""What the scripts that drive demo/work_queue have in common."""

import socket
import struct
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

HOST = "127.0.0.1"
PATIENCE = 60


def array(*words: str | bytes) -> bytes:
    encoded = [word.encode() if isinstance(word, str) else word for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in encoded)


def eventually(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def port_of(server: "subprocess.Popen[bytes]") -> int:
    """Waits until the server listens."""
    assert server.stdout
    return int(server.stdout.readline().rpartition(b":")[2])


def descriptors(server: "subprocess.Popen[bytes]") -> int:
    return len(list(Path(f"/proc/{server.pid}/fd").iterdir()))


class Client:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection((HOST, port), timeout=PATIENCE)
        self.input = self.socket.makefile("rb")

    def close(self) -> None:
        self.input.close()
        self.socket.close()

    def reset(self) -> None:
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def reply(self) -> bytes:
        line = self.input.readline()
        if line.startswith(b"$") and int(line[1:]) >= 0:
            return line + self.input.read(int(line[1:]) + 2)
        if line.startswith(b"*"):
            return line + b"".join(self.reply() for _ in range(int(line[1:])))
        return line

    def ask(self, request: bytes) -> bytes:
        self.socket.sendall(request)
        return self.reply()

    def block(self, *words: str) -> "Client":
        """Returns once the server has the client waiting: it answers the PING only then."""
        assert self.ask(array("PING") + array(*words)) == b"+PONG\r\n"
        return self
