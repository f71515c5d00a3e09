"""The HTTP client, against servers on loopback."""

import base64
import email.utils
import os
import re
import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import PLATEAU, need, run, started, together

pytestmark = together
DRIVER = PLATEAU.parent / "tests" / "http_post"
SECRET = "s3cret/w0rd"


class Echo(BaseHTTPRequestHandler):
    """Answers with the request's body. That may instead be `STATUS Header: value`, `quote`, `cut` or `hang`."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.headers, self.client_address))
        status, header = 200, None
        if body == b"hang":
            self.rfile.read()
            return
        if body == b"quote":
            status, body = 401, f"{self.headers['Authorization']} holds {SECRET}".encode()
        elif body[:3].isdigit():
            status, header, body = int(body[:3]), body[4:].decode().split(": "), b""
        self.send_response(status)
        if header:
            self.send_header(*header)
        self.close_connection = body == b"cut"
        self.send_header("Content-Length", str(len(body) + self.close_connection))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.requests = []
        server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}/"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server():
    with serving() as server:
        yield server


def make_certificate(name, subject="IP:127.0.0.1"):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
    names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName={subject}"]
    run(need("openssl"), "req", "-x509", *key, *names, "-out", f"{name}.pem")
    return Path(f"{name}.pem").resolve()


def post(url, *bodies, headers=(), **variables):
    """The client's account of each request."""
    done = run(DRIVER, url, *headers, input="".join(f"{b}\n" for b in bodies), env=os.environ | variables, status=None)
    assert done.stderr == ""
    assert SECRET not in done.stdout
    return done.stdout.splitlines()


def test_requests_share_a_connection(server):
    assert post(server.url, "one", "", "two", headers=["X-Scope-OrgID: a"]) == ["200 0 one", "200 0 ", "200 0 two"]
    assert len({address for _, address in server.requests}) == 1
    assert {(headers["X-Scope-OrgID"], headers["Authorization"]) for headers, _ in server.requests} == {("a", None)}


def test_libraries_that_a_request_does_not_use_leave_memory(server):
    with started(DRIVER, server.url) as client:
        print("one", file=client.stdin, flush=True)
        assert client.stdout.readline() == "200 0 one\n"
        maps = Path(f"/proc/{client.pid}/smaps").read_text()
    code = re.findall(r" r-xp .*/lib(?:crypto|gnutls)\.so.*\n(?:.*\n)*?Rss: +(\d+) kB", maps)
    assert code and sum(map(int, code)) < 512  # To start them maps about 2,000.


def test_tls_is_verified():
    own, other, misnamed = make_certificate("own"), make_certificate("other"), make_certificate("x", "IP:127.0.0.2")
    credentials = {"TEST_TOKEN": SECRET}
    with serving(own) as server:
        assert "PLATEAU_CA_FILE" in post(server.url, "x", **credentials)[0]
        assert "certificate" in post(server.url, "x", PLATEAU_CA_FILE=str(other), **credentials)[0]
        assert "absent.pem: No such file" in post(server.url, "x", PLATEAU_CA_FILE="absent.pem")[0]
        assert not server.requests
        assert post(server.url, "x", PLATEAU_CA_FILE=str(own), **credentials) == ["200 0 x"]
    with serving(misnamed) as server:
        assert "name" in post(server.url, "x", PLATEAU_CA_FILE=str(misnamed), **credentials)[0]
        assert not server.requests


@pytest.mark.parametrize("user", ["a", "ab", "abé"])
def test_basic_authentication(server, user):
    Path("password").write_text(SECRET + "\r\n")
    for password in {"TEST_PASSWORD": SECRET}, {"TEST_PASSWORD_FILE": "password"}:
        assert post(server.url, "quote", TEST_USER=user, **password) == ["401 0 Basic *** holds ***"]
    expected = "Basic " + base64.b64encode(f"{user}:{SECRET}".encode()).decode()
    assert [headers["Authorization"] for headers, _ in server.requests] == [expected] * 2


def test_a_token_in_a_file_can_be_replaced(server):
    Path("token").write_text("first\n")
    with started(DRIVER, server.url, env=os.environ | {"TEST_TOKEN_FILE": "token"}) as client:
        for _ in range(2):
            print("x", file=client.stdin, flush=True)
            assert client.stdout.readline() == "200 0 x\n"
            Path("token").write_text("second\n")
    assert [headers["Authorization"] for headers, _ in server.requests] == ["Bearer first", "Bearer second"]


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"TEST_PASSWORD": SECRET}, "set TEST_USER"),
        ({"TEST_USER": f"me:{SECRET}"}, "goes in TEST_PASSWORD"),
        ({"TEST_USER": "me", "TEST_TOKEN": SECRET}, "unset one"),
        ({"TEST_TOKEN": SECRET, "TEST_TOKEN_FILE": "token"}, "unset one"),
        ({"TEST_TOKEN_FILE": SECRET}, "TEST_TOKEN_FILE names: No such file"),
        ({"TEST_TOKEN_FILE": "/dev/zero"}, "has over 16384 bytes"),
        ({"TEST_TOKEN": f"{SECRET}\r\nX: y"}, "control character"),
    ],
)
def test_bad_credentials_are_refused_unseen(server, variables, complaint):
    assert complaint in post(server.url, "x", **variables)[0]
    assert not server.requests


def test_bad_requests_are_not_sent(server):
    assert "TEST_PASSWORD" in post(server.url.replace("//", f"//me:{SECRET}@"), "x")[0]
    assert "http://" in post(server.url.replace("http", "ftp"), "x")[0]
    assert "malformed" in post("http://127.0.0.1:port/", "x")[0]
    assert "control character" in post(server.url, "x", headers=["A: b\r\nC: d"])[0]
    with serving() as other:
        assert "another server" in post(server.url, "x", OTHER_URL=other.url)[0]
        assert not server.requests + other.requests


def test_retry_after(server):
    start = int(time.time())
    dates = [email.utils.formatdate(start + offset, usegmt=True) for offset in (1000, -1000)]
    values = [*dates, "7", "soon", "-5", "9" * 18]
    answers = post(server.url, *(f"429 Retry-After: {value}" for value in values), "x")
    ahead, past, seconds, word, negative, huge, absent = (int(answer.split()[1]) for answer in answers)
    assert 999 - (time.time() - start) <= ahead <= 1001
    assert (past, seconds, word, negative, absent) == (0, 7, 0, 0, 0)
    assert 3600 < huge <= 24 * 3600


def test_neither_a_redirect_nor_a_proxy_leads_away_from_loopback(server):
    with serving() as other:
        assert post(server.url, f"307 Location: {other.url}") == ["307 0 "]
        proxies = {"http_proxy": other.url, "ALL_PROXY": other.url, "no_proxy": "", "NO_PROXY": ""}
        for host in "127.0.0.1", "localhost":
            assert post(server.url.replace("127.0.0.1", host), "x", **proxies) == ["200 0 x"]
        assert not other.requests


def test_an_answer_must_be_whole_and_bounded(server):
    cut, too_long, longest = post(server.url, "cut", "x" * 1001, "x" * 1000)
    assert cut.startswith("error: ")
    assert "longer than 1000 bytes" in too_long
    assert longest == "200 0 " + "x" * 1000
    assert "time" in post(server.url, "hang", TIMEOUT_MS="50")[0].lower()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert post(origin, "x", TEST_TOKEN=SECRET)[0].startswith(f"error: {origin}: ")
