"""The doctor, in sandboxes that can be made without changing a setting. tests/unit/doctor_test.c has the others."""

import json
import os
import resource
from pathlib import Path

import pytest
from harness import need, run, together

pytestmark = together


@pytest.fixture
def doctor(plateau, confine):
    def ask(*restrictions, **options):
        return json.loads(run(confine, *restrictions, "--", plateau, "doctor", "--json", status=None, **options).stdout)

    return ask


@pytest.mark.parametrize(
    "restrictions",
    [(), ("user", "perf_event_open"), ("user", "perf_event_open", "ptrace", "process_vm_readv")],
    ids=["free", "container", "strict"],
)
def test_agrees_with_record(doctor, plateau, confine, restrictions):
    record = [confine, *restrictions, "--", plateau, "record"]
    findings = doctor(*restrictions)
    assert {"perf", "ptrace"} <= findings["engines"].keys()
    for engine, ways in findings["engines"].items():
        done = run(*record, "--engine", engine, "--", "true", status=None)
        assert (ways["launch"]["works"] == "yes") == (done.returncode == 0), (ways, done.stderr)
    best = findings["launch"]["engine"]
    assert (f"({best} engine)" if best else "no engine works") in run(*record, "--", "true", status=None).stderr


def test_default_container(plateau, confine):
    done = run(confine, "user", "perf_event_open", "--", plateau, "doctor")
    verdict, *rest = done.stdout.splitlines()
    assert verdict.startswith("plateau can record commands")
    assert "with the ptrace engine" in verdict
    assert any(line.startswith("perf engine: a seccomp filter refuses perf_event_open") for line in rest)
    assert any(line.startswith("  In Docker:") and "--cap-add PERFMON" in line for line in rest)
    assert done.stderr == ""


@pytest.mark.parametrize("penalty", ["kill", "kill-thread"])
def test_survives_a_filter_that_kills(doctor, folder, penalty):
    def allow_cores():
        most = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.setrlimit(resource.RLIMIT_CORE, (most, most))

    findings = doctor(penalty, "perf_event_open", preexec_fn=allow_cores)
    for finding in findings["engines"]["perf"].values():
        assert "kills programs that call perf_event_open" in finding["cause"]
    assert findings["launch"] == {"engine": "ptrace", "must_be_named": True}
    assert not list(folder.iterdir())


def test_waits_need_the_targets_memory(doctor):
    assert doctor("user", "ptrace")["wait_stacks"]["launch"]["works"] == "yes"
    assert doctor("user", "kill", "process_vm_readv")["wait_stacks"]["launch"]["reason"] == "seccomp"


@pytest.mark.usefixtures("unprivileged_perf_recorder")
def test_privileges(doctor, plateau):
    if os.geteuid():
        pytest.skip("it takes root to have two users")
    privileged, ordinary = doctor(), doctor("user")
    has_cgroups = any(line.split()[2].startswith("cgroup") for line in Path("/proc/mounts").read_text().splitlines())
    assert privileged["kernel_frames"]["works"] == "yes"
    assert privileged["cgroup"]["works"] == ("yes" if has_cgroups else "no")
    paranoia = ordinary["settings"]["perf_event_paranoid"]
    assert (ordinary["kernel_frames"]["works"] == "no") == (paranoia > 1)
    assert (ordinary["whole_machine"]["works"] == "no") == (paranoia > 0)

    # Root of a user namespace has every capability, and none that perf_event_open heeds.
    unshare = [need("unshare"), "--user", "--map-root-user"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("this user may not make namespaces")
    inside = json.loads(run(*unshare, plateau, "doctor", "--json").stdout)
    assert (inside["whole_machine"]["works"] == "no") == (paranoia > 0)
    assert not inside["settings"]["cap_perfmon"]
