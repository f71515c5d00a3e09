# A thin layer over Meson. Each target first installs the packages that it lacks.

PREFIX ?= /usr/local
# -g1 has the lines that a report needs, and compiles faster than -g.
SANITIZE = -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Ddebug=false -Dc_args='-g1 -fno-sanitize-recover=all'

.PHONY: all demo test test-runtimes test-aarch64 test-aarch64-system sanitized test-sanitized thread-sanitized test-threads stress fuzzers fuzz lint format bench install uninstall deb dist check-release clean

all:
	@scripts/provide build
	@scripts/compile build $(MESON_OPTIONS)

demo: all
	$(CC) -O2 -g -o build/word_count examples/word_count.c
	build/plateau record -o build/demo.plateau -- build/word_count
	build/plateau top -n 8 build/demo.plateau
	build/plateau flame -o build/demo.html build/demo.plateau
	@echo "Open build/demo.html in a browser to see the flame graph."

test: all
	@scripts/provide test
	scripts/run-tests build $(TEST_OPTIONS)

# `make test` takes the oldest and newest Python, JDK and Node; this takes every version.
test-runtimes: all
	@scripts/provide test
	EVERY_RUNTIME=1 scripts/run-tests build -k test_runtime_

# A cross build, run under qemu-user; and on a real kernel under qemu-system, which takes minutes.
test-aarch64:
	@scripts/provide build aarch64
	@scripts/aarch64-build
	tests/aarch64/run test_user.py $(TEST_OPTIONS)

test-aarch64-system: all
	@scripts/provide aarch64 aarch64-system
	@scripts/aarch64-build
	tests/aarch64/run test_system.py $(TEST_OPTIONS)

sanitized:
	@scripts/provide build
	@scripts/compile build-sanitized $(SANITIZE) $(MESON_OPTIONS)

test-sanitized: sanitized
	@scripts/provide test
	scripts/run-tests build-sanitized $(TEST_OPTIONS)

thread-sanitized:
	@scripts/provide build
	@ONLY='plateau:executable plateau-preload feed_store' scripts/compile build-threads -Db_sanitize=thread -Db_lundef=false \
		-Doptimization=0 -Ddebug=false -Dc_args=-g1 $(MESON_OPTIONS)

test-threads: thread-sanitized
	@scripts/provide test
	scripts/test-threads build-threads $(TEST_OPTIONS)

stress: all
	@scripts/provide stress
	/usr/bin/python3 tests/stress/run.py $(STRESS_OPTIONS)

# Each parser gets this many seeded runs; for a longer hunt, set FUZZ_OPTIONS=-max_total_time=600.
FUZZ_OPTIONS ?= -seed=1 -runs=20000 -max_total_time=3
fuzzers: all
	@scripts/provide fuzz
	@CC=clang scripts/compile build-fuzz -Dfuzz=true $(SANITIZE) $(MESON_OPTIONS)

fuzz: fuzzers
	scripts/run-fuzzers build-fuzz $(FUZZ_OPTIONS)

lint: all
	@scripts/provide lint
	scripts/lint

format:
	@scripts/provide lint
	scripts/lint --fix

BENCHES ?= record agent store waiting diff svg viewer text pprof callgrind perf_data json_readers java node python fleet calls heap
bench: all
	@scripts/provide bench
	@meson compile -C build bench/unwind_speed
	set -e; for name in $(BENCHES); do python3 bench/$$name.py $(BENCH_OPTIONS); done

install: all
	@PREFIX='$(PREFIX)' DESTDIR='$(DESTDIR)' packaging/install

uninstall:
	@PREFIX='$(PREFIX)' DESTDIR='$(DESTDIR)' packaging/install --remove

deb: all
	@scripts/provide deb
	@packaging/deb

dist:
	@packaging/dist

check-release:
	scripts/check-release $(STEPS)

clean:
	rm -rf build build-sanitized build-threads build-fuzz build-aarch64
