"""A ClickHouse cluster of ordinary processes on loopback, for the benchmark and the tests."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

FINDER = Path(__file__).resolve().parents[1] / "scripts" / "clickhouse"
PASSWORD = "pa55:w0rd"  # Of every user but `default`.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

CONFIG = """<yandex>
    <logger><level>warning</level><log>{folder}/log</log></logger>
    <listen_host>127.0.0.1</listen_host>
    <http_port>{http_port}</http_port>
    <tcp_port>{tcp_port}</tcp_port>
    <path>{folder}/</path>
    <mark_cache_size>268435456</mark_cache_size>
    <merge_tree><old_parts_lifetime>5</old_parts_lifetime></merge_tree>
    <compression><case><min_part_size>1000000</min_part_size><method>zstd</method></case></compression>
    <timezone>UTC</timezone>
    <users_config>config.xml</users_config>
    <profiles>
        <default><background_pool_size>4</background_pool_size></default>
        <agent/>
        <hasty>
            <max_rows_to_group_by>3</max_rows_to_group_by><group_by_overflow_mode>any</group_by_overflow_mode>
        </hasty>
        <reader><readonly>2</readonly><skip_unavailable_shards>1</skip_unavailable_shards></reader>
    </profiles>
    <users>{users}</users>
    <quotas><default/></quotas>
    <remote_servers>
        <fleet><shard>{replicas[0]}</shard><shard>{replicas[1]}</shard></fleet>
        <first><shard>{replicas[0]}</shard></first>
        <mirror><shard>{replicas[0]}{replicas[1]}</shard></mirror>
        <crowded><shard>{replicas[0]}</shard><shard>{replicas[0]}</shard></crowded>
    </remote_servers>
</yandex>"""
USERS = "".join(
    f"<{name}><password>{password}</password><profile>{name}</profile><quota>default</quota>"
    f"<networks><ip>127.0.0.0/8</ip></networks></{name}>"
    for name, password in {"default": "", "agent": PASSWORD, "reader": PASSWORD, "hasty": PASSWORD}.items()
)


class Server:
    def __init__(self, program: str, folder: Path, http_port: int, tcp_port: int) -> None:
        self.program, self.folder, self.http_port, self.tcp_port = program, folder, http_port, tcp_port
        self.address = f"127.0.0.1:{http_port}"
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, sql: str) -> str:
        try:
            with OPENER.open(f"http://{self.address}/", sql.encode(), timeout=300) as answer:
                return str(answer.read().decode(errors="replace").strip())
        except urllib.error.HTTPError as refusal:
            raise RuntimeError(refusal.read().decode(errors="replace")) from None

    def configure(self, cluster: list["Server"]) -> None:
        replicas = [f"<replica><host>127.0.0.1</host><port>{server.tcp_port}</port></replica>" for server in cluster]
        self.folder.mkdir()
        text = CONFIG.format(users=USERS, replicas=replicas, **vars(self))
        (self.folder / "config.xml").write_text(text)

    def start(self) -> None:
        """It dies with this process, however that ends."""
        command = ["setpriv", "--pdeathsig", "KILL", self.program, f"--config-file={self.folder}/config.xml"]
        with (self.folder / "output").open("a") as output:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdout=output, stderr=output, env={"CLICKHOUSE_WATCHDOG_ENABLE": "0"}
            )

    def wait(self) -> None:
        deadline = time.monotonic() + 60
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.tcp_port)):
                self.ask("SELECT 1")
                return
            time.sleep(0.02)
        logs = [path.read_text() for name in ("output", "log") for path in self.folder.glob(name)]
        raise RuntimeError(f"ClickHouse didn't start:\n{''.join(logs)}")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


def reserve_port(holder: ExitStack) -> int:
    """A server can take the port of a socket that is only bound, but the kernel hands it to nobody else."""
    held = holder.enter_context(socket.socket())
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    return int(held.getsockname()[1])


@contextmanager
def cluster(program: str, parent: str | None = None) -> Iterator[list[Server]]:
    """Two servers, which are the shards of the cluster `fleet`. Their files are in memory, if there is room and no
    `parent` folder is given: every insert makes dozens, and some disks take minutes to delete them all."""
    if not parent and os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 4e9:
        parent = "/dev/shm"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="plateau-clickhouse-", dir=parent)))
        servers = [Server(program, folder / f"shard-{i}", reserve_port(stack), reserve_port(stack)) for i in range(2)]
        for server in servers:
            stack.callback(server.kill)
            server.configure(servers)
            server.start()
        for server in servers:
            server.wait()
        yield servers


def url_of(addresses: list[str], database: str) -> str:
    return f"http://{addresses[0]}/?database={database}&cluster=fleet&shards={','.join(addresses)}"
