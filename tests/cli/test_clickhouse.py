"""The store on a real ClickHouse cluster of two shards. Each test has a database to itself."""

import http.client
import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import pytest
from harness import PLATEAU, ROOT, Profile, need, run, started, together, wait_until
from stores import HOUR, MONDAY, feed, flush

sys.path.append(str(ROOT / "bench"))
import clickhouse

pytestmark = together
FLEET = PLATEAU.parent / "tests" / "fleet"
ODD = os.fsdecode(b"'\"\\ \n\t$.%s\xff\xc3');--")  # As in tests/drivers/fleet.c.
DAY = 86400
MIDNIGHT = 1_750_032_000
DATABASES = (f"test_{number}" for number in count())


@pytest.fixture(scope="module")
def shards():
    found = run(clickhouse.FINDER, status=None)
    if found.returncode:
        pytest.skip(f"there is no ClickHouse server: {found.stderr}")
    need("setpriv")
    with clickhouse.cluster(found.stdout.strip()) as servers:
        yield servers


@pytest.fixture
def database():
    return next(DATABASES)


@pytest.fixture
def url(shards, database):
    return clickhouse.url_of([shard.address for shard in shards], database)


def fleet_command(store, **settings):
    return [FLEET, store, *(f"{name}={value}" for name, value in ({"start": MIDNIGHT} | settings).items())]


def sum_of(rounds):
    return sum((Counter(json.loads(line)) for line in rounds.splitlines()), Counter())


def write(store, **settings):
    """Returns the totals of what the simulated agents wrote."""
    return sum_of(run(*fleet_command(store, **settings)).stdout)


def as_user(name, password=clickhouse.PASSWORD):
    return {"env": os.environ | {"PLATEAU_CLICKHOUSE_USER": name, "PLATEAU_CLICKHOUSE_PASSWORD": password}}


def refusal_of_write(store, **options):
    return run(*fleet_command(store, tries=1), status=1, **options).stderr


@pytest.fixture(scope="session")
def query(plateau):
    def ask(store, *options, **run_options):
        return run(plateau, "query", "--store", store, *options, errors="surrogateescape", **run_options)

    return ask


@pytest.fixture
def totals(plateau, query):
    def of(store, *options):
        query(store, "-o", "merged.plateau", *options)
        profile = Profile(plateau, "merged.plateau")
        flushes = json.loads(query(store, "--labels", "--json", *options).stdout)["flushes"]
        return Counter(flushes=flushes, samples=profile.samples, cpu=profile.top()["total"])

    return of


@pytest.fixture(scope="module")
def twins(shards, workshop):
    """The same flushes in both stores, from agents that run at once, and race to make the tables."""
    stores = clickhouse.url_of([shard.address for shard in shards], "twins"), workshop.folder / "twin.db"
    settings = {"agents": 2, "rounds": 4, "start": MIDNIGHT - 30, "odd": 1}
    with ExitStack() as stack:
        commands = [fleet_command(stores[0], first=first, **settings) for first in (0, 2, 4)]
        fleets = [stack.enter_context(started(*command, stdin=subprocess.DEVNULL)) for command in commands]
        written = sum_of("".join(fleet.communicate()[0] for fleet in fleets))
    assert written == write(stores[1], **settings | {"agents": 6})
    return *stores, written


def test_totals_are_those_that_were_written(twins, totals):
    assert totals(twins[0]) == twins[2]


@pytest.mark.parametrize(
    "selection",
    [
        [],
        ["--label", "service=s1", "--step", "30s", "--since", "2025-06-15T23:59:00Z"],
        ["--label", "host=h0", "--since", "2025-06-15T23:59:45Z", "--until", "2025-06-16T00:00:15Z"],
        ["--label", f"z{ODD}={ODD}"],
        ["--label", f"z{ODD}="],
    ],
    ids=["all", "periods", "edges", "odd label", "empty label"],
)
def test_profiles_equal_the_embedded_stores(plateau, query, twins, selection):
    def account(store):
        query(store, "-o", "merged.plateau", *selection)
        words = [["convert", "--to", "folded", "--metric", "cpu"], ["top", "-n", "0", "--by", "line"]]
        words += [["top", "--by", "thread"], ["top", "--since", "30"]]
        answers = [run(plateau, *each, "merged.plateau", errors="replace", status=None) for each in words]
        assert answers[0].stdout
        info = Profile(plateau, "merged.plateau").info
        info["modules"].sort(key=repr)
        info["metrics"].sort()
        return info, [sorted(answer.stdout.splitlines()) for answer in answers]

    assert account(twins[0]) == account(twins[1])


@pytest.mark.parametrize(
    "question",
    [
        ["--labels"],
        ["--labels", "--label", "service=s0", "--until", "2025-06-16T00:00Z"],
        ["--chart", "--step", "15s"],
        ["--chart", "--step", "30s", "--metric", "inuse_objects"],
        ["--function", "shop::Handler::step_8", "--step", "15s"],
        ["--function", "shop::Handler::step_9", "--step", "30s", "--label", "service=s1", "--metric", "samples"],
        ["--function", f"f{ODD}", "--step", "15s"],
        ["--base-label", "host=h0", "--label", "host=h2"],
    ],
    ids=["labels", "some labels", "chart", "level", "function", "inlined function", "odd function", "diff"],
)
def test_answers_equal_the_embedded_stores(query, twins, question):
    def exact(fields):
        return fields | {"ci": None}  # Its last digit depends on the order of the samples.

    ours, theirs = (json.loads(query(store, "--json", *question).stdout, object_hook=exact) for store in twins[:2])
    for answer in ours, theirs:
        answer.get("rows", []).sort(key=lambda row: (row["name"], repr(row)))
    assert ours == theirs
    if "--function" in question:
        assert sum(period["total"] for period in ours["periods"]) > 0


def test_odd_text_is_stored_as_it_is(shards, twins):
    odd = os.fsencode(ODD).hex().upper()
    assert shards[0].ask("SELECT DISTINCT hex(tag_values[3]) FROM twins.all_flushes WHERE tag_values[3] != ''") == odd
    assert shards[0].ask(f"SELECT uniq(hash) FROM twins.all_symbols WHERE hex(functions[1]) = '66{odd}'") == "1"


def test_threads_are_told_apart_by_name(plateau, query, twins):
    query(twins[0], "-o", "merged.plateau")
    rows = Profile(plateau, "merged.plateau").top("--by", "thread", "--metric", "samples")["rows"]
    assert [(row["name"] == "worker", row["total"]) for row in rows] == [(True, 1920), (False, 480)]


def test_a_users_limits_fail_a_query_instead_of_cutting_it(query, twins):
    assert "Limit for rows to GROUP BY" in query(twins[0], "-o", "out", status=1, **as_user("hasty")).stderr


def test_any_shard_gives_the_whole_answer(shards, url, database, totals):
    written = write(url, agents=2)
    while "0" in [shard.ask(f"SELECT count() FROM {database}.flushes") for shard in shards]:
        assert written["flushes"] < 40, "all agents chose one shard"
        written += write(url, first=written["flushes"])
    for shard in shards:
        assert totals(f"http://{shard.address}?database={database}") == written


def test_symbols_are_sent_once_a_day(shards, database):
    write(f"http://{shards[0].address}/?database={database}")
    shards[0].ask("SYSTEM STOP MERGES")
    try:
        shards[0].ask(f"TRUNCATE TABLE {database}.symbols")
        write(f"http://{shards[0].address}/?database={database}", rounds=6, start=MIDNIGHT - 45)
        sql = f"SELECT uniqExact(day), count() - uniqExact(day, kind, hash) FROM {database}.symbols"
        assert shards[0].ask(sql).split() == ["2", "0"]
    finally:
        shards[0].ask("SYSTEM START MERGES")


class Unreliable(BaseHTTPRequestHandler):
    """Breaks each distinct request three times: before it is passed on, half-way through, and after it has arrived."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.tries[self.path, body] += 1
        attempt = self.server.tries[self.path, body]
        if attempt == 1:
            return
        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request("POST", self.path, body[: len(body) // 2] if attempt == 2 else body, dict(self.headers))
        if attempt == 2:
            upstream.sock.shutdown(socket.SHUT_WR)
            upstream.sock.recv(1)
        else:
            answer = upstream.getresponse()
            content = answer.read()
        upstream.close()
        if attempt > 3:
            self.send_response(answer.status)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler, **attributes):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(attributes)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_flush_counts_once_wherever_its_tries_die(shards, database, totals, query):
    direct = f"http://{shards[0].address}/?database={database}"
    with serving(Unreliable, upstream=shards[0].address, tries=Counter()) as proxy:
        store = f"http://{proxy}/?database={database}"
        written = write(store)  # That makes the tables, so that their merges can be stopped.
        shards[0].ask("SYSTEM STOP MERGES")
        try:
            written += write(store, rounds=2, start=MIDNIGHT + 15)
            # An agent is started again, with another retention, and its spool still has these.
            write(direct, rounds=2, start=MIDNIGHT + 15, keep=10000 * DAY)
            assert int(shards[0].ask(f"SELECT count() FROM {database}.flushes WHERE start_ns > {MIDNIGHT}e9")) >= 6
            assert totals(direct) == written
            periods = json.loads(query(direct, "--chart", "--step", "15s", "--json").stdout)["periods"]
            assert sum(period["whole"] for period in periods) == written["cpu"]
        finally:
            shards[0].ask("SYSTEM START MERGES")


def test_a_killed_shard_loses_and_doubles_nothing(shards, url, database, totals, query):
    # The one that is killed is the one with more agents, so it has some.
    written = write(url, agents=6, start=MIDNIGHT - 15)
    spared, victim = sorted(shards, key=lambda shard: int(shard.ask(f"SELECT count() FROM {database}.flushes")))
    with Path("errors").open("w") as errors, started(*fleet_command(url, agents=6, rounds=8), stderr=errors) as fleet:
        print("\n" * 5, file=fleet.stdin, flush=True)
        rounds = fleet.stdout.readline()
        try:
            victim.kill()  # While they write, as a rule. Two rounds are held back until it is dead.
            fleet.stdin.close()
            wait_until(lambda: victim.address in Path("errors").read_text(), "a write has failed")
            for question in ["-o", "part.plateau"], ["--labels"], ["--chart"]:
                # This user's own settings say to skip a shard that is down.
                done = query(f"http://{spared.address}/?database={database}", *question, status=1, **as_user("reader"))
                assert "needs every shard" in done.stderr
                assert not done.stdout and not Path("part.plateau").exists()
            # An agent of the other shard can start and write meanwhile.
            for host in spared.ask(f"SELECT tag_values[1] FROM {database}.flushes LIMIT 1").split():
                written += write(url, first=host.removeprefix("h"), start=MIDNIGHT - 30, tries=1)
        finally:
            victim.start()
            victim.wait()
        rounds += fleet.stdout.read()
        assert fleet.wait() == 0
    assert len(rounds.splitlines()) == 8
    assert totals(url) == written + sum_of(rounds)


def test_real_agents_give_both_stores_the_same(plateau, build_once, url, query):
    hosts, stores = ["plain", 'say "hi"\\n', "it's\ntwo lines\\"], [url, "embedded.db"]

    def all_have_flushed(*since):
        for store in stores:
            done = query(store, "--labels", "--json", *since, status=None)
            if done.returncode or not set(hosts) <= {label["value"] for label in json.loads(done.stdout)["labels"]}:
                return time.sleep(0.05)
        return True

    def account(store, *selection):
        query(store, "-o", "merged.plateau", *selection)
        profile = Profile(plateau, "merged.plateau")
        return profile.stacks(), profile.top()["total"], query(store, "--labels", "--json", *selection).stdout

    with ExitStack() as agents:
        for number, host in enumerate(hosts):
            options = ["--store", url, "--store", stores[1], "--spool", f"spool-{number}", "--label", f"host={host}"]
            options += ["--flush", "0.25", "-F", "499", "--", build_once("shares.c"), "100"]
            agents.enter_context(started(plateau, "agent", *options, stderr=None))
        # Flushes arrive in order, so once each agent has a later one, both stores have all before that moment.
        wait_until(all_have_flushed, "every agent has written")
        moment = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        wait_until(partial(all_have_flushed, "--since", moment), "every agent has written again")
    for selection in ["--until", moment], ["--until", moment, "--label", f"host={hosts[2]}"]:
        ours, theirs = (account(store, *selection) for store in stores)
        assert ours == theirs
    assert any("main" in stack for stack in account(url)[0])


def test_each_flush_is_kept_as_long_as_its_agent_asked(shards, url, database, totals):
    now = int(time.time())
    kept = write(url, agents=2, start=now - 5 * DAY) + write(url, first=2, start=now - 5 * DAY, keep=6 * DAY)
    write(url, first=3, agents=3, rounds=2, start=now - 5 * DAY, keep=3 * DAY)
    kept += write(url, first=6, start=now, keep=60)
    assert totals(url) == kept
    assert shards[0].ask(f"SELECT uniqExact(day, expiry) FROM {database}.all_symbols") == "3"


def test_lost_symbols_are_reported_and_their_samples_counted(plateau, shards, database, query):
    store = f"http://{shards[0].address}/?database={database}"
    written = write(store)
    ask = shards[0].ask
    ask(f"CREATE TABLE {database}.copy ENGINE = Memory AS SELECT * FROM {database}.symbols")
    ask(f"TRUNCATE TABLE {database}.symbols")
    assert "lacks the list of metrics" in query(store, "-o", "out", status=1).stderr
    ask(f"INSERT INTO {database}.symbols SELECT * FROM {database}.copy WHERE kind = 0 OR kind > 1 AND hash % 2 = 0")
    assert "missing from the table symbols" in query(store, "-o", "out").stderr
    profile = Profile(plateau, "out")
    assert profile.samples == written["samples"]
    assert profile.count("[unknown]")


def test_flushes_of_another_mode_do_not_dilute_a_rate(url, query):
    """The step is an hour, which the table's sorting key has too."""
    heaps = [flush(ROOT / "tests" / "data" / "gperftools.heap", MONDAY + hour * HOUR) for hour in (0, 1, 2)]
    feed(url, [*heaps, flush({"main": 1500}, MONDAY + HOUR)])
    for filters in [], ["--focus", "main"]:
        chart = json.loads(query(url, "--chart", "--metric", "samples", "--step", "1h", "--json", *filters).stdout)
        assert [period["rate"] for period in chart["periods"]] == [100]


def test_sums_that_overflow_are_refused(shards, database, query):
    store = f"http://{shards[0].address}/?database={database}"
    write(store, rounds=5, samples=1, stacks=1, scale=400_000_000_000)  # The sum wraps around to a likely figure.
    assert "64 bits" in query(store, "-o", "out", status=1).stderr
    query(store, "-o", "out", "--until", "2025-06-16T00:00:30Z")


def test_a_single_server_grows_into_a_cluster(shards, url, database, totals, query):
    single = f"http://{shards[0].address}/?database={database}"
    assert "no agent has written" in query(single, status=1).stderr
    written = write(single)
    assert "as the cluster fleet" in query(url, status=1).stderr
    written += write(url, first=1, agents=2)
    assert totals(url) == written
    assert "add cluster=" in refusal_of_write(single)
    assert "belongs to the cluster fleet" in refusal_of_write(f"{single}&cluster=first")


def test_shards_are_found_from_the_cluster(shards, database, totals):
    store = f"http://{shards[0].address}/?database={database}&cluster="
    assert write(store + "first") == totals(store + "first")
    assert "has no cluster absent" in refusal_of_write(store + "absent")
    assert "has replicas" in refusal_of_write(store + "mirror")
    assert "add shards=" in refusal_of_write(store + "fleet")
    assert "isn't a shard" in refusal_of_write(f"{store}first&shards={shards[1].address}")


def test_a_later_schema_is_left_alone(shards, database, query):
    store = f"http://{shards[0].address}/?database={database}"
    write(store)
    shards[0].ask(f"INSERT INTO {database}.versions VALUES (2, '', 0)")
    assert "newer plateau" in refusal_of_write(store)
    assert "newer plateau" in query(store, status=1).stderr


def test_credentials(plateau, url, query):
    run(*fleet_command(url), **as_user("agent"))
    query(url, "-o", "out", **as_user("reader"))
    complaints = [refusal_of_write(url, **as_user("agent", "hunter2"))]
    for store in url.replace("//", "//me:hunter2@"), f"{url}&password=hunter2", url.replace("//", "//me:hunter2/x@"):
        complaints.append(query(store, status=2).stderr)
        complaints.append(run(plateau, "agent", "--store", store, "--spool", "spool", "--", "true", status=2).stderr)
    assert all("PLATEAU_CLICKHOUSE_PASSWORD" in text and "hunter2" not in text for text in complaints)


@pytest.mark.parametrize(
    "rest", ["?database=a`b", "?database=", "?cluster=a'b", "?shards=a", "?cluster=a&shards=a/b", "?x"]
)
def test_bad_urls(query, rest):
    assert "URL" in query(f"http://127.0.0.1:0/{rest}", status=2).stderr


def test_an_address_with_no_scheme_does_not_become_a_file():
    assert "http://HOST:PORT" in refusal_of_write("127.0.0.1:8123") and not os.listdir()


class Stranger(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.answer)

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(("status", "answer"), [(200, b""), (200, b"<html>"), (404, b"not found")])
def test_another_kind_of_server_is_not_taken_for_a_store(status, answer):
    with serving(Stranger, status=status, answer=answer) as address:
        assert "ClickHouse" in refusal_of_write(f"http://{address}/")


def test_a_long_answer_does_not_fill_an_agents_memory():
    with serving(Stranger, status=200, answer=bytes(3 << 20), handle_error=lambda *_: None) as address:
        assert "the answer is longer than" in refusal_of_write(f"http://{address}/")
