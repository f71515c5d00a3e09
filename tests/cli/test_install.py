"""Installing, packing, and completions in real shells. What takes a second build is in scripts/check-release."""

import os
import pty
import re
import select
import shutil
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import ROOT, need, run, started, together, wait_until

pytestmark = together


def make(clone, *words, **options):
    """The build is there already."""
    environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "DESTDIR")}
    environment["DPKG_DEB_COMPRESSOR_TYPE"] = "none"
    return run("make", "-s", "-C", clone, "--old-file=all", *words, env=environment, **options)


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*"))


@pytest.fixture(scope="module")
def home(workshop):
    with tempfile.TemporaryDirectory(dir=workshop.folder) as path:
        os.chmod(path, 0o755)
        yield Path(path)


@pytest.fixture(scope="module")
def origin(home):
    """A repository of all that installing takes, as it is now, committed or not."""
    origin = home / "origin"
    origin.mkdir()
    names = "Makefile", "meson.build", "README.md", "LICENSE", "docs", "examples", "packaging", "scripts"
    run("cp", "-R", *(ROOT / name for name in names), origin)
    git = need("git"), "-C", origin, "-c", "user.name=test", "-c", "user.email=test@test.invalid"
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "-m", "All")
    return origin


@pytest.fixture(scope="module")
def cloned(origin, plateau):
    @contextmanager
    def cloned():
        with tempfile.TemporaryDirectory(dir=origin.parent) as clone:
            run("git", "clone", origin.as_uri(), clone)
            os.mkdir(f"{clone}/build")
            for built in plateau, *plateau.parent.glob("libplateau-*.so"):
                os.link(built, f"{clone}/build/{built.name}")
            yield Path(clone)

    return cloned


@pytest.fixture(scope="module")
def from_clone(home, cloned):
    with cloned() as clone:
        make(clone, "install", f"PREFIX={home}/my tools")
    return home / "my tools"


@pytest.fixture(scope="module")
def from_package(home, cloned):
    need("dpkg-shlibdeps")
    with cloned() as clone:
        make(clone, "deb")
        run("dpkg-deb", "--raw-extract", *clone.glob("build/plateau_*.deb"), home / "unpacked")
    return home / "unpacked" / "usr"


@pytest.mark.parametrize("way", ["from_clone", "from_package"])
@pytest.mark.parametrize("kind", ["unprivileged_perf", "ptrace", "signal"])
def test_an_ordinary_user_records_and_draws(request, way, kind, plateau):
    recorder, prefix = request.getfixturevalue(f"{kind}_recorder"), request.getfixturevalue(way)
    for library in plateau.parent.glob("libplateau-*.so"):
        assert (prefix / "lib" / "plateau" / library.name).is_file()
    script = shutil.copy(ROOT / "scripts" / "try-installed", "try-installed")
    environment = os.environ | {"PATH": f"{prefix}/bin:/usr/bin:/bin"}
    done = run(recorder.confine, *recorder.restrictions, "--", f"./{script}", recorder.engine, env=environment)
    assert f"drew a flame graph under the {recorder.engine} engine" in done.stdout


def test_the_package_names_every_library(from_package):
    control = (from_package.parent / "DEBIAN" / "control").read_text()
    wanted = " ".join(re.findall(r"^(?:Depends|Recommends): (.*)", control, re.MULTILINE))
    loaders = [text for path in (ROOT / "src").rglob("*.c") if "dlopen(" in (text := path.read_text())]
    loaded = {name for text in loaders for name in re.findall(r'"(lib[a-z0-9]+)\.so\.', text)}
    assert "libcurl" in loaded
    for name in "libc", "libdw", "libzstd", *loaded:
        assert re.search(rf"\b{name}-?\d", wanted), name
    run("md5sum", "--check", "DEBIAN/md5sums", cwd=from_package.parent)
    assert (from_package / "share/man/man1/plateau-record.1.gz").is_file()


def test_uninstall_leaves_what_was_there(cloned, folder):
    (folder / "stage/opt/bin").mkdir(parents=True)
    (folder / "stage/opt/share/man/man1").mkdir(parents=True)
    (folder / "stage/opt/share/man/man1/plateau-of-another.1").touch()
    before = tree(folder)
    with cloned() as clone:
        for place in (f"DESTDIR={folder}/stage", "PREFIX=/opt"), (f"PREFIX={folder}/all/new",):
            (clone / "docs/dropped.md").touch()
            make(clone, "install", *place)
        (clone / "docs/dropped.md").unlink()
        make(clone, "install", f"DESTDIR={folder}/stage", "PREFIX=/opt")
        installed = set(tree("stage/opt/share"))
        assert {"man/man1/plateau.1", "doc/plateau/docs/install.md", "doc/plateau/examples/word_count.c"} <= installed
        assert "doc/plateau/docs/dropped.md" not in installed

        shutil.rmtree(clone / "build")
        make(clone, "uninstall", f"DESTDIR={folder}/stage", "PREFIX=/opt")
        make(clone, "uninstall", f"PREFIX={folder}/all/new")
        assert "NATIVE_PLATEAU" in make(clone, "install", f"PREFIX={folder}/unbuilt", status=2).stderr
    assert tree(folder) == before


def test_the_archive_holds_the_commit(cloned, plateau):
    name = run(plateau, "--version").stdout.strip().replace(" ", "-")
    with cloned() as clone:
        make(clone, "dist")
        with tarfile.open(clone / "build" / f"{name}.tar.gz") as archive:
            packed = {member.name for member in archive if member.isfile()}
            assert archive.getmember(f"{name}/scripts/compile").mode == 0o755
        assert packed == {f"{name}/{path}" for path in run("git", "-C", clone, "ls-files").stdout.splitlines()}


# Each shell finds the installed script by itself. Ctrl-T shows the line between angle brackets, and empties it.
SHELLS = {
    "bash": (
        ["--noprofile", "--rcfile", "startup", "-i"],
        "startup",
        """. /usr/share/bash-completion/bash_completion
        bind -x '"\\C-t": echo "<<$READLINE_LINE>>"; READLINE_LINE='
        PS1=ready""",
    ),
    "zsh": (
        ["--no-globalrcs", "-i"],
        ".zshrc",
        """fpath=("$XDG_DATA_DIRS/zsh/site-functions" ${(M)fpath:#*/(Base|Misc|Unix|Zsh|Completion|functions)})
        autoload -U compinit; compinit -u -D
        show() { print -r -- "<<$BUFFER>>"; BUFFER= }; zle -N show; bindkey -e; bindkey '^T' show
        PS1=ready""",
    ),
    "fish": (
        ["--private", "--init-command", "source startup", "-i"],
        "startup",
        """function fish_prompt; echo -n ready; end
        set fish_autosuggestion_enabled 0
        bind \\ct 'echo "<<"(commandline)">>"; commandline ""'""",
    ),
}
COMPLETIONS = {
    "plateau rec": "ord",
    "plateau help doc": "tor",
    "plateau --vers": "ion",
    "plateau record --eng": "ine",
    "plateau record --engine pt": "race",
    "plateau record --mode=ins": "tructions",
    "plateau live -ae page": "-faults",
    "plateau convert --to spe": "edscope",
    "plateau top -n 5 --by mo": "dule",
    "plateau top ser": "ver.plateau",
    "plateau top a\\ f": "ile",
    "plateau top sym": "bols/",
    "plateau top symbols/": "inner.plateau",
    "plateau diff --base=ser": "ver.plateau",
    "plateau flame -o ser": "ver.plateau",
    "plateau top --debug-dir s": "ymbols/",
    "plateau top --focus ser": "",
    "plateau list ser": "",
    "plateau list main ser": "ver.plateau",
    "plateau record -- uniquely-n": "amed-program",
    "plateau record -F 99 uniquely-n": "amed-program",
    "plateau record -- uniquely-named-program ser": "ver.plateau",
    "plateau agent --label=a=b --store x:y -- plateau top --so": "rt",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(shell, from_clone, folder):
    if shell == "bash" and not Path("/usr/share/bash-completion/bash_completion").exists():
        pytest.skip("bash-completion is not installed")
    options, startup, settings = SHELLS[shell]
    Path(startup).write_text(settings + "\n")
    # Without the last, fish starts to read every manual page.
    for name in "symbols", "bin", "data/fish/generated_completions", ".cache/fish/generated_completions":
        Path(name).mkdir(parents=True)
    for name in "server.plateau", "a file", "symbols/inner.plateau", "bin/uniquely-named-program":
        Path(name).touch(0o755)
    Path("prefix").symlink_to(from_clone)
    environment = {
        "PATH": f"{folder}/prefix/bin:{folder}/bin:/usr/bin:/bin",
        "HOME": str(folder),
        "XDG_DATA_HOME": f"{folder}/data",
        "XDG_DATA_DIRS": f"{folder}/prefix/share",
        "TERM": "vt100",
    }
    ours, theirs = pty.openpty()
    command = "setsid", "--ctty", need(shell), *options
    with (
        open(ours, "r+b", buffering=0) as terminal,
        open(theirs) as other_end,
        started(
            *command, stdin=other_end, stdout=other_end, stderr=other_end, env=environment, start_new_session=False
        ),
    ):
        shown = bytearray()

        def shows(pattern):
            if select.select([terminal], [], [], 0)[0]:
                shown.extend(terminal.read(65536))
            return re.search(pattern, shown.decode(errors="replace"))

        def completed(line):
            shown.clear()
            terminal.write(f"{line}\t\x14".encode())
            return wait_until(lambda: shows("<<(.*)>>"), f"{shell} has completed {line}")[1].rstrip()

        wait_until(lambda: shows("ready"), f"{shell} has started")
        assert {line: completed(line) for line in COMPLETIONS} == {
            line: line + end for line, end in COMPLETIONS.items()
        }
