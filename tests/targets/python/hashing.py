"""Finds duplicates the slow way."""

import hashlib
import time


def fingerprints(records):
    return [hashlib.sha512(record).digest() for record in records]  # LINE: hash


def main():
    records = [bytes([number]) * 200_000 for number in range(20)]
    while time.process_time() < 0.6:
        assert len(set(fingerprints(records))) == len(records)


main()
