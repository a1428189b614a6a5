"""A real Orthanc for the tests and the benchmark.

It binds every interface, so it only ever runs in a network namespace that has nothing but loopback.
The tests reach it through relays, whose listening sockets are made outside, on 127.0.0.1.
"""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PROGRAM = Path("/usr/sbin/Orthanc")
PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
ISOLATED = ["unshare", "--map-root-user", "--net"]
HTTP_PORT, DICOM_PORT, AE_TITLE = 8042, 4242, "ORTHANC"
_IP = shutil.which("ip", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")


def missing():
    """Why Orthanc cannot run here, if it cannot."""
    if not (PROGRAM.exists() and PLUGIN.exists() and _IP):
        return "Debian's orthanc, orthanc-dicomweb and iproute2 are not all installed"
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        return "this system refuses a network namespace"
    return ""


@contextmanager
def running(folder, settings):
    """For a process that is in the namespace already."""
    links = json.loads(subprocess.check_output([_IP, "-json", "link", "show"]))
    # Only a new namespace has even its loopback down.
    if any(one["ifname"] != "lo" or "UP" in one["flags"] for one in links):
        raise RuntimeError("Orthanc must not run outside a new network namespace")
    subprocess.run([_IP, "link", "set", "lo", "up"], check=True)
    configuration = {
        "StorageDirectory": str(folder / "storage"),
        "IndexDirectory": str(folder / "storage"),
        "Plugins": [str(PLUGIN)],
        "HttpPort": HTTP_PORT,
        "DicomPort": DICOM_PORT,
        "DicomAet": AE_TITLE,
        "DicomCheckCalledAet": True,
        "DicomAlwaysAllowEcho": False,
        "DicomModalities": {"capsight": ["CAPSIGHT", "127.0.0.1", 104]},
        "DefaultEncoding": "Utf8",
        "AuthenticationEnabled": False,
        "SyncStorageArea": False,
        "HttpThreadsCount": 12,
    }
    (folder / "orthanc.json").write_text(json.dumps(configuration | settings))
    command = [PROGRAM, folder / "orthanc.json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as server:
        try:
            log = []
            while "Orthanc has started" not in (line := server.stderr.readline()):
                log.append(line)
                if not line:
                    raise RuntimeError("".join(log))
            threading.Thread(target=server.stderr.read, daemon=True).start()
            yield
        finally:
            server.kill()


@contextmanager
def isolated(folder, settings):
    """Yields the ports of 127.0.0.1 that lead to its HTTP and DICOM ports."""
    with ExitStack() as stack:
        doors = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        ports, numbers = [one.getsockname()[1] for one in doors], [one.fileno() for one in doors]
        command = [*ISOLATED, sys.executable, __file__, folder, json.dumps([settings, numbers])]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        keeper = subprocess.Popen(command, pass_fds=numbers, **pipes)
    with keeper:  # It ends when its input closes, also if the tests are killed.
        assert keeper.stdout.readline(), "Orthanc did not start"
        yield ports


class Relay:
    """Passes connections on to a port. After `budget` bytes of replies, it cuts or stalls them."""

    def __init__(self, port, door=None, tls=None):
        self._tls = tls
        self._door = door or socket.create_server(("127.0.0.1", 0))
        self.port, self._onward = self._door.getsockname()[1], port
        self.budget, self.stalls, self.replied, self.connections = float("inf"), False, 0, 0
        self.spent, self._closed = threading.Event(), False
        threading.Thread(target=self._accept, daemon=True).start()

    def mend(self):
        self.budget, self.replied = float("inf"), 0
        self.spent.clear()

    def close(self):
        self._closed = True
        self._door.shutdown(socket.SHUT_RDWR)
        self._door.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._door.accept()
                self.connections += 1
                threading.Thread(target=self._serve, args=[near], daemon=True).start()

    def _serve(self, near):
        with suppress(OSError), ExitStack() as stack:
            stack.enter_context(near)
            if self._tls:
                near = stack.enter_context(self._tls.wrap_socket(near, server_side=True))
            far = stack.enter_context(socket.create_connection(("127.0.0.1", self._onward)))
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([near, far], [], [])[0][0]
                data = source.recv(2**14)  # As much as a TLS record holds.
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
                self.replied += len(data) * (source is far)
                if not data or (source is far and self._is_spent()):
                    return
                (near if source is far else far).sendall(data)

    def _is_spent(self):
        if self.replied <= self.budget:
            return False
        self.spent.set()
        while self.stalls and self.spent.is_set() and not self._closed:
            time.sleep(0.02)
        return True


if __name__ == "__main__":
    own_settings, descriptors = json.loads(sys.argv[2])
    with running(Path(sys.argv[1]), own_settings):
        for onward, descriptor in zip((HTTP_PORT, DICOM_PORT), descriptors, strict=True):
            Relay(onward, socket.socket(fileno=descriptor))
        print("ready", flush=True)
        sys.stdin.read()
