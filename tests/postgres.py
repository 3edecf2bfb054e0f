"""A PostgreSQL server on loopback, for tests and benchmarks."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support import find_free_port

PASSWORD = "hunter2-tests"
INITDB = shutil.which("initdb") or max(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)


class PostgresServer:
    def __init__(self, directory):
        self.directory = directory
        self.port = find_free_port()
        self.address = f"postgresql://crawler:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def run_program(self, program, *arguments):
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        command = [Path(INITDB).resolve().with_name(program), "-D", f"{self.directory}/data", *arguments]
        subprocess.run(command, user=user, cwd=self.directory, check=True, stdout=subprocess.DEVNULL)

    def start_server(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self.run_program("pg_ctl", "start", "-l", f"{self.directory}/log", "-o", options)

    def kill_server(self):
        self.run_program("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def run_postgres():
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        Path(directory, "password").write_text(PASSWORD)
        server = PostgresServer(directory)
        initdb_options = ("-U", "crawler", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
        server.run_program("initdb", *initdb_options)
        server.start_server()
        try:
            yield server
        finally:
            server.kill_server()
