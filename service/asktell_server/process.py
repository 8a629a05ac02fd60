"""A private server in a child process, for `asktell.local`, examples, benchmarks and tests."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Self
from urllib.parse import quote

import httpx

NOT_INHERITED = ("ASKTELL_", "PROMETHEUS_MULTIPROC_DIR")  # settings that are meant for other servers


class ServerProcess:
    """Serves a file or a database's URL on a free loopback port, which it keeps when started again.

    It ends when this process does, however that ends.
    """

    def __init__(self, database: Path | str, *options: str) -> None:
        self.database = database if isinstance(database, str) else f"sqlite:///{quote(str(database))}"
        self.port, self._options = 0, options

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def start(self) -> None:
        options = [f"--port={self.port}", f"--owner={os.getpid()}", "--log-level=warning", *self._options]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        # The database is not among the options, since anybody can read a command line.
        environment = inherited | {"ASKTELL_DATABASE": self.database, "PYTHONIOENCODING": "utf-8"}
        self.process = subprocess.Popen(
            # -P, or a file such as random.py in the working folder would replace that module.
            [sys.executable, "-P", "-m", "asktell", "serve", "--host=127.0.0.1", *options],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            # Ctrl-C and a notebook's interrupt are not for the server.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        try:
            self.port = self._announced_port()
            httpx.get(f"{self.url}/health", timeout=120, trust_env=False)
        except BaseException:
            self.kill()
            raise

    def _announced_port(self) -> int:
        assert self.process.stdout
        line = b""
        with self.process.stdout as output:
            for line in output:
                if line.startswith(b"Address:"):
                    return int(line.rpartition(b":")[2])
        ending = f"the server ended with the code {self.process.wait()} before it could serve"
        raise RuntimeError(line.decode(errors="replace").strip() or ending)

    def stop(self) -> None:
        """Let it finish its requests and close its database."""
        self.process.terminate()
        self.process.wait()

    def kill(self) -> None:
        """End it at once, as a crash would."""
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
