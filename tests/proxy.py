"""A loopback proxy that loses some replies, after the server has acted."""

import random
import socket
import socketserver
import threading
from contextlib import suppress


class LossyProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port, share):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port, self.share, self.rng, self.lost = port, share, random.Random(0), 0
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy = self.server
        with socket.create_connection(("127.0.0.1", proxy.port)) as upstream:
            threading.Thread(target=self._forward, args=[upstream], daemon=True).start()
            while chunk := upstream.recv(2**16):
                if chunk.startswith(b"HTTP/") and proxy.rng.random() < proxy.share:
                    proxy.lost += 1
                    self.request.shutdown(socket.SHUT_RDWR)
                    return
                self.request.sendall(chunk)

    def _forward(self, upstream):
        with suppress(OSError):
            while chunk := self.request.recv(2**16):
                upstream.sendall(chunk)
