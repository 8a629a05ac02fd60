"""A server of one's own on a file, for people who work alone."""

import atexit
import os
import threading
from importlib.util import find_spec
from pathlib import Path
from weakref import WeakSet

from asktell.client import Client
from asktell.connection import Connection
from asktell.errors import NO_SERVER, Unavailable
lazy from asktell_server.process import ServerProcess

RETRY_SECONDS = 5.0  # a private server that has gone does not come back by itself


class _Server:
    def __init__(self, file: Path) -> None:
        self.process, self.users = ServerProcess(file), WeakSet[Connection]()
        try:
            self.process.start()
        except RuntimeError as error:
            raise Unavailable(str(error)) from None
        atexit.register(self.process.stop)  # the file is then whole by itself when Python has ended
        self._file, self._identity = file, file.stat()

    def serves_its_file(self) -> bool:
        """Not once it has died, or the file was deleted for a fresh start."""
        file = self._file
        return self.process.running and file.exists() and os.path.samestat(file.stat(), self._identity)


_servers: dict[Path, _Server] = {}
_lock = threading.RLock()


class _LocalClient(Client):
    def __init__(self, file: Path, token: str) -> None:
        super().__init__(_servers[file].process.url, token, retry_for=RETRY_SECONDS)
        self._file = file
        _servers[file].users.add(self._connection)

    def close(self) -> None:
        super().close()
        with _lock:
            if (server := _servers.get(self._file)) and self._connection in server.users:
                server.users.remove(self._connection)
                if not server.users:
                    server.process.stop()


def local(path: str | os.PathLike[str] = "asktell.db", token: str = "") -> Client:
    """Start a private server on an SQLite file, new or not, and give a client of it.

    Another call for the same file shares the server. It ends when the last of its clients is closed,
    or when Python does. `token` is for a file that has tokens.
    """
    if not find_spec("asktell_server"):
        raise ModuleNotFoundError(NO_SERVER, name="asktell_server")
    file = Path(os.path.expanduser(path)).resolve()  # noqa: PTH111, since Path's refuses a name like ~a.db
    with _lock:
        if file in _servers and not _servers[file].serves_its_file():
            _servers.pop(file).process.stop()
        if file not in _servers:
            _servers[file] = _Server(file)
        return _LocalClient(file, token)
