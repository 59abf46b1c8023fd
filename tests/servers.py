"""An S3 server and a Dask cluster on loopback, as separate programs. The benchmarks use them too."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

import s3fs

from tests.support import BIN, wait_until

USER, SECRET = "hardist-test", "not-a-real-secret"
LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")


@cache
def has_minio_client():
    """Midnight Commander is called `mc` too."""
    return bool(shutil.which("mc")) and b"MinIO" in subprocess.run(["mc", "--version"], capture_output=True).stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def background(*command, env=None, **options):
    """A program that is killed, with all that it started, at the end of the block."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "text": True} | options
    with subprocess.Popen(
        list(map(str, command)), env=os.environ | (env or {}), start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def dask_scheduler(*options):
    port = free_port()
    with background(BIN / "dask", "scheduler", "--port", port, *LOOPBACK, *options) as process:
        wait_until(lambda: listening(port), "the scheduler")
        yield f"{'tls' if '--tls-cert' in options else 'tcp'}://127.0.0.1:{port}", process


def dask_worker(address, *options, **keywords):
    return background(BIN / "dask", "worker", address, "--nthreads", 1, *LOOPBACK, *options, **keywords)


class S3:
    """MinIO if it is installed and moto otherwise, behind a relay that counts requests and bytes."""

    def __init__(self, folder):
        self.folder, self.is_minio = folder, bool(shutil.which("minio"))
        self.port, self.server_port = free_port(), free_port()
        self.requests, self.bytes = [], Counter()
        self._server, self._relay = ExitStack(), ExitStack()
        self.environment = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
        }
        direct = f"http://127.0.0.1:{self.server_port}"
        self.files = s3fs.S3FileSystem(key=USER, secret=SECRET, endpoint_url=direct, use_listings_cache=False)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self._relay.close()
        self._server.close()

    def start(self):
        if not listening(self.server_port):
            minio = "minio", "server", self.folder / "objects", "--certs-dir", self.folder / "certs"
            command = (*minio, "--address", f"127.0.0.1:{self.server_port}")
            if not self.is_minio:
                command = BIN / "moto_server", "-H", "127.0.0.1", "-p", self.server_port
            quiet = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
            owner = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": SECRET}
            self._server.enter_context(background(*command, env=quiet | owner))
            wait_until(lambda: listening(self.server_port), "the S3 server")
        listener = socket.create_server(("127.0.0.1", self.port))
        self._relay.callback(_cut, listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def make_bucket(self, name):
        def made():
            with suppress(OSError):  # MinIO listens before it is ready.
                self.files.mkdir(name)
                return True

        wait_until(made, "the bucket")

    def options(self, **changes):
        """The `[storage]` settings of the server's owner."""
        return {"key": USER, "secret": SECRET, "endpoint_url": self.environment["AWS_ENDPOINT_URL"]} | changes

    def admin(self, *arguments):
        """Run a command of MinIO's own client, to which this server is `here`."""
        alias = {"MC_HOST_here": f"http://{USER}:{SECRET}@127.0.0.1:{self.server_port}", "MC_UPDATE": "off"}
        command = "mc", "--config-dir", self.folder / "mc", *arguments
        subprocess.run(command, env=os.environ | alias, check=True, capture_output=True)

    def add_user(self, name, policy):
        """The `[storage]` settings of a new user, who may do only what the policy allows."""
        (file := self.folder / f"{name}.json").write_text(json.dumps(policy))
        self.admin("admin", "user", "add", "here", name, SECRET)
        self.admin("admin", "policy", "create", "here", name, file)
        self.admin("admin", "policy", "attach", "here", name, "--user", name)
        return self.options(key=name)

    def stop(self):
        """Cut every connection and kill MinIO. moto lives on out of reach, as it holds its objects in memory."""
        self._relay.close()
        if self.is_minio:
            self._server.close()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                near, _ = listener.accept()
                far = socket.create_connection(("127.0.0.1", self.server_port))
                for source, target, direction in ((near, far, "written"), (far, near, "read")):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._relay.callback(_cut, source)
                    threading.Thread(target=self._pass_on, args=[source, target, direction], daemon=True).start()

    def _pass_on(self, source, target, direction):
        with suppress(OSError):
            while chunk := source.recv(1 << 20):
                self.bytes[direction] += len(chunk)
                if request := re.match(rb"(GET|PUT|HEAD|POST|DELETE) (\S+) HTTP/1", chunk):
                    self.requests.append((request[1].decode(), request[2].decode()))
                target.sendall(chunk)
        _cut(target)


def _cut(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
