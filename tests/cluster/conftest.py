"""Run the services of docker-compose.yml as plain processes on loopback, each with its command from that file."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import s3fs
import yaml
from support import find_free_port

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]
ENTRYPOINTS = {"s3": ["weed"], "cli": ["vernacorpus"]}
CREDENTIALS = {"key": "vernacorpus", "secret": "only-for-tests"}


class Cluster:
    def __init__(self, directory, exit_stack):
        self.directory = directory
        self.s3_port = find_free_port()
        self.scheduler_port = find_free_port()
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "AWS_ACCESS_KEY_ID": CREDENTIALS["key"],
            "AWS_SECRET_ACCESS_KEY": CREDENTIALS["secret"],
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.s3_port}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.s3 = s3fs.S3FileSystem(
            endpoint_url=self.environment["AWS_ENDPOINT_URL"], use_listings_cache=False, **CREDENTIALS
        )
        self._exit_stack = exit_stack

    def start_service(self, service, *extra_arguments, **environment):
        command = SERVICES[service]["command"]
        arguments = shlex.split(command) if isinstance(command, str) else command
        replacements = {
            "0.0.0.0": "127.0.0.1",
            "//scheduler": "//127.0.0.1",
            ":8787": ":0",
            ":8790": ":0",
            "8333": str(self.s3_port),
            "8786": str(self.scheduler_port),
            "/data": f"{self.directory}/data",
            "/plans": str(self.directory),
        }
        for container_value, local_value in replacements.items():
            arguments = [argument.replace(container_value, local_value) for argument in arguments]
        log_path = Path(tempfile.mkdtemp(dir=self.directory), f"{service}.log")
        with log_path.open("w") as log_file:
            process = subprocess.Popen(
                [*ENTRYPOINTS.get(service, []), *arguments, *extra_arguments],
                cwd=log_path.parent,
                env=self.environment | environment,
                stdout=log_file,
                stderr=log_file,
            )
        process.log_path = log_path
        self._exit_stack.callback(process.wait)
        self._exit_stack.callback(process.kill)
        return process

    def start_worker(self):
        return self.start_service("worker", "--host", "127.0.0.1", "--no-nanny")

    @staticmethod
    def wait_for_success(process):
        assert process.wait(240) == 0, process.log_path.read_text()

    @staticmethod
    def wait_until(condition, timeout_seconds=90):
        deadline = time.monotonic() + timeout_seconds
        while time.monotonic() < deadline:
            with suppress(OSError):
                if condition():
                    return
            time.sleep(0.05)
        pytest.fail(f"The condition was still false after {timeout_seconds} s.")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS")
    with ExitStack() as exit_stack:
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), exit_stack)
        (cluster.directory / "data").mkdir()
        port_names = [f"{server}.port{suffix}" for server in ("master", "volume", "filer") for suffix in ("", ".grpc")]
        port_options = [f"-{name}={find_free_port()}" for name in (*port_names, "s3.port.grpc")]
        cluster.start_service("s3", *port_options, "-volume.minFreeSpace=0", "-master.volumeSizeLimitMB=64")
        cluster.start_service("scheduler")
        cluster.wait_until(lambda: urllib.request.urlopen(f"http://127.0.0.1:{cluster.s3_port}/healthz").status == 200)
        cluster.wait_until(lambda: socket.create_connection(("127.0.0.1", cluster.scheduler_port)).close() is None)
        cluster.wait_for_success(cluster.start_service("bucket"))
        yield cluster
