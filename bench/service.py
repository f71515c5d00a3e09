"""A small web shop, and with a port as its argument a client that keeps it busy. store.py records the shop."""

import email.utils
import gzip
import hashlib
import html
import http.client
import http.cookies
import json
import logging
import os
import random
import sqlite3
import statistics
import string
import sys
import textwrap
import urllib.parse
import uuid
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from xml.etree import ElementTree

WORDS = ["".join(random.Random(i).choices(string.ascii_lowercase, k=3 + i % 7)) for i in range(500)]
PAGE = string.Template("<h1>$name</h1><p>$about</p><b>$price</b>")


class Shop(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    database = sqlite3.connect(":memory:")

    def log_message(self, template: str, *values: object) -> None:
        logging.info(template, *values)

    def answer(self, text: str) -> None:
        body = gzip.compress(text.encode(), 1)
        self.send_response(200)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Expires", email.utils.formatdate(usegmt=True))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        url = urllib.parse.urlsplit(self.path)
        word = urllib.parse.parse_qs(url.query)["q"][0]
        user = http.cookies.SimpleCookie(self.headers["Cookie"])["user"].value
        rows = self.database.execute("SELECT * FROM items WHERE name >= ? ORDER BY name LIMIT 12", [word]).fetchall()
        if url.path == "/search":
            self.answer(json.dumps({"user": user, "items": rows}, indent=1))
        elif url.path == "/item":
            name, about, cents = rows[0]
            self.answer(PAGE.substitute(name=name, about=html.escape(textwrap.fill(about)), price=Decimal(cents) / 100))
        elif url.path == "/feed":
            feed = ElementTree.Element("feed")
            for name, about, _ in rows:
                ElementTree.SubElement(feed, "entry", title=name).text = about
            self.answer(ElementTree.tostring(feed, encoding="unicode"))
        else:
            self.answer(str(statistics.pstdev(cents for _, _, cents in rows)))

    def do_POST(self) -> None:
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.database:
            self.database.execute("INSERT OR REPLACE INTO orders VALUES (?, ?)", [order["user"], str(uuid.uuid4())])
        self.answer("{}")


def serve() -> None:
    logging.basicConfig(filename=os.devnull, level=logging.INFO, format="%(asctime)s %(message)s")
    Shop.database.executescript(
        "CREATE TABLE items (name PRIMARY KEY, about, cents); CREATE TABLE orders (user PRIMARY KEY, token)"
    )
    items = [(word, " ".join(random.choices(WORDS, k=30)), random.randrange(9999)) for word in WORDS]
    Shop.database.executemany("INSERT OR IGNORE INTO items VALUES (?, ?, ?)", items)
    server = HTTPServer(("127.0.0.1", 0), Shop)
    print(server.server_port, flush=True)
    server.serve_forever()


def shop_at(port: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    while True:
        user, path = random.randrange(1000), random.choices(["search", "item", "feed", "stats", ""], [5, 8, 1, 1, 2])[0]
        if path:
            connection.request("GET", f"/{path}?q={random.choice(WORDS)}", headers={"Cookie": f"user={user}"})
        else:
            connection.request("POST", "/orders", json.dumps({"user": user}))
        connection.getresponse().read()


if __name__ == "__main__":
    if sys.argv[1:]:
        shop_at(int(sys.argv[1]))
    else:
        serve()
