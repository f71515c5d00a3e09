"""The embedded store: what it keeps, what it drops, and what it survives."""

import os
import random
import re
import shutil
import signal
import stat
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import ROOT, TIMEOUT, Profile, need, run, started, together
from stores import DAY, FEEDER, HOUR, MONDAY, SECOND, Store, feed, flush

pytestmark = together
DATA = ROOT / "tests" / "data"


@pytest.fixture
def store(plateau):
    return Store(plateau)


def own_stacks(number, count=40):
    """Some that all flushes share, and some that only this one has."""
    shared = {f"main;serve;step{i}": 1 + i for i in range(10)}
    return shared | {f"main;job{number};part{i % 7};leaf{number}_{i}": 1 + i % 3 for i in range(count)}


def sum_of(numbers):
    return sum((Counter(own_stacks(number)) for number in numbers), Counter())


def numbered(number, **labels):
    return flush(own_stacks(number), MONDAY + number * 15 * SECOND, token=number, **labels)


def tokens(store):
    return [token for (token,) in store.sql("SELECT token FROM flushes ORDER BY token")]


def assert_holds(store, numbers):
    assert store.stacks() == sum_of(numbers)
    assert store.sql("PRAGMA integrity_check") == [("ok",)]
    assert tokens(store) == list(numbers)


def test_a_recording_comes_back_as_it_went_in(plateau, store):
    feed(store.path, [flush(DATA / "version-1.plateau", MONDAY)])
    assert "1 flush, Mon 2025-03-10 00:00:00 to 00:00:15 UTC" in store.query("-o", "out.plateau").stderr
    before, after = Profile(plateau, DATA / "version-1.plateau"), Profile(plateau, "out.plateau")
    assert after.stacks() == before.stacks()
    for by in "function", "line", "module":
        rows = [
            [
                (row["name"], row["file"], row["line"], row["self"], row["total"])
                for row in profile.top("--by", by)["rows"]
            ]
            for profile in (before, after)
        ]
        assert sorted(rows[0], key=repr) == sorted(rows[1], key=repr)


def test_a_store_of_version_1_is_read_and_written(plateau, store):
    """It holds version-1.plateau twice. Files of released versions never change."""
    shutil.copy(DATA / "version-1.db", store.path)
    once = Profile(plateau, DATA / "version-1.plateau").stacks()
    assert store.stacks("--label", "version=2") == {";".join(stack): count for stack, count in once.items()}
    symbols = [store.count(table) for table in ("texts", "frames", "branches", "contexts")]
    feed(store.path, [flush(DATA / "version-1.plateau", MONDAY + DAY, token=3)])
    assert store.stacks().total() == 3 * once.total()
    assert [store.count(table) for table in ("texts", "frames", "branches", "contexts")] == symbols


def test_stacks_are_kept_once_and_a_repeated_flush_counts_once(store):
    feed(store.path, [numbered(1), numbered(2)])
    kept = store.sql("SELECT * FROM stacks"), store.count("frames"), store.count("texts")
    backwards = dict(reversed(own_stacks(1).items()))
    feed(store.path, [numbered(2), flush(backwards, MONDAY + HOUR, token=3), numbered(1)])
    assert store.stacks() == sum_of([1, 2, 1])
    assert (store.sql("SELECT * FROM stacks"), store.count("frames"), store.count("texts")) == kept


def test_a_very_deep_stack(store):
    stacks = {";".join(["f"] * 50_000): 2}
    feed(store.path, [flush(stacks, MONDAY)])
    assert store.stacks() == stacks


@pytest.mark.parametrize("name", ["store.db", ":memory:", "file:a?mode=ro#%41", "touched"])
def test_its_files_are_private(plateau, name):
    if name == "touched":
        Path(name).touch(0o666)
    with started(FEEDER, name, umask=0) as feeder:
        print(numbered(1), end="", file=feeder.stdin, flush=True)
        assert feeder.stdout.readline() == "1\n"
        assert [stat.S_IMODE(os.stat(name + ending).st_mode) for ending in ("", "-wal", "-shm")] == [0o600] * 3
        assert Store(plateau, name).stacks() == sum_of([1])


@pytest.mark.parametrize("name", ["store.db", "store.db-wal"])
def test_another_users_file_in_a_shared_folder_is_refused(name):
    if os.geteuid():
        pytest.skip("it takes root to have two users")
    shared = Path("shared")
    shared.mkdir()
    shared.chmod(0o1777)
    feed("shared/ours.db", [numbered(1)])
    (shared / name).touch()
    os.chown(shared / name, 65534, 65534)
    assert f"another user has made shared/{name}" in feed("shared/store.db", [numbered(1)], status=1).stdout
    assert not (shared / name).stat().st_size


def test_old_flushes_go_with_all_that_only_they_used(store):
    now = time.time_ns()
    feed(store.path, [flush(own_stacks(i), now - 3 * DAY + i, token=i, version="old") for i in range(1, 41)])
    full = store.path.stat().st_size
    feed(store.path, [flush(own_stacks(i), now - HOUR, token=i, version="new") for i in (41, 42)], keep_ns=DAY)
    assert_holds(store, [41, 42])
    assert store.path.stat().st_size < full / 3
    fresh = Store(store.plateau, "fresh.db")
    feed(fresh.path, [numbered(41), numbered(42)])
    for table in "texts", "frames", "contexts", "series", "samples":
        assert store.count(table) == fresh.count(table)
    assert store.count("branches") <= fresh.count("branches") + 2
    assert b"leaf7_" not in store.path.read_bytes()


def test_the_size_limit_holds(store):
    limit = 100_000
    feed(store.path, map(numbered, range(1, 101)), keep_size=limit)
    assert 0.7 * limit < store.path.stat().st_size <= limit
    assert_holds(store, range(tokens(store)[0], 101))
    done = feed(store.path, map(numbered, [101, 102]), keep_size=1)
    assert done.stderr.count("passes its size limit") == 1
    assert_holds(store, [102])


def test_an_agent_notices_that_another_has_collected_its_stacks(store):
    with started(FEEDER, store.path) as first:
        print(numbered(1), end="", file=first.stdin, flush=True)
        assert first.stdout.readline() == "1\n"
        feed(store.path, map(numbered, [2, 3]), keep_size=1)
        first.communicate(flush(own_stacks(1), MONDAY + DAY, token=4))
    assert store.stacks() == sum_of([3, 1])


def test_a_removed_store_is_made_again(store):
    with started(FEEDER, store.path) as feeder:
        print(numbered(1), end="", file=feeder.stdin, flush=True)
        assert feeder.stdout.readline() == "1\n"
        store.path.unlink()
        assert "moved or removed" in feeder.communicate(numbered(2))[1]
    assert_holds(store, [2])


def test_agents_share_a_file_while_it_is_read(store):
    with ExitStack() as stack:
        feeders = [stack.enter_context(started(FEEDER, store.path)) for _ in range(4)]
        for first in range(1, 61, 20):
            for number in range(first, first + 20):
                print(numbered(number), end="", file=feeders[number % 4].stdin, flush=True)
            assert feeders[0].stdout.readline().strip().isdigit()
            seen = store.stacks()
            assert seen == sum_of({int(job) for stack in seen for job in re.findall(r"job(\d+)", stack)})
        for feeder in feeders:
            feeder.stdin.close()
            assert feeder.wait() == 0, feeder.stdout.read()
    assert_holds(store, range(1, 61))


def test_100_kills_while_writing_and_collecting_lose_nothing(store):
    """The feeder does nothing but write, so nearly every kill lands in a transaction, or in making the file."""
    stacks = [own_stacks(number) for number in range(64)]
    paths = [flush(one, 0).split("\t")[3].strip() for one in stacks]
    finished = kills = kills_when_full = 0
    while kills < 100 or kills_when_full < 20:  # A slow writer takes more rounds to fill the store.
        kills += 1
        assert kills < 1000, "nothing is ever collected"
        with started(FEEDER, store.path, 0, 100_000) as feeder:
            numbers = range(max(finished, 1), finished + 50)  # The last that was finished comes again.
            lines = (flush(paths[number % 64], MONDAY + number, token=number) for number in numbers)
            print("".join(lines), end="", file=feeder.stdin, flush=True)
            said = "".join(feeder.stdout.readline() for _ in range(random.choice([0, 2, 2, 2]) if finished else 0))
            time.sleep(random.uniform(0, 0.008 if finished else 0.005 * kills))
            feeder.kill()
            finished = max([finished, *map(int, (said + feeder.stdout.read()).split())])
        if finished:
            copy = Store(store.plateau, "copy.db")  # The next writer is to find what the kill left.
            for ending in "", "-wal":
                shutil.copy(f"{store.path}{ending}", f"{copy.path}{ending}")
            kept = tokens(copy)
            assert kept == list(range(kept[0], kept[-1] + 1)) and kept[-1] >= finished
            assert len(kept) >= min(finished, 10)
            kills_when_full += kept[0] > 1
    assert store.stacks() == sum((Counter(stacks[number % 64]) for number in kept), Counter())
    assert store.sql("PRAGMA integrity_check") == [("ok",)]


def test_100_killed_agents_lose_no_finished_flush(plateau, store):
    """Ten at a time share the file. Where they outpace it, a flush ends in the spool instead, and doesn't count."""
    brief_work = "i=0; while [ $i -lt 3000 ]; do i=$((i + 1)); done; read line"
    options = ["--store", store.path, "--flush", "0.02", "-F", "1000", "--verbose"]

    def run_and_kill(number, work=brief_work, awaited="finished flush="):
        with started(plateau, "agent", *options, "--spool", f"spool{number}", "--", "sh", "-c", work) as agent:
            said, deadline = "", time.monotonic() + TIMEOUT
            while not re.search(awaited, said):
                said += (line := agent.stderr.readline())
                assert line and time.monotonic() < deadline, said
            time.sleep(random.uniform(0, 0.05))
            os.killpg(agent.pid, signal.SIGKILL)
            found = re.findall(r"finished flush=(\w+) .*?samples=(\d+) .*in=store", said + agent.stderr.read())
            return {int(token, 16): int(count) for token, count in found}

    finished, kills = run_and_kill(0, "while :; do :; done", "finished .*samples=[1-9].*in=store"), 1
    with ThreadPoolExecutor(10) as pool:
        while kills < 100 or len(finished) < 100:
            assert kills < 1000, "hardly a flush reaches the store"
            for some in pool.map(run_and_kill, range(kills, kills + 50)):
                finished |= some
            kills += 50
    assert finished.keys() <= {token % 2**64 for token in tokens(store)}
    assert store.stacks().total() >= sum(finished.values()) > 0
    assert store.sql("PRAGMA integrity_check") == [("ok",)]


def test_a_full_disk_loses_nothing(plateau):
    Path("disk").mkdir()
    mounting = "mount -t tmpfs -o size=1m none disk && echo mounted && read line"
    with started(need("unshare"), "-m", *(["-r"] if os.geteuid() else []), "sh", "-c", mounting) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"a small file system can't be mounted: {holder.stderr.read()}")
        # SQLite follows links by their text, so it can't be led there through /proc.
        enter = [
            need("nsenter"),
            "-t",
            holder.pid,
            "-m",
            "-w",
            *(["-U", "--preserve-credentials"] if os.geteuid() else []),
        ]
        ballast = Path(f"/proc/{holder.pid}/cwd/disk/ballast")

        def stacks():
            run(*enter, plateau, "query", "--store", "disk/store.db", "-o", "out.plateau")
            return {";".join(stack): count for stack, count in Profile(plateau, "out.plateau").stacks().items()}

        def fill():
            assert (
                "No space"
                in run(
                    "dd",
                    "if=/dev/zero",
                    f"of={ballast}",
                    "bs=4k",
                    status=1,
                    env={"LC_ALL": "C", "PATH": os.environ["PATH"]},
                ).stderr
            )

        with started(*enter, FEEDER, "disk/store.db") as feeder:

            def write(number):
                print(numbered(number), end="", file=feeder.stdin, flush=True)
                return feeder.stdout.readline()

            assert write(1) == "1\n"
            fill()
            refused = next(number for number in range(2, 50) if write(number) != f"{number}\n")
            assert re.match("error: disk/store.db: .*No space left", write(refused))
            assert stacks() == sum_of(range(1, refused))
            ballast.unlink()
            assert write(refused) == f"{refused}\n"
            feeder.communicate()
        fill()
        assert stacks() == sum_of(range(1, refused + 1))
        assert "disk/store.db" in run(*enter, FEEDER, "disk/store.db", input=numbered(99), status=1).stdout
        shutil.copy(ballast.with_name("store.db"), "store.db")
    assert_holds(Store(plateau), range(1, refused + 1))


def assert_refused(store, words):
    before = store.path.read_bytes()
    assert re.search(f"{store.path}: .*{words}", store.query(status=1).stderr)
    assert re.search(f"{store.path}: .*{words}", feed(store.path, [numbered(9)], status=1).stdout)
    assert store.path.read_bytes() == before


def test_other_files_are_refused_and_left_alone(store):
    for content in b"x", b"main;f 1\n" * 200, (DATA / "version-1.plateau").read_bytes():
        store.path.write_bytes(content)
        assert_refused(store, "not a plateau store")
    store.path.unlink()
    store.sql("CREATE TABLE customers (name)")
    assert_refused(store, "an SQLite database, but not a plateau store")
    store.path.unlink()
    assert "`plateau agent --store PATH` makes one" in store.query(status=1).stderr
    assert not store.path.exists()
    os.mkfifo(store.path)
    assert "regular file" in store.query(status=1).stderr


def test_a_newer_version_is_refused(store):
    feed(store.path, [numbered(1)])
    store.sql("PRAGMA user_version = 1000")
    assert_refused(store, "version 1000.*use a newer plateau")


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE samples SET data = substr(data, 1, 20)",
        "UPDATE stacks SET data = data || x'01'",
        "UPDATE texts SET text = 'other' WHERE id = 2",
        "UPDATE frames SET record = x'ff' WHERE id = 2",
        "UPDATE series SET layout = x'000000'",
        *(f"DELETE FROM {table}" for table in ("samples", "stacks", "texts", "frames", "contexts", "series")),
        "DROP TABLE frames",
    ],
)
def test_damaged_rows_give_an_error_and_no_profile(store, damage):
    feed(store.path, [numbered(1)])
    store.sql(damage)
    assert f"{store.path}: the store is damaged: " in store.query("-o", "out", status=1).stderr
    assert not Path("out").exists()


def test_damaged_pages_give_an_error_or_the_right_answer(store):
    feed(store.path, map(numbered, range(1, 6)))
    whole, right = store.path.read_bytes(), store.query("-o", "-", text=False).stdout
    cut = [whole[:size] for size in (100, 1024, len(whole) // 2)]
    overwritten = [whole[:at] + b"\xa5" * 1024 + whole[at + 1024 :] for at in range(1024, len(whole), 2048)]
    refusals = 0
    for content in cut + overwritten:
        store.path.write_bytes(content)
        done = store.query("-o", "-", text=False, status=None)
        refusals += done.returncode
        assert done.stdout == right if not done.returncode else done.returncode == 1 and b"is damaged" in done.stderr
    assert refusals > len(cut)
