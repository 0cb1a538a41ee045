"""Starts OpenStack from empty databases, runs a command, and stops it again."""

import contextlib
import getpass
import os
import pathlib
import shutil
import signal
import socket
import sqlite3
import string
import subprocess
import sys
import sysconfig
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
SERVICES = ("keystone", "placement", "glance", "neutron", "nova")
PASSWORD = "only-for-tests"
PATIENCE = 600  # seconds; spent only on a very busy machine


class Cloud:
    def __init__(self, packages, state, first_port):
        self.packages = packages
        self.state = state
        self.ports = {name: first_port + i for i, name in enumerate(SERVICES)}
        self.processes = {}
        self.began = time.monotonic()
        libraries = [packages / folder / sysconfig.get_config_var("MULTIARCH") for folder in ("lib", "usr/lib")]
        libraries += [libraries[-1] / folder for folder in ("blas", "lapack")]
        self.env = {
            "PATH": f"{packages}/usr/sbin:/usr/sbin:/usr/bin",
            "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
            "HOME": str(state),
            "LANG": "C.UTF-8",
            "PYTHONPATH": f"{state}/plugins:{packages}/usr/lib/python3/dist-packages",
            "PYTHONWARNINGS": "ignore",
            "PYTHONPYCACHEPREFIX": f"{packages}/bytecode",
            "OS_CLIENT_CONFIG_FILE": f"{state}/clouds.yaml",
            "OS_BOOTSTRAP_PASSWORD": PASSWORD,
            "OS_KEYSTONE_CONFIG_DIR": str(state),
            "OS_PLACEMENT_CONFIG_DIR": str(state),
        }

    def start(self):
        self.claim_ports()
        self.configure()
        # On SQLite, concurrent requests to Nova or Neutron lock each other out.
        self.spawn("mariadb", "mariadbd", f"--defaults-file={self.state}/my.cnf", f"--basedir={self.packages}/usr", f"--user={getpass.getuser()}")
        self.wait_for("mariadb", lambda: accepts(socket.AF_UNIX, f"{self.state}/mysql.sock"))

        # Nova logs in as it starts, and reports to Placement.
        for name in ("keystone", "placement", "glance", "neutron"):
            self.spawn_program(name, self.ports[name])
        self.spawn_program("nova_schema")
        self.wait_for_port("keystone")
        self.spawn_program("seed_identity", PASSWORD, *(self.ports[name] for name in SERVICES[1:]))
        self.wait_for_end("seed_identity")
        self.wait_for_end("nova_schema")
        self.wait_for_port("placement")
        self.spawn_program("nova")
        for name in ("glance", "neutron", "nova"):
            self.wait_for_port(name)
        self.spawn_program("seed_compute")
        self.wait_for_end("seed_compute")

    def claim_ports(self):
        # Neutron shares its port with a leftover copy of itself instead of failing.
        for name, port in self.ports.items():
            try:
                socket.create_server(("127.0.0.1", port)).close()
            except OSError:
                sys.exit(f"port {port}, wanted for {name}, is in use: set OPENSTACK_PORT")

    def configure(self):
        values = {"state": self.state, "password": PASSWORD, **self.ports}
        values["login"] = render(HERE / "etc/login.part", values)
        values["common"] = render(HERE / "etc/common.part", values)
        for template in (HERE / "etc").iterdir():
            if template.suffix != ".part":
                (self.state / template.name).write_text(render(template, values) + "\n")
        for folder in ("log", "keys", "mysql", "instances", "plugins/loopback-0.dist-info"):
            (self.state / folder).mkdir(mode=0o700, parents=True)
        # Neutron loads drivers through package entry points only.
        plugin = self.state / "plugins/loopback-0.dist-info"
        (plugin / "METADATA").write_text("Name: loopback\nVersion: 0\n")
        (plugin / "entry_points.txt").write_text("[neutron.ml2.mechanism_drivers]\nloopback = binding:Driver\n")
        for name in ("keystone", "glance"):
            with contextlib.closing(sqlite3.connect(self.state / f"{name}.db")) as database:
                database.execute("pragma journal_mode = wal")

    def spawn(self, name, *command):
        with open(self.state / f"log/{name}.log", "wb") as log:
            # A group of its own, because the programs fork.
            self.processes[name] = subprocess.Popen(
                [str(word) for word in command], env=self.env,
                cwd=self.state, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
            )

    def spawn_program(self, name, *arguments):
        self.spawn(name, sys.executable, HERE / "programs.py", name, *arguments)

    def wait_for_end(self, name):
        self.wait_for(name, lambda: self.processes[name].returncode == 0)

    def wait_for_port(self, name):
        self.wait_for(name, lambda: accepts(socket.AF_INET, ("127.0.0.1", self.ports[name])))

    def wait_for(self, name, ready):
        deadline = time.monotonic() + PATIENCE
        while not ready():
            for other, process in self.processes.items():
                if process.poll():
                    self.fail(other)
            if time.monotonic() > deadline:
                self.fail(name)
            time.sleep(0.1)
        self.say(name)

    def fail(self, name):
        log = (self.state / f"log/{name}.log").read_text(errors="replace")
        sys.exit(f"{name} failed:\n" + "\n".join(log.splitlines()[-25:]))

    def say(self, text):
        print(f"openstack: {time.monotonic() - self.began:3.0f}s {text}", file=sys.stderr, flush=True)

    def stop(self):
        # Nothing here is worth a clean shutdown.
        for process in self.processes.values():
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def render(template, values):
    return string.Template(template.read_text()).substitute(values).rstrip()


def accepts(family, address):
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


def main(packages, *command):
    for fatal in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(fatal, lambda number, _: sys.exit(128 + number))

    state = pathlib.Path(tempfile.mkdtemp(prefix="openstack-"))
    cloud = Cloud(pathlib.Path(packages), state, int(os.environ.get("OPENSTACK_PORT", 15000)))
    status = 1
    try:
        cloud.start()
        cloud.say(f"ready in {state}")
        status = subprocess.call(command, env=os.environ | {"OS_CLIENT_CONFIG_FILE": cloud.env["OS_CLIENT_CONFIG_FILE"]})
    finally:
        cloud.stop()
        if status == 0:
            shutil.rmtree(state)
        else:
            cloud.say(f"stopped; the logs are in {state}/log")
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
