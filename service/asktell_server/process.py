"""A private server in a child process, for examples, benchmarks and tests."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Self

import httpx


class ServerProcess:
    """Serves a file or a database's URL on a free loopback port, which it keeps when started again."""

    def __init__(self, database: Path | str, *options: str) -> None:
        self.database = database if isinstance(database, str) else f"sqlite:///{database}"
        self.port, self._options = 0, options

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def start(self) -> None:
        options = ["--host=127.0.0.1", f"--port={self.port}", "--workers=1", "--log-level=warning"]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "asktell", "serve", *options, *self._options],
            env=os.environ | {"ASKTELL_DATABASE": self.database},  # anybody can read a command line
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert self.process.stdout
        with self.process.stdout as output:
            address = next((line for line in output if line.startswith(b"Address:")), None)
        if address is None:
            raise RuntimeError(f"the server ended with the code {self.process.wait()} before it could serve")
        self.port = int(address.rpartition(b":")[2])
        httpx.get(f"{self.url}/health", timeout=120, trust_env=False)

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
