"""Writes a simulated fleet of 1,000 agents to two shards of ClickHouse, through plateau's own store, and queries it.

docs/clickhouse.md explains the figures, and the sizing that follows from them.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import clickhouse
from harness import BUILD, PLATEAU, run, show

FLUSH_SECONDS = 15
WRITERS = 8
SERVICE = "--label", "service=s3"
# Each agent sees one busy core at 100 Hz, in one of ten services.
AGENT = ["services=10", "stacks=20000", "samples=1500", "start=1750032000"]


def note(what: str, figure: str, more: str = "") -> None:
    print(f"{what:<48}{figure:>12}   {more}".rstrip(), flush=True)


def cpu_seconds(pids: list[int]) -> float:
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


class Cluster:
    def __init__(self, servers: list[clickhouse.Server]) -> None:
        self.servers = servers
        self.url = clickhouse.url_of([server.address for server in servers], "plateau")
        self.pids = [server.process.pid for server in servers if server.process]

    def total(self, sql: str) -> int:
        return sum(int(server.ask(sql) or 0) for server in self.servers)

    def measure(self, work: Callable[[], object]) -> tuple[float, float]:
        """Seconds elapsed, and of the servers' CPU, with the merges that the work sets off."""
        began, used = time.monotonic(), cpu_seconds(self.pids)
        work()
        elapsed = time.monotonic() - began
        while self.total("SELECT count() FROM system.merges"):
            time.sleep(0.1)
        return elapsed, cpu_seconds(self.pids) - used


def write(cluster: Cluster, agents: int, rounds: int) -> Counter[str]:
    """As fast as the servers take it. The first round is apart, as every agent then sends all its symbols."""
    written: Counter[str] = Counter()
    with ExitStack() as stack:
        writers = []
        for i in range(WRITERS):
            first, end = (agents * each // WRITERS for each in (i, i + 1))
            share = [f"first={first}", f"agents={end - first}", f"rounds={1 + rounds}"]
            command = [str(BUILD / "tests" / "fleet"), cluster.url, *share, *AGENT]
            writer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            writers.append(stack.enter_context(writer))
            stack.callback(writer.kill)

        def run_rounds(count: int) -> None:
            for writer in writers:
                print("\n" * (count - 1), file=writer.stdin, flush=True)
            for writer in writers * count:
                assert writer.stdout
                written.update(json.loads(writer.stdout.readline()))

        elapsed, cpu = cluster.measure(lambda: run_rounds(1))
        note("all agents start: flushes a second", f"{agents / elapsed:.0f}")
        note("  servers' CPU for a flush", f"{cpu / agents * 1000:.1f} ms")
        pids = [writer.pid for writer in writers]
        before = cpu_seconds(pids)
        elapsed, cpu = cluster.measure(lambda: run_rounds(rounds))
        flushes, needed = agents * rounds, agents / FLUSH_SECONDS
        rate = flushes / elapsed
        show("later: flushes a second", f"{rate:.0f}", f"at least {needed:.0f}", rate >= needed)
        note("  servers' CPU for a flush", f"{cpu / flushes * 1000:.1f} ms")
        note("  an agent's, with the simulation", f"{(cpu_seconds(pids) - before) / flushes * 1000:.1f} ms")
    held_up = cluster.total("SELECT sum(value) FROM system.events WHERE event IN ('DelayedInserts', 'RejectedInserts')")
    note("inserts that waited for merges", str(held_up))
    return written


def show_size(cluster: Cluster, flushes: int) -> None:
    for table in "flushes", "symbols":
        for server in cluster.servers:
            server.ask(f"OPTIMIZE TABLE plateau.{table} FINAL")
    size = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = 'plateau' AND table = '{}'"
    note("stacks in a flush", f"{cluster.total('SELECT sum(length(stacks) - 1) FROM plateau.flushes') / flushes:.0f}")
    note("a flush on disk", f"{cluster.total(size.format('flushes')) / flushes / 1e3:.1f} kB")
    note(
        "symbols of a day on each shard", f"{cluster.total(size.format('symbols')) / len(cluster.servers) / 1e6:.1f} MB"
    )


def show_query(cluster: Cluster, what: str, *options: str) -> None:
    elapsed, cpu = cluster.measure(lambda: run([PLATEAU, "query", "--store", cluster.url, *options]))
    note(f"  {what}", f"{elapsed:.2f} s", f"servers' CPU {cpu:.2f} s")


def show_queries(cluster: Cluster, written: Counter[str]) -> None:
    print(f"the whole fleet, {written['flushes']} flushes, straight after the writes:")
    show_query(cluster, "its labels", "--labels")
    show_query(cluster, "its profile", "-o", "fleet.plateau")
    found = json.loads(run([PLATEAU, "top", "--json", "--metric", "cpu", "fleet.plateau"]))["total"]
    show("CPU time read, less that written", f"{found - written['cpu']} ns", "0", found == written["cpu"])


def show_an_hour(cluster: Cluster, flushes_each: int) -> None:
    """The servers copy one service's flushes until they fill an hour, which is quicker than writing them."""
    copies, length_ns = max(3600 // FLUSH_SECONDS // flushes_each, 1), flushes_each * FLUSH_SECONDS * 10**9
    for server in cluster.servers:
        server.ask(
            f"INSERT INTO plateau.flushes SELECT day, expiry, service, series, start_ns + copy * {length_ns}, "
            f"end_ns + copy * {length_ns}, id + copy, tag_keys, tag_values, layout, stacks, contexts, amounts "
            f"FROM plateau.flushes ARRAY JOIN arraySlice(range({copies}), 2) AS copy WHERE tag_values[2] = 's3' "
            "SETTINGS max_block_size = 8"
        )
        server.ask("OPTIMIZE TABLE plateau.flushes FINAL")
    flushes = cluster.total("SELECT count() FROM plateau.flushes WHERE tag_values[2] = 's3'")
    print(f"an hour of one service, {flushes} flushes:")
    show_query(cluster, "one host's profile", *SERVICE, "--label", "host=h3", "-o", "host.plateau")
    show_query(cluster, "its profile", *SERVICE, "-o", "service.plateau")
    show_query(cluster, "a function over time", *SERVICE, "--function", "shop::Handler::step_8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="flushes from each agent, after its first")
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--folder", help="where the servers keep their files, instead of in memory")
    options = parser.parse_args()
    program = run([str(clickhouse.FINDER)]).strip()
    with tempfile.TemporaryDirectory() as folder, clickhouse.cluster(program, options.folder) as servers:
        os.chdir(folder)
        cluster = Cluster(servers)
        print(f"{options.agents} agents, and two shards of ClickHouse {servers[0].ask('SELECT version()')}", flush=True)
        written = write(cluster, options.agents, options.rounds)
        show_queries(cluster, written)
        show_size(cluster, written["flushes"])
        show_an_hour(cluster, 1 + options.rounds)


if __name__ == "__main__":
    main()
