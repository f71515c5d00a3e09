"""The servers that tests push to, on loopback, and a way to push one flush."""

import base64
import gzip
import json
import os
import queue
import re
import subprocess
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import PLATEAU, ROOT, TIMEOUT, pprof_program, run, started

DRIVER = PLATEAU.parent / "tests" / "push_flush"
PYROSCOPE_PATH, OTLP_PATH = "/push.v1.PusherService/Push", "/v1development/profiles"


def environment(**variables):
    theirs = ("OTEL_", "PLATEAU_OTLP_", "PLATEAU_PYROSCOPE_")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)} | variables


def push(url, path, *tags, age=0, tries=1, status=0, **variables):
    """Returns what came of each try, and the log."""
    done = run(
        DRIVER, url, path, age, tries, *sorted(tags), env=environment(**variables), status=status, errors="replace"
    )
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, *parts):
    """A protobuf field: of one number, or of bytes."""
    if parts and isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    return varint(number << 3 | 2) + varint(sum(map(len, parts))) + b"".join(parts)


def fields_of(message):
    """Lists of values by field number, for messages with only varints and bytes."""
    found, at = defaultdict(list), 0

    def take():
        nonlocal at
        number = shift = 0
        while True:
            number, shift, at = number | (message[at] & 0x7F) << shift, shift + 7, at + 1
            if message[at - 1] < 0x80:
                return number

    while at < len(message):
        tag, value = take(), take()
        assert tag & 7 in (0, 2)
        if tag & 7:
            value, at = message[at : at + value], at + value
        found[tag >> 3].append(value)
    return found


@dataclass
class Sample:
    stack: tuple  # Names, root first.
    labels: dict
    value: int


def by_stack(samples):
    sums = Counter()
    for sample in samples:
        sums[";".join(sample.stack)] += sample.value
    return {stack: value for stack, value in sums.items() if value}


def folded(plateau, path, metric):
    """As by_stack() has it."""
    text = run(plateau, "convert", "--to", "folded", "--metric", metric, path).stdout
    rows = (line.rpartition(" ") for line in text.splitlines())
    return by_stack(Sample((stack.replace("_[k]", ""),), {}, int(value)) for stack, _, value in rows)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers))
        self.server.times.append(time.monotonic())
        scripted = self.server.script.pop(0) if self.server.script else None
        status, headers, body = scripted or self.server.answer(self)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Gives the answers in `script`, each (status, headers, body) or None for the usual one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.script, self.requests, self.times = f"http://127.0.0.1:{self.server_port}", [], [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, _request):
        return 200, {}, b""


class Pyroscope(Server):
    """Not the real one: a stand-in with its default limits, and what it does to the profiles that it takes."""

    BURST, RATE = 2 << 20, 4 << 20

    def __init__(self):
        super().__init__()
        self.taken, self.refusals, self.tokens, self.filled = [], [], self.BURST, time.monotonic()

    def answer(self, request):
        try:
            assert request.path.split("?")[0].endswith(PYROSCOPE_PATH)
            assert request.headers["Content-Type"] == "application/proto"
            [series] = map(fields_of, fields_of(request.body)[1])
            pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields_of, series[1])]
            [[packed]] = [fields_of(sample)[1] for sample in series[2]]
            raw = gzip.decompress(packed)
            self.check_labels(pairs)
            time_ms = self.check_profile(fields_of(raw))
            size = len(raw) + sum(len(name) + len(value) for name, value in pairs)
            assert size <= self.BURST, "it would never pass the rate limit"
        except (AssertionError, ValueError, IndexError) as error:
            self.refusals.append(error)
            return 400, {}, json.dumps({"code": "invalid_argument", "message": repr(error)}).encode()
        now = time.monotonic()
        self.tokens, self.filled = min(self.BURST, self.tokens + (now - self.filled) * self.RATE), now
        if size > self.tokens:
            return 429, {}, b'{"code":"resource_exhausted","message":"push rate limit exceeded"}'
        self.tokens -= size
        self.taken.append((dict(pairs), time_ms, packed))
        return 200, {}, b""

    @staticmethod
    def check_labels(pairs):
        labels = dict(pairs)
        assert len(labels) == len(pairs) <= 30, "too many labels, or one twice"
        assert labels.get("service_name") and re.fullmatch(r"[a-zA-Z_:][\w:]*", labels.get("__name__", ""), re.ASCII)
        for name, value in pairs:
            assert re.fullmatch(r"[a-zA-Z_]\w{0,1023}", name, re.ASCII) and len(value.encode()) <= 2048, name

    @staticmethod
    def check_profile(profile):
        strings = [string[-65535:].decode() for string in profile[6]]
        assert len(profile[2]) <= 16000, "too many samples"
        assert not any("-" in strings[fields_of(kind)[1][0]] for kind in profile[1]), "a sample type has a hyphen"
        assert -600 < time.time() - profile[9][0] / 1e9 < 3600, "outside the ingestion window"
        return profile[9][0] // 10**6

    def query(self):
        """Samples by Grafana's id of their profile type, as `go tool pprof` reads them."""
        assert not self.refusals
        found, seen = defaultdict(list), set()
        for labels, time_ms, packed in self.taken:
            if (key := (repr(labels), time_ms)) in seen:  # It would pass for a replica.
                continue
            seen.add(key)
            Path("pushed.pprof").write_bytes(packed)
            text = run(pprof_program(), "-symbolize=none", "-raw", "pushed.pprof").stdout
            head, kinds, samples, locations = re.fullmatch(
                r"(.*?)Samples:\n(.*?)\n(.*)Locations\n(.*)Mappings\n.*", text, re.S
            ).groups()
            period = re.search(r"PeriodType: (.*)", head)[1].replace(" ", ":")
            names = defaultdict(list)
            for number, name in re.findall(r"^ +(?:(\d+): 0x\w+ (?:M=\d+ )?)?(.*) \S*:\d+ s=\d+", locations, re.M):
                names[number or next(reversed(names))].append(name)
            for values, ids, rest in re.findall(r"^([ \d]+):([ \d]*)\n((?: +\D.*\]\n)*)", samples, re.M):
                own = dict(re.findall(r"(\S+):\[(.*?)\]", rest))
                self.check_labels([*labels.items(), *own.items()])
                stack = tuple(name for number in ids.split()[-1000:] for name in names[number])[::-1]
                for kind, value in zip(kinds.split(), values.split(), strict=True):
                    kind = f"{labels['__name__']}:{kind.replace('/', ':')}:{period}"
                    found[kind].append(Sample(stack, labels | own, int(value)))
        return dict(found)


class Export:
    """One request, as the Collector's pipeline got it. Its dictionary must keep the rules of profiles.proto."""

    def __init__(self, line):
        request = json.loads(line)
        self.headers, self.encoded = request["headers"], base64.b64decode(request["encoded"])
        self.tables, self.used = request["profiles"]["dictionary"], defaultdict(lambda: {0})
        [resource] = request["profiles"]["resourceProfiles"]
        [scope] = resource["scopeProfiles"]
        self.scope, self.resource = scope["scope"], self.pairs(resource["resource"].get("attributes", []))
        self.locations, self.profiles, self.samples = {}, {}, {}
        for profile in scope["profiles"]:
            name, unit = self.type_of(profile["sampleType"])
            self.profiles[name] = profile | {"unit": unit, "clock": self.type_of(profile["periodType"])}
            self.samples[name] = [self.sample(sample) for sample in profile.get("samples", [])]
        for name, rows in self.tables.items():
            assert len(set(map(repr, rows))) == len(rows), f"{name} has a row twice"
            assert self.used[name] == set(range(len(rows))), f"{name} has an unused row"
            assert not rows[0] or not any(rows[0].values()), f"{name} doesn't start with an empty row"

    def row(self, table, index):
        self.used[table + "Table"].add(index)
        return self.tables[table + "Table"][index]

    def text(self, message, name):
        return message.get(name) or self.row("string", message.get(name + "Strindex", 0))

    def type_of(self, message):
        return self.text(message, "type"), self.text(message, "unit")

    def pairs(self, pairs):
        values = [pair["value"] for pair in pairs]
        values = [
            int(value["intValue"]) if "intValue" in value else self.text(value, "stringValue") for value in values
        ]
        found = {self.text(pair, "key"): value for pair, value in zip(pairs, values, strict=True)}
        assert len(found) == len(pairs)
        return found

    def attributes(self, message):
        return self.pairs([self.row("attribute", index) for index in message.get("attributeIndices", [])])

    def location(self, index):
        """With its mapping's file and attributes, and its lines as (function, file, line)."""
        if index not in self.locations:
            location = self.row("location", index)
            mapping = self.row("mapping", location.get("mappingIndex", 0))
            lines = [
                (self.row("function", line["functionIndex"]), int(line.get("line", 0))) for line in location["lines"]
            ]
            self.locations[index] = self.attributes(location) | self.attributes(mapping)
            self.locations[index]["module"] = self.text(mapping, "filename")
            self.locations[index]["lines"] = [
                (self.text(at, "name"), self.text(at, "filename"), line) for at, line in lines
            ]
        return self.locations[index]

    def sample(self, sample):
        indexes = self.row("stack", sample.get("stackIndex", 0)).get("locationIndices", [])
        stack = tuple(line[0] for index in indexes for line in self.location(index)["lines"])[::-1]
        [value] = sample["values"]
        return Sample(stack, self.attributes(sample), int(value))


class Collector:
    """The real OTLP receiver: see tests/otlp_receiver."""

    def __init__(self, process):
        self.lines = queue.Queue()
        self.reader = threading.Thread(target=lambda: [self.lines.put(line) for line in process.stdout])
        self.reader.start()
        self.url = "http://" + json.loads(self.lines.get(timeout=TIMEOUT))["endpoint"]

    def next(self):
        return Export(self.lines.get(timeout=TIMEOUT))

    def post(self, body):
        with closing(HTTPConnection(self.url.removeprefix("http://"), timeout=TIMEOUT)) as connection:
            connection.request("POST", OTLP_PATH, body, {"Content-Type": "application/x-protobuf"})
            answer = connection.getresponse()
            assert (answer.status, fields_of(answer.read())[1]) in [(200, []), (200, [b""])]
        return self.next()

    def all(self):
        """Those that it has answered. They come before one that is posted now."""
        profile = field(2, field(1), field(2, field(4, 1)))
        exports = [self.post(field(1, field(2, profile)) + field(2, *(field(table) for table in range(1, 8))))]
        while exports[-1].scope:
            exports.append(self.next())
        return exports[:-1]


@contextmanager
def running_collector():
    built = subprocess.run([ROOT / "scripts" / "otlp-receiver"], capture_output=True, text=True, timeout=1200)
    if built.returncode:
        pytest.skip(f"the OTLP receiver can't be built: {built.stderr}")
    with started(built.stdout.strip(), stderr=None) as process:
        collector = Collector(process)
        try:
            yield collector
        finally:
            process.kill()
            collector.reader.join()
