"""Recording a cgroup, and the whole machine. Nothing here may sample a process outside the cgroups that it makes."""

import signal
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from cgroups import mount_of, new_tree
from harness import TIMEOUT, cpu_ns_of, let_run, margin, need, run, started, status_of, together, wait_until

# Moves the shell into the cgroup that is its first argument, and runs the others there.
ENTER = ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"']


@pytest.fixture
def tree(workshop):
    with new_tree(mount_of("cgroup2", "rw")) as top:
        yield top


class Stage:
    """Starts programs in cgroups, as the user of a recorder."""

    def __init__(self, recorder, build, stack):
        self.recorder, self.build, self.stack = recorder, build, stack

    def start(self, cgroup, *command, as_root=False):
        process = self.stack.enter_context(
            started(*ENTER, cgroup, *(command if as_root else self.recorder.target(*command)))
        )
        assert process.stdout.readline() == "ready\n"
        return process

    def busy(self, cgroup, name, **options):
        return self.start(cgroup, self.build("shares.c", name=name), TIMEOUT, **options)

    @contextmanager
    def recording(self, cgroup):
        with started(*self.recorder.command("--cgroup", cgroup)) as plateau:
            self.recorder.wait_until_recording()
            yield plateau
            plateau.send_signal(signal.SIGINT)
            self.said = plateau.communicate(timeout=TIMEOUT)[1]
            assert plateau.returncode == 0, self.said


@pytest.fixture
def stage_for(build_once, tree):
    with ExitStack() as stack:
        yield lambda recorder: Stage(recorder, build_once, stack)


def move(process, cgroup):
    (cgroup / "cgroup.procs").write_text(str(process.pid))


def by_process(profile, metric="cpu"):
    """Seconds, by the name of the process."""
    rows = profile.top("--by", "process", "--metric", metric, "--idle")["rows"]
    seconds = {}
    for row in rows:
        name = row["name"]
        seconds[name] = seconds.get(name, 0) + row["total"] / 1e9
    return seconds


def test_members_old_new_and_nested(any_recorder, stage_for, tree, build_once):
    stage = stage_for(any_recorder)
    stage.busy(tree / "out", "outsider")
    old = stage.busy(tree / "in" / "nested", "old")
    stage.start(tree / "in", "sh", "-c", "echo ready; exec sleep 120")
    script = f"echo ready; read go; {build_once('shares.c', name='born')} 0.25; echo done; read end"
    parent = stage.start(tree / "in", "sh", "-c", script)
    with stage.recording(tree / "in"):
        let_run(old.pid, 0.3)
        old.kill()
        print(file=parent.stdin, flush=True)
        assert [parent.stdout.readline() for _ in range(2)] == ["ready\n", "done\n"]

    profile = any_recorder.profile()
    cpu = by_process(profile)
    assert "outsider" not in by_process(profile, "wall")
    assert cpu["old"] >= 0.25
    assert cpu["born"] == pytest.approx(0.3, rel=0.25)
    assert by_process(profile, "wait")["sleep"] >= 0.5
    assert profile.count("main", "half") / profile.samples == pytest.approx(0.5, abs=margin(0.5, profile.samples))


def test_moving_in_and_out(any_recorder, stage_for, tree):
    stage = stage_for(any_recorder)
    mover = stage.busy(tree / "out", "mover")
    stayer = stage.busy(tree / "in", "stayer")
    with stage.recording(tree / "in"):
        stayer_began_ns = cpu_ns_of(stayer.pid)
        let_run(mover.pid, 0.25)
        came_ns = cpu_ns_of(mover.pid)
        move(mover, tree / "in")
        let_run(mover.pid, 0.4)
        move(mover, tree / "out")
        inside = (cpu_ns_of(mover.pid) - came_ns) / 1e9
        let_run(mover.pid, 0.35)
        wait_until(lambda: status_of(mover.pid, "TracerPid") == "0", "plateau lets go")
        stayed = (cpu_ns_of(stayer.pid) - stayer_began_ns) / 1e9

    cpu = by_process(any_recorder.profile())
    # Either move may be noticed a listing late.
    assert cpu["mover"] == pytest.approx(inside, abs=0.2)
    assert cpu["stayer"] == pytest.approx(stayed, rel=0.2)


def test_exec_from_a_second_thread(any_recorder, tree, build_once, cpu_of):
    command = any_recorder.command("--cgroup", tree / "in", "--", cpu_of, build_once("children.c"), "from-thread")
    profile = any_recorder.profile(run(*ENTER, tree / "in", *command))
    kernel_ns = int(profile.done.stderr.split("kernel_cpu_ns=")[1].split()[0])
    assert by_process(profile)["children"] == pytest.approx(kernel_ns / 1e9, rel=0.25)
    assert profile.info["truncated"] <= 0.05 * profile.samples


@together
def test_says_what_it_leaves_out(any_recorder, stage_for, tree):
    stage = stage_for(any_recorder)
    mine, roots = stage.busy(tree / "in", "mine"), stage.busy(tree / "in", "roots", as_root=True)
    with stage.recording(tree / "in"):
        let_run(mine.pid, 0.1)
        let_run(roots.pid, 0.1)
    recorded = by_process(any_recorder.profile())
    is_ordinary = "user" in any_recorder.restrictions
    assert "mine" in recorded
    assert ("roots" not in recorded) == is_ordinary
    assert (f"leaving out process {roots.pid} (roots)" in stage.said) == is_ordinary


@together
def test_nothing_but_other_users(ptrace_recorder, stage_for, tree):
    stage_for(ptrace_recorder).start(tree / "in", "sh", "-c", "echo ready; exec sleep 120", as_root=True)
    done = run(*ptrace_recorder.command("--cgroup", tree / "in"), status=1)
    assert f"can't record {tree / 'in'}" in done.stderr
    assert "as root" in done.stderr
    assert not ptrace_recorder.output.exists()


@together
def test_command_is_not_recorded_in_the_cgroups_place(signal_recorder, stage_for, tree):
    stage_for(signal_recorder).start(tree / "in", "sh", "-c", "echo ready; exec sleep 120")
    done = run(*signal_recorder.command("--cgroup", tree / "in", "--", "echo", "ran"), status=125)
    assert "no engine works" in done.stderr
    assert done.stdout == ""


@together
def test_ends_when_the_cgroup_is_removed(recorder, tree):
    with started(*recorder.command("--cgroup", tree / "out")) as plateau:
        recorder.wait_until_recording()
        (tree / "out").rmdir()
        said = plateau.communicate(timeout=TIMEOUT)[1]
    assert plateau.returncode == 0
    assert "nothing to record yet" in said
    assert "the cgroup has been removed" in said
    assert recorder.profile().info["complete"]


def test_from_inside_while_a_command_runs(any_recorder, tree, build_once):
    command = any_recorder.command("--cgroup", tree / "in", "--", build_once("shares.c"), 0.25, "_exit")
    profile = any_recorder.profile(run(*ENTER, tree / "in", *command, status=42))
    cpu = by_process(profile)
    assert cpu["shares"] == pytest.approx(0.3, rel=0.25)
    assert not any(row["name"].startswith("capture") for row in profile.top("--by", "thread")["rows"])


def test_version_1(perf_recorder, stage_for):
    """Perf events go by one tree only, so in this one even root has to list the threads."""
    with new_tree(mount_of("cgroup", "pids")) as top:
        stage = stage_for(perf_recorder)
        stage.busy(top / "out", "outsider")
        with stage.recording(top / "in"):
            let_run(stage.busy(top / "in" / "nested", "insider").pid, 0.3)
    cpu = by_process(perf_recorder.profile())
    assert cpu["insider"] >= 0.15
    assert "outsider" not in cpu


@together
def test_folder_that_is_no_cgroup(plateau, folder):
    assert f"{folder} is not a cgroup" in run(plateau, "record", "--cgroup", folder, status=1).stderr
    done = run(plateau, "record", "--cgroup", "nowhere", "--", "echo", "ran", status=125)
    assert "nowhere: No such file or directory" in done.stderr
    assert done.stdout == ""
    assert not list(folder.iterdir())


@pytest.fixture
def machine(tree, confine):
    """Runs a command in a container whose whole machine is the cgroup `in`.

    There are three walls: no other process has an id there, no other cgroup is mounted, and the kernel refuses perf
    events that aren't confined to a process or a cgroup."""
    unshare = [need("unshare"), "--cgroup", "--mount", "--propagation=private", "--pid", "--fork", "--mount-proc"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("this user may not make namespaces")
    script = f"""set -e
        umount --all --lazy --types cgroup,cgroup2
        mount -t cgroup2 none /sys/fs/cgroup
        test "$(findmnt --noheadings --list --types cgroup,cgroup2 | wc -l)" = 1
        test "$(stat -c %i /sys/fs/cgroup)" = {(tree / "in").stat().st_ino}
        exec "$@"
    """
    return [*ENTER, tree / "in", *unshare, "sh", "-c", script, "sh", confine, "unfiltered_perf", "--"]


def test_whole_machine(perf_recorder, machine, stage_for, tree, build_once):
    stage_for(perf_recorder).busy(tree / "out", "outsider")
    script = f'{build_once("shares.c", name="before")} {TIMEOUT} & "$@"'
    command = perf_recorder.command("-a", "--", build_once("shares.c"), 0.25)
    profile = perf_recorder.profile(run(*machine, "sh", "-c", script, "sh", *command))
    cpu = by_process(profile)
    assert cpu["shares"] == pytest.approx(0.3, rel=0.25)
    assert "before" in cpu
    assert "outsider" not in by_process(profile, "wall")
    assert profile.info["truncated"] <= 0.02 * profile.samples


@together
def test_whole_machine_refused(unprivileged_perf_recorder, machine, plateau):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
        pytest.skip("kernel.perf_event_paranoid opens the whole machine to everyone")
    done = run(*machine, *unprivileged_perf_recorder.command("-a"), status=1)
    assert "can't record the whole machine" in done.stderr
    assert "CAP_PERFMON" in done.stderr
    for words in (["--engine", "ptrace"], ["--cgroup", "/sys/fs/cgroup"], ["-p", "1"]):
        assert "--help" in run(*machine, plateau, "record", "-a", *words, status=2).stderr
