"""A private server in a child process, for examples, benchmarks and tests."""

import subprocess
import sys
from pathlib import Path
from typing import Self


class ServerProcess:
    """Serves an SQLite file on a free loopback port, and keeps that port when it is started again."""

    def __init__(self, database: Path) -> None:
        self.database, self.port = database, 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def start(self) -> None:
        options = ["--host=127.0.0.1", f"--port={self.port}", f"--database=sqlite:///{self.database}"]
        command = [sys.executable, "-m", "asktell", "serve", *options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        assert self.process.stdout
        with self.process.stdout as output:
            address = next((line for line in output if line.startswith(b"Address:")), None)
        if address is None:
            raise RuntimeError(f"the server ended with the code {self.process.wait()} before it could serve")
        self.port = int(address.rpartition(b":")[2])

    def kill(self) -> None:
        """End it at once, as a crash would."""
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()
