"""The .deb and the tarball, unpacked outside the checkout."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, CLWATCH, SOURCE, workload

NOBODY = 65534


@pytest.fixture
def outside():
    """A folder that every user can reach, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="clwatch-package-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def succeed(box, *argv, env=None):
    result = box.run(argv, env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pack(box, generator, pattern):
    succeed(box, "cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", box.path)
    (package,) = box.path.glob(pattern)
    return package


def check_catches_the_demo(box, prefix, outside):
    home = outside / "home"
    home.mkdir()
    train = shutil.copy(workload("train")[0], outside)
    env = [f"HOME={home}", "PATH=/usr/bin:/bin", "OCL_ICD_VENDORS=pocl.icd"]
    user = ["env", "-i", "-C", home, *env]
    if os.getuid() == 0:
        os.chown(home, NOBODY, NOBODY)
        user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *user]
    # The other user cannot share the tests' cache of compiled kernels, but can have a copy.
    succeed(box, train, "--fault", "--steps", "2")
    cache = home / ".cache/pocl/kcache"
    cache.parent.mkdir(parents=True)
    subprocess.run(["cp", "-r", box.env["POCL_CACHE_DIR"], cache], check=False)
    if os.getuid() == 0:
        succeed(box, "chown", "-R", NOBODY, home)

    options = ["--stall-after", "2s", "--on-hang", "kill"]
    caught = box.run([*user, prefix / "bin/clwatch", "run", *options, "--", train, "--fault"])
    assert caught.returncode == 124, caught.stderr
    report = box.run([*user, prefix / "bin/clinspect", "report"])
    assert report.returncode == 1
    for text in (caught.stderr, report.stdout):
        assert "kernel sgemm has not finished" in text
        assert "network.cc:" in text


def test_deb(box, outside):
    package = pack(box, "DEB", "clwatch_*.deb")
    depends = succeed(box, "dpkg-deb", "--field", package, "Depends")
    for needed in ("libzstd1", "libunwind8", "libdw1", "libncursesw6", "libprometheus-cpp-core"):
        assert needed in depends
    assert "opencl" not in depends, "a trace can be read where there is no driver"
    succeed(box, "dpkg-deb", "--extract", package, outside)
    prefix = outside / "usr"
    files = {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()}
    assert {name for name in files if not name.startswith("share/doc/clwatch/")} == {
        "bin/clinspect",
        "bin/clwatch",
        "bin/clwatch-instrument",
        "include/clwatch.h",
        "lib/libclwatch.so",
        "lib/systemd/system/clwatch-monitor@.service",
        "share/bash-completion/completions/clinspect",
        "share/bash-completion/completions/clwatch",
        "share/clwatch/alerts.yml",
        "share/man/man1/clinspect.1.gz",
        "share/man/man1/clwatch.1.gz",
    }
    check_catches_the_demo(box, prefix, outside)


def test_tarball_works_when_moved(box, outside):
    succeed(box, "tar", "-xf", pack(box, "TGZ", "clwatch-*.tar.gz"), "-C", outside)
    (unpacked,) = outside.iterdir()
    prefix = unpacked.rename(outside / "moved here")
    needed = succeed(box, "ldd", prefix / "bin/clwatch", prefix / "bin/clinspect").splitlines()
    of_system = {line.split(".")[0].strip() for line in needed if "=> /lib" in line}
    assert of_system == {"libc", "libm", "libgcc_s", "libstdc++"}
    assert (prefix / "lib/clwatch/libunwind.so.8").exists()
    check_catches_the_demo(box, prefix, outside)

    for program, option in (("clwatch", "--metrics"), ("clinspect", "--kernel-log")):
        page = box.run(["man", "--warnings", "-l", prefix / f"share/man/man1/{program}.1"])
        assert option in page.stdout
        assert "warning" not in page.stderr
    complete = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _clwatch; echo $COMPREPLY'
    script = prefix / "share/bash-completion/completions/clwatch"
    for line in ("clwatch run --met", "clwatch run --metrics localhost : 1 --met"):
        assert succeed(box, "bash", "-c", complete, script, *line.split()) == "--metrics\n"


def test_systemd_accepts_the_unit(box):
    unit = (SOURCE / "packaging/clwatch-monitor@.service").read_text()
    instance = box.path / "clwatch-monitor@daemon.service"
    instance.write_text(unit.replace("ExecStart=clwatch", f'ExecStart="{CLWATCH}"'))
    result = box.run(["systemd-analyze", "verify", "--man=no", instance])
    assert result.returncode == 0, result.stderr
    assert "clwatch-monitor" not in result.stderr
