"""A private PostgreSQL on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

PASSWORD = "s3cret%word"
DEBIAN = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
INITDB = shutil.which("initdb", path=os.pathsep.join([os.environ["PATH"], *DEBIAN]))


class Postgres:
    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="asktell-postgres-"))
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # it refuses root
        if self._user:
            shutil.chown(self._folder, self._user)
        (self._folder / "password").write_text(PASSWORD)
        login = ["--username=asktell", "--pwfile=password", "--auth=password"]
        self._run("initdb", *login, "--encoding=UTF8", "--locale=C", "--no-sync")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        # Commits that are not durable by default show that asktell makes its own so.
        settings = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c synchronous_commit=off"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={settings}")

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self, options=""):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def url(self, name):
        return f"postgresql://asktell:{PASSWORD.replace('%', '%25')}@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [Path(INITDB).resolve().with_name(program), "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
