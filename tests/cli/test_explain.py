import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import ROOT, alone, need, run, together

pytestmark = together

EXAMPLES = ROOT / "examples"


def explain(plateau, *arguments):
    return json.loads(run(plateau, "explain", "--json", *arguments).stdout)


def folded(text):
    Path("in.folded").write_text(text)
    return "in.folded"


def source_line(place):
    return Path(place["file"]).read_text().splitlines()[place["line"] - 1].strip()


@alone
@pytest.mark.parametrize(
    ("example", "verdict", "cause", "caller", "line"),
    [
        ("regex_per_request", "cpu-bound", "regex-compilation", "is_user_page", "regcomp("),
        ("quadratic", "cpu-bound", "code", "count_repeats", "repeats += orders[j]"),
        ("recursion", "cpu-bound", "recursion", "paths", "return paths("),
        ("word_count", "cpu-bound", "code", "find_entry", "if (!strcmp("),
        ("sleeper", "waiting", "sleep", "await_job", "usleep("),
        ("contended_lock", "waiting", "lock", "add_item", "pthread_mutex_lock("),
    ],
)
def test_it_names_the_line_in_each_classic_case(ptrace_recorder, build_once, example, verdict, cause, caller, line):
    profile = ptrace_recorder.record(build_once(str(EXAMPLES / f"{example}.c")))
    diagnosis = explain(profile.plateau, profile.path)
    first = diagnosis["findings"][0]
    assert (diagnosis["verdict"], first["cause"], first["own_caller"]["name"]) == (verdict, cause, caller)
    assert source_line(first["own_caller"]).startswith(line)
    assert first["share"] > 0.5
    assert first["dominates_caller"] == (example == "regex_per_request")
    if example == "contended_lock":
        assert first["holder"]["name"] == "checksum"

    place = f"{caller} ({example}.c:{first['own_caller']['line']})"
    assert place in profile.done.stderr, "the short form ends the recording"
    text = run(profile.plateau, "explain", profile.path).stdout
    assert text.startswith("It is mostly") and place in text and "A fix can save at most" in text
    assert text.endswith(f"Next: {diagnosis['next']}\n")
    assert caller in run(profile.plateau, *shlex.split(diagnosis["next"])[1:]).stdout


@alone
def test_scattered_allocation_is_added_up_by_caller(ptrace_recorder, build_once):
    profile = ptrace_recorder.record(build_once(str(EXAMPLES / "allocation.c")))
    first = explain(profile.plateau, profile.path)["findings"][0]
    assert (first["cause"], first["scattered"]) == ("allocation", True)
    assert first["share"] > 0.7
    callers = {caller["name"]: source_line(caller) for caller in first["callers"]}
    assert callers.keys() >= {"read_header", "read_body", "read_footer", "drop_all"}
    assert all(re.search(r"malloc\(|free\(", line) for line in callers.values())
    assert sum(caller["share"] for caller in first["callers"]) == pytest.approx(first["share"], abs=1e-3)


@alone
def test_running_and_waiting_alike_is_mixed(ptrace_recorder, build_once):
    profile = ptrace_recorder.record("sh", "-c", f"sleep 0.3; {build_once('waits.c')} pool 0 0.3")
    diagnosis = explain(profile.plateau, profile.path)
    assert diagnosis["verdict"] == "mixed"
    assert {finding["cause"] for finding in diagnosis["findings"][:2]} == {"sleep", "code"}


def test_too_few_samples_says_how_long_to_record(ptrace_recorder, build_once):
    profile = ptrace_recorder.record(build_once("waits.c"), "pool", 0, 0.5, options=["-F", "50"])
    diagnosis = explain(profile.plateau, profile.path)
    assert diagnosis["verdict"] == "too-few-samples"
    assert 10e9 < diagnosis["advised_duration_ns"] < 200e9
    assert "too few samples" in profile.done.stderr
    assert "A fix" not in run(profile.plateau, "explain", profile.path).stdout
    assert explain(profile.plateau, folded("main;a 3\nmain;b 37\n"))["verdict"] == "too-few-samples"


def test_a_cpu_profile_of_a_sleeper_is_not_taken_for_the_cause(ptrace_recorder):
    profile = ptrace_recorder.record("sleep", "0.3", options=["--mode", "cpu"])
    assert explain(profile.plateau, profile.path)["verdict"] == "waiting"
    text = run(profile.plateau, "explain", profile.path).stdout
    assert "holds only the running part" in text
    assert text.endswith("Next: plateau record -- sleep 0.3\n")


@pytest.mark.parametrize(
    ("stack", "own", "function"),
    [
        ("_start;main;parse;malloc;_int_malloc;asm_exc_page_fault_[k]", "parse", "malloc"),
        ("main;app::Index::add;std::vector<int>::push_back;operator new;malloc", "app::Index::add", "operator new"),
        ("main;lookup;boost::unordered::find;std::hash<int>::operator()", "lookup", "boost::unordered::find"),
        ("std::rt::lang_start;app::run;<alloc::vec::Vec<T> as core::clone::Clone>::clone", "app::run", "<alloc::vec::"),
        ("runtime.main;main.main;example.com/app/store.(*DB).Get;regexp.MustCompile", "example.com/app", "regexp.Must"),
        (
            "net/http.(*conn).serve;main.handle;encoding/json.Marshal;reflect.Value.Field",
            "main.handle",
            "encoding/json",
        ),
        ("java.lang.Thread.run;com.shop.Cart.total;java.text.SimpleDateFormat.<init>", "com.shop.Cart", "java.text."),
        ("java/lang/Thread.run;com/shop/Api.get;com/fasterxml/jackson/Parser.next", "com/shop/Api.get", "com/faster"),
        ("<module> (app.py:3);load (app.py:9);read_csv (lib/site-packages/pandas/io.py:5)", "load (app.py", "read_csv"),
        ("(root);handler /srv/app.js:4;parse /srv/node_modules/qs/index.js:9", "handler", "parse"),
    ],
)
def test_own_code_is_told_from_libraries_by_name(plateau, stack, own, function):
    first = explain(plateau, folded(f"{stack} 900\n"))["findings"][0]
    assert first["own_caller"]["name"].startswith(own)
    assert first["function"].startswith(function)


def test_own_code_is_told_from_standard_libraries_by_file(ptrace_recorder, workshop):
    Path("sorter.cpp").write_text(
        "#include <algorithm>\n#include <vector>\nint main() {\n std::vector<unsigned> v(3000000);\n unsigned x = 1;\n"
        " for (auto &e : v) e = x *= 48271;\n std::sort(v.begin(), v.end());\n return !v[0];\n}\n"
    )
    Path("sorter.rs").write_text(
        "fn main() {\n let mut x = 1u32;\n let mut v: Vec<u32> = Vec::new();\n"
        " for _ in 0..12000000 { x = x.wrapping_mul(48271); v.push(x); }\n v.sort();\n assert!(v[0] > 0);\n}\n"
    )
    Path("sorter.go").write_text(
        'package main\nimport "sort"\nfunc main() {\n v, x := make([]int, 3000000), 1\n'
        " for i := range v { x = x * 48271 % 2147483647; v[i] = x }\n sort.Ints(v)\n}\n"
    )
    for command in [
        (need("g++"), "-O2", "-g", "-o", "sorter", "sorter.cpp"),
        (need("rustc"), "-O", "-g", "-o", "sorter", "sorter.rs"),
        (need("go"), "build", "-o", "sorter", "sorter.go"),
    ]:
        run(*command)
        profile = ptrace_recorder.record("./sorter")
        assert "sort" in source_line(explain(profile.plateau, profile.path)["findings"][0]["own_caller"]).lower()


def test_own_overrides_the_rules(plateau):
    path = folded("main;handle;codec_run;codec_inner 900\nmain;handle 100\n")
    assert explain(plateau, path)["findings"][0]["own_caller"]["name"] == "codec_inner"
    first = explain(plateau, "--own", "^(main|handle)$", path)["findings"][0]
    assert (first["function"], first["own_caller"]["name"], first["share"]) == ("codec_run", "handle", 0.9)
    assert "matches no function" in run(plateau, "explain", "--own", "absent", path, status=1).stderr


def test_stacks_without_own_code_have_no_caller(plateau):
    path = folded("runtime.goexit;runtime.gcBgMarkWorker;runtime.scanobject 900\n")
    first = explain(plateau, path)["findings"][0]
    assert (first["cause"], first["own_caller"]) == ("garbage-collection", None)
    assert "--own" in run(plateau, "explain", path).stdout


def queueing(seconds_by_stack):
    """A profile in which each stack only waits for a CPU."""
    strings = ["", "nanoseconds", "cpu", "wait", "wall", "reason", "runnable"]
    strings += sorted({name for stack in seconds_by_stack for name in stack.split(";")})
    fields = [f"duration: {10**10}", *(f'string: "{string}"' for string in strings)]
    fields += [f"type {{name: {metric} unit: 1}}" for metric in (2, 3, 4)]
    for name in range(7, len(strings)):
        fields += [f"function {{id: {name} name: {name}}} location {{id: {name} line {{function: {name}}}}}"]
    for stack, seconds in seconds_by_stack.items():
        ids, ns = [strings.index(name) for name in reversed(stack.split(";"))], seconds * 10**9
        fields += [f"sample {{at: {ids} value: {[0, ns, ns]} label {{key: 5 text: 6}}}}"]
    protoc = need("protoc"), "--encode=Profile", "-I", Path(__file__).parent, "pprof.proto"
    Path("in.pprof").write_bytes(run(*protoc, input="\n".join(fields).encode(), text=False).stdout)
    return "in.pprof"


def test_a_cause_in_many_functions_is_not_all_put_on_one(plateau):
    foreign = {"start;futex": 16, "start;compile": 14, "start;sweep": 10}
    own = {"main;a": 8, "main;b": 7, "main;c": 7, "main;d": 7, "main;e": 7, "main;f": 7, "main;g": 7}
    arguments = "--own", "^(main|[a-g])$", "--metric", "wait", queueing(foreign | own)
    scattered, apart = explain(plateau, *arguments)["findings"]
    assert (apart["function"], apart["own_caller"]) == ("futex", None)
    assert [apart["share"], apart["function_share"], scattered["share"]] == pytest.approx(
        [40 / 90, 16 / 90, 50 / 90], abs=1e-3
    )
    text = run(plateau, "explain", *arguments).stdout
    assert "goes to waiting for a CPU, 40% of it in futex, with none of your code on the stack" in text
    assert "goes to waiting for a CPU, under 7 of your functions, the most under a" in text


def test_a_scattered_cost_holds_only_what_is_under_its_callers(plateau):
    path = folded("a;malloc 200\nb;malloc 200\nc;malloc 200\nstart;malloc 400\n")
    findings = explain(plateau, "--own", "^[abc]$", path)["findings"]
    assert [(finding["share"], len(finding["callers"])) for finding in findings] == [(0.6, 3), (0.4, 0)]


@alone
def test_the_tutorial_leads_from_a_recording_to_a_proven_fix(plateau, folder):
    shutil.copytree(EXAMPLES, folder / "examples")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    said = [run("sh", "-ec", f'PATH="{plateau.parent}:$PATH"\n{block}') for block in blocks]
    assert len(said) == 5
    assert "is_user_page (regex_per_request.c:12)" in said[0].stderr
    assert "compiling a regular expression" in said[1].stdout
    assert "regcomp(&route" in said[2].stdout
    assert "improved" in said[4].stdout.splitlines()[0].lower()
