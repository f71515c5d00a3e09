"""Pushing flushes: to the OpenTelemetry Collector's real receiver, and to a stand-in for Pyroscope."""

import base64
import re
from pathlib import Path

import pytest
from harness import ROOT, TIMEOUT, Profile, run, started, together, wait_until
from receivers import (
    OTLP_PATH,
    PYROSCOPE_PATH,
    Pyroscope,
    Server,
    by_stack,
    environment,
    field,
    folded,
    push,
    running_collector,
)

pytestmark = together
RECORDING = ROOT / "tests" / "data" / "version-1.plateau"
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
SAMPLES = "process_cpu:samples:count:cpu:nanoseconds"
TIMED = ["samples/count", "cpu/nanoseconds"]
AWKWARD = 'a "b" \\ c\nd é'
SECRET = "hunter2-hunter2"


@pytest.fixture(scope="module")
def collector():
    with running_collector() as collector:
        yield collector


@pytest.fixture
def pyroscope():
    with Pyroscope() as server:
        yield server


def made(types, samples, path="made.pprof"):
    """A profile of 100 Hz, from (stack, values, labels). A stack is a list of names, root first."""
    strings, functions = {"": 0}, {}

    def text(number, string):
        return field(number, strings.setdefault(string, len(strings)))

    parts = [field(1, text(1, kind.split("/")[0]), text(2, kind.split("/")[1])) for kind in types]
    parts += [field(11, text(1, "cpu"), text(2, "nanoseconds")), field(12, 10**7), field(10, 15 * 10**9)]
    for stack, values, labels in samples:
        fields = [field(1, functions.setdefault(name, len(functions) + 1)) for name in reversed(stack)]
        fields += [field(2, value) for value in values]
        parts.append(field(2, *fields, *(field(3, text(1, key), text(2, value)) for key, value in labels.items())))
    for name, number in functions.items():
        parts += [field(4, field(1, number), field(4, field(1, number))), field(5, field(1, number), text(2, name))]
    Path(path).write_bytes(b"".join(parts + [field(6, string.encode(errors="surrogateescape")) for string in strings]))
    return path


def outcomes(tries):
    return [each["outcome"] for each in tries]


@pytest.fixture
def mixed():
    """Every kind of metric."""
    types = [*TIMED, "wait/nanoseconds", "wall/nanoseconds", "held/nanoseconds", "cache-misses:u/count"]
    types += ["alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes"]
    thread = {"process_name": "123", "thread_name": "worker"}
    samples = [
        (["main", "work"], [3, 30, 0, 30, 7, 11, 0, 0, 0, 0], thread),
        (["main", "read"], [0, 0, 50, 50, 0, 0, 0, 0, 0, 0], thread | {"reason": "disk", "lock": "0x10"}),
        (["main", "grow"], [0, 0, 0, 0, 0, 0, 4, 400, 1, 100], thread),
    ]
    return made(types, samples)


def long_named(count, size):
    """A profile with that many stacks, each ending in a name of that size, and its samples by stack."""
    stacks = {f"main;{number:0{size}}": number + 1 for number in range(count)}
    return made(TIMED, [(stack.split(";"), [count, count], {}) for stack, count in stacks.items()]), stacks


def test_the_collector_takes_a_converted_recording(plateau, collector):
    run(plateau, "convert", "--to", "otlp", "-o", "out.otlp", RECORDING)
    export = collector.post(Path("out.otlp").read_bytes())
    original = Profile(plateau, RECORDING)
    assert list(export.samples) == ["cpu", "samples"]
    for metric, samples in export.samples.items():
        assert by_stack(samples) == folded(plateau, RECORDING, metric)
        assert export.profiles[metric]["clock"] == ("cpu", "nanoseconds")
        assert int(export.profiles[metric]["period"]) == 10**9 // 199
        assert int(export.profiles[metric]["durationNano"]) == original.info["duration_ns"]
    assert export.resource == {"process.command_line": "./word_count"}
    labels = export.samples["cpu"][0].labels
    assert labels["thread.name"] == labels["process.executable.name"] == "word_count"
    assert labels["thread.id"] == labels["process.pid"] > 1

    places = {line for location in export.locations.values() for line in location["lines"]}
    assert {
        (row["name"], row["file"], row["line"]) for row in original.top("--by", "line")["rows"] if row["line"]
    } <= places
    own = [location for location in export.locations.values() if location["module"].endswith("/word_count")]
    assert {location["profile.frame.type"] for location in own} == {"native"}
    assert {len(location["process.executable.build_id.gnu"]) for location in own} == {40}

    # What the Collector would pass on is a real producer's file.
    Path("passed-on").write_bytes(export.encoded)
    assert Profile(plateau, "passed-on").top("--by", "line") == Profile(plateau, "out.otlp").top("--by", "line")


def test_the_collector_takes_a_flush_with_its_attributes(plateau, collector, mixed):
    tags = ["service=shop", "host=web-1", "version=1.2", f"note={AWKWARD}", "bad\udcff=\udcfe", "zone=ours"]
    tries, log = push(
        f"otlp+{collector.url}",
        mixed,
        *tags,
        OTEL_EXPORTER_OTLP_HEADERS=" api-key = a%2Cb%3D ,Content-Type=text/plain,x-other=c=d,",
        OTEL_RESOURCE_ATTRIBUTES="zone=theirs,k8s.pod.name=pod%201,host.name=node",
        PLATEAU_OTLP_TOKEN=SECRET,
    )
    assert (outcomes(tries), log) == (["taken"], "")
    export = collector.next()
    assert export.resource == {
        **{"service.name": "shop", "service.version": "1.2", "host.name": "node", "k8s.pod.name": "pod 1"},
        **{"note": AWKWARD, "bad\ufffd": "\ufffd", "zone": "ours"},
    }
    assert export.scope["name"] == "plateau"
    wanted = {"api-key": ["a,b="], "x-other": ["c=d"], "authorization": [f"Bearer {SECRET}"]}
    assert export.headers.items() >= (wanted | {"otlp-profiles-development-version": ["1"]}).items()
    assert {metric: by_stack(samples) for metric, samples in export.samples.items()} == {
        metric: folded(plateau, mixed, metric) for metric in {*Profile(plateau, mixed).info["metrics"]} - {"idle"}
    }
    assert export.samples["wait"][0].labels.items() >= {"reason": "disk", "thread.name": "worker"}.items()
    assert export.profiles["alloc_space"]["unit"] == "bytes"
    assert len({profile["profileId"] for profile in export.profiles.values()}) == 10


def test_the_collector_throttles_and_then_takes_a_large_flush_in_parts(collector):
    path, stacks = long_named(400, 10000)
    tries, log = push(collector.url + OTLP_PATH, path, tries=2, OTEL_EXPORTER_OTLP_PROFILES_HEADERS="x-throttle=7")
    assert [(each["outcome"], each["retry_after_ns"], each["parts"]) for each in tries] == [
        ("later", 7e9, 0),
        ("taken", 0, 2),
    ]
    assert log == "the OTLP receiver answered 429: the queue is full\n"
    exports = [collector.next(), collector.next()]
    assert by_stack(sample for export in exports for sample in export.samples["samples"]) == stacks
    assert all(
        len(export.encoded) < 4 << 20 and export.resource == {"service.name": "unknown_service"} for export in exports
    )
    assert len({export.profiles["cpu"]["profileId"] for export in exports}) == 2


def test_the_collector_finds_no_invalid_utf8(collector):
    path = made(TIMED, [(["a\udcff"], [1, 1], {"k\udcfe": "\udcc3"}), (["a\udcfe"], [2, 2], {"k\udcff": "x"})])
    assert push(f"otlp+{collector.url}", path)[1] == ""
    assert by_stack(collector.next().samples["samples"]) == {"a\ufffd": 3}


def test_partial_success_is_reported_and_not_retried():
    answers = [
        (
            field(1, field(1, 1), field(2, f"no room for {SECRET}\33[2J".encode())),
            336,
            "rejected 1 of 2 profiles: no room for ***",
        ),
        (field(1, field(2, b"upgrade soon")), 0, "took the profiles, and warns: upgrade soon"),
        (field(1), 0, None),
        (b"{}", 0, None),
    ]
    with Server() as server:
        for answer, dropped, words in answers:
            server.script = [(200, {}, answer)]
            tries, log = push(f"otlp+{server.url}", RECORDING, tries=2, PLATEAU_OTLP_TOKEN=SECRET)
            assert [(each["outcome"], each["dropped"]) for each in tries] == [("taken", dropped)]
            assert words in log and "\33" not in log if words else not log


@pytest.mark.parametrize(
    ("scheme", "retried"), [("otlp", {429, 502, 503, 504}), ("pyroscope", {408, 429, 500, 501, 502, 503, 504})]
)
def test_only_some_failures_are_tried_again(scheme, retried):
    with Server() as server:
        url = f"{scheme}+{server.url}"
        server.script = [(status, {"Retry-After": 3}, b"busy\n") for status in retried]
        tries, _ = push(url, RECORDING, tries=10)
        assert [(each["outcome"], each["retry_after_ns"]) for each in tries] == [("later", 3e9)] * len(retried) + [
            ("taken", 0)
        ]
        for status in {307, 400, 401, 404, 408, 413, 500, 501} - retried:
            server.script = [(status, {}, b"no\n")]
            tries, log = push(url, RECORDING, tries=2)
            assert outcomes(tries) == ["refused"] and f"answered {status}: no" in log
        server.script = [(200, {}, b"<!doctype html>")]
        assert outcomes(push(url, RECORDING, tries=2)[0]) == ["refused"]
        server.handle_error = lambda *_: None
        server.answer = None  # It hangs up.
        assert outcomes(push(url, RECORDING)[0]) == ["later"]


def test_the_url_says_what_the_server_is():
    with Server() as server:
        for url, path in [
            ("pyroscope+@", PYROSCOPE_PATH),
            ("pyroscope+@/behind/?a=b", f"/behind{PYROSCOPE_PATH}?a=b"),
            ("pyroscope+@" + PYROSCOPE_PATH, PYROSCOPE_PATH),
            ("@/behind" + PYROSCOPE_PATH, "/behind" + PYROSCOPE_PATH),
            ("OTLP+@/", OTLP_PATH),
            ("@" + OTLP_PATH, OTLP_PATH),
        ]:
            push(url.replace("@", server.url), RECORDING)
            [(seen, headers)], server.requests = server.requests, []
            assert (seen, headers["Content-Type"]) == (
                path,
                "application/x-protobuf" if OTLP_PATH in path else "application/proto",
            )
        with_password = server.url.replace("//", f"//me:{SECRET}@")
        for url in [
            server.url,
            with_password,
            f"{server.url}/?a={OTLP_PATH}",
            f"{server.url}{OTLP_PATH}/more",
            "otlp+" + with_password,
        ]:
            _, log = push(url, RECORDING, status=1)
            assert SECRET not in log and ("PLATEAU_OTLP" if url.startswith("otlp") else "otlp+http") in log
        assert not server.requests


def test_the_urls_in_help_and_in_the_manual_are_accepted(plateau):
    """Each is pointed at our own server."""
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/plateau-*")]
    text = run(plateau, "agent", "--help").stdout + "".join(page.read_text() for page in pages)
    forms = set(re.findall(r"--push '?([\w+]+)://[\w.:-]+([\w./]*)", text))
    assert forms
    with Server() as server:
        for scheme, path in forms:
            url = f"{scheme.replace('https', 'http')}://127.0.0.1:{server.server_port}{path}"
            push(url, RECORDING)
        assert len(server.requests) == len(forms)


def test_credentials_reach_the_server_and_no_log():
    Path("password").write_text(SECRET + "\n")
    Path("tenant").write_text("team-b\n")
    basic = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    with Server() as server:
        for variables, tenant in [
            ({"PASSWORD": SECRET, "TENANT": "team-a"}, "team-a"),
            ({"PASSWORD_FILE": "password", "TENANT_FILE": "tenant"}, "team-b"),
        ]:
            server.script = [(401, {}, f"{basic} is {SECRET}".encode())]
            variables = {f"PLATEAU_PYROSCOPE_{name}": value for name, value in (variables | {"USER": "me"}).items()}
            _, log = push(f"pyroscope+{server.url}", RECORDING, **variables)
            assert "Basic *** is ***; check PLATEAU_PYROSCOPE_USER" in log
            headers = server.requests.pop()[1]
            assert (headers["Authorization"], headers["X-Scope-OrgID"]) == (basic, tenant)
        server.script = [(403, {}, field(1, 7) + field(2, f"{SECRET} has expired".encode()))]
        _, log = push(f"otlp+{server.url}", RECORDING, OTEL_EXPORTER_OTLP_HEADERS=f"Authorization=Bearer%20{SECRET}")
        assert "403: *** has expired" in log and server.requests.pop()[1]["Authorization"] == f"Bearer {SECRET}"

        for scheme, variables in [
            ("otlp", {"OTEL_EXPORTER_OTLP_HEADERS": SECRET}),
            ("otlp", {"OTEL_EXPORTER_OTLP_HEADERS": f"a={SECRET}%0D%0Ab:c"}),
            ("otlp", {"OTEL_EXPORTER_OTLP_HEADERS": f"a={SECRET}%"}),
            ("otlp", {"OTEL_EXPORTER_OTLP_HEADERS": f"authorization={SECRET}", "PLATEAU_OTLP_TOKEN": SECRET}),
            ("pyroscope", {"PLATEAU_PYROSCOPE_TENANT": "a\nb"}),
            ("pyroscope", {"PLATEAU_PYROSCOPE_TENANT": "a" * 151}),
            ("pyroscope", {"PLATEAU_PYROSCOPE_TENANT_FILE": SECRET}),
        ]:
            _, log = push(f"{scheme}+{server.url}", RECORDING, status=1, **variables)
            assert next(iter(variables)) in log and SECRET not in log
        assert not server.requests


def test_pyroscope_takes_a_recording(plateau, pyroscope):
    push(pyroscope.url + PYROSCOPE_PATH, RECORDING, "service=shop", "host=web-1", "version=1.2", f"note={AWKWARD}")
    found = pyroscope.query()
    assert {kind: by_stack(samples) for kind, samples in found.items()} == {
        CPU: folded(plateau, RECORDING, "cpu"),
        SAMPLES: folded(plateau, RECORDING, "samples"),
    }
    labels = {"__name__": "process_cpu", "service_name": "shop", "host": "web-1", "version": "1.2", "note": AWKWARD}
    assert all(sample.labels == labels | {"process_name": "word_count"} for sample in found[CPU])


def test_pyroscope_gets_the_types_that_grafana_knows(pyroscope, mixed):
    push(f"pyroscope+{pyroscope.url}", mixed)
    found = pyroscope.query()
    off_cpu = "off_cpu:off_cpu:nanoseconds::"
    assert {kind: by_stack(samples) for kind, samples in found.items()} == {
        CPU: {"main;work": 30},
        SAMPLES: {"main;work": 3},
        "wall:wall:nanoseconds:wall:nanoseconds": {"main;work": 30, "main;read": 50},
        off_cpu: {"main;read": 50},
        "mutex:delay:nanoseconds:contentions:count": {"main;work": 7},
        "memory:alloc_objects:count:space:bytes": {"main;grow": 4},
        "memory:alloc_space:bytes:space:bytes": {"main;grow": 400},
        "memory:inuse_objects:count:space:bytes": {"main;grow": 1},
        "memory:inuse_space:bytes:space:bytes": {"main;grow": 100},
        "cache_misses_u:cache_misses_u:count:cache_misses_u:count": {"main;work": 11},
    }
    for kind, samples in found.items():
        assert samples[0].labels.get("__delta__") == ("false" if kind.startswith("memory") else None)
    assert found[off_cpu][0].labels == {
        "__name__": "off_cpu",
        "service_name": "unspecified",
        "process_name": "123",
        "reason": "disk",
    }


def test_labels_are_made_to_fit_pyroscope(pyroscope, mixed):
    tags = ["service=made-up", "service_name=shop", "version=2", "__name__=x", "1st=a", "a-b=1", "a.b=2", "empty="]
    tags += ["big=" + "é" * 1500, "bad=\udcff", "c" * 2000 + "=long"]
    _, log = push(f"pyroscope+{pyroscope.url}", mixed, *tags, *(f"extra{number:02}=x" for number in range(30)))
    wanted = {"service_name": "shop", "version": "2", "label__name__": "x", "_1st": "a", "a_b": "1", "big": "é" * 1024}
    labels = pyroscope.query()[CPU][0].labels
    assert labels.items() >= (wanted | {"bad": "\ufffd", "c" * 1024: "long", "__name__": "process_cpu"}).items()
    assert "empty" not in labels
    assert "a.b isn't sent" in log and "big is cut to 2048 bytes" in log and "extra29 isn't sent" in log


def test_too_many_records_go_in_parts_and_none_twice(pyroscope):
    stacks = {f"main;a{number // 200};b{number % 200}": number % 7 + 1 for number in range(16500)}
    Path("many").write_text("".join(f"{stack} {count}\n" for stack, count in stacks.items()))
    pyroscope.script = [None, (503, {}, b""), (429, {}, b"")]
    tries, _ = push(f"pyroscope+{pyroscope.url}", "many", tries=5)
    assert [(each["outcome"], each["parts"]) for each in tries] == [("later", 1), ("later", 1), ("taken", 2)]
    assert len(pyroscope.taken) == 2
    [samples] = pyroscope.query().values()
    assert by_stack(samples) == stacks


def test_too_many_bytes_go_in_parts(pyroscope):
    path, stacks = long_named(300, 10000)
    tries, _ = push(f"pyroscope+{pyroscope.url}", path, tries=1000)
    assert tries[-1]["outcome"] == "taken" and tries[-1]["parts"] == len(pyroscope.taken) >= 3
    assert by_stack(pyroscope.query()[SAMPLES]) == stacks


def test_what_pyroscope_would_spoil_is_cut_or_counted(pyroscope):
    def chain(name, depth):
        return [f"{name}{number}" for number in range(depth)]

    stacks = [
        chain("a", 1000),
        chain("b", 1001),
        ["x" + "é" * 40000 + "y"],
        ["bad\udcff"],
        chain("c" * 60000, 20),
        ["last"],
    ]
    path = made(TIMED, [(stack, [count, count], {}) for count, stack in enumerate(stacks, 1)])
    tries, log = push(f"pyroscope+{pyroscope.url}", path, tries=1000)
    assert tries[-1]["outcome"] == "taken" and sum(each["dropped"] for each in tries) == 5 and "dropped a stack" in log
    assert by_stack(pyroscope.query()[SAMPLES]) == {
        ";".join(stacks[0]): 1,
        ";".join(["[truncated]", *stacks[1][2:]]): 2,
        "x" + "é" * 32767: 3,
        "bad\ufffd": 4,
        "last": 6,
    }


def test_a_flush_over_an_hour_old_is_given_up_unsent(pyroscope):
    tries, log = push(f"pyroscope+{pyroscope.url}", RECORDING, age=3601, tries=2)
    assert outcomes(tries) == ["refused"] and "over an hour old" in log and not pyroscope.requests
    assert outcomes(push(f"pyroscope+{pyroscope.url}", RECORDING, age=3400)[0]) == ["taken"]


def test_an_agent_gives_both_what_it_gives_its_store(plateau, build_once, collector, pyroscope):
    pyroscope.script = [(429, {"Retry-After": 1}, b"")]
    options = ["--store", "store.db", "--push", f"otlp+{collector.url}", "--push", f"pyroscope+{pyroscope.url}"]
    options += ["--spool", "spool", "--flush", "0.5", "--mode", "time", "--label", "service=shop"]
    command = ["sh", "-c", '"$0" 0.3; read -r line; true', build_once("shares.c")]
    with started(plateau, "agent", *options, "--", *command, env=environment()) as agent:
        wait_until(lambda: pyroscope.taken, "Pyroscope takes a flush")
        _, log = agent.communicate("", TIMEOUT)
    assert agent.returncode == 0 and "dropped" not in log, log
    assert pyroscope.times[1] - pyroscope.times[0] >= 1

    run(plateau, "query", "--store", "store.db", "-o", "stored.plateau")
    stored = {metric: folded(plateau, "stored.plateau", metric) for metric in ("cpu", "samples")}
    assert any(stack.endswith("main;half") for stack in stored["samples"])
    found = pyroscope.query()
    assert {"cpu": by_stack(found[CPU]), "samples": by_stack(found[SAMPLES])} == stored
    exports = collector.all()
    assert {export.resource["service.name"] for export in exports} == {"shop"}

    def exported(metric):
        return by_stack(sample for export in exports for sample in export.samples.get(metric, []))

    assert {metric: exported(metric) for metric in stored} == stored
    assert exported("wait") == by_stack(found["off_cpu:off_cpu:nanoseconds::"]) != {}
