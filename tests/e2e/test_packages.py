"""The .deb, the tarballs and the wheel, installed outside the checkout.

.ci/steps/wheel runs the tests of the portable packages, on the folder that it names in E2E_DIST.
"""

import os
import re
import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path

import pytest
from harness import BUILD, CLWATCH, SOURCE, scenario, workload

NOBODY = 65534
VERSION = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]["version"]
MACHINE = os.uname().machine
GLIBC = re.compile(r"ld-linux.*|lib(c|dl|m|pthread|rt)\.so\.\d")

portable = pytest.mark.skipif("E2E_DIST" not in os.environ, reason="run by .ci/steps/wheel")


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


def as_ordinary_user(outside):
    """The words to put before a command, and that user's home."""
    home = outside / "home"
    home.mkdir(exist_ok=True)
    env = [f"HOME={home}", "PATH=/usr/bin:/bin", "OCL_ICD_VENDORS=pocl.icd"]
    user = ["env", "-i", "-C", home, *env]
    if os.getuid() == 0:
        os.chown(home, NOBODY, NOBODY)
        user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *user]
    return user, home


def check_catches_the_demo(box, prefix, outside, *options):
    """Returns the report."""
    user, home = as_ordinary_user(outside)
    train = shutil.copy(workload("train")[0], outside)
    # The other user cannot share the tests' cache of compiled kernels, but can have a copy.
    succeed(box, train, "--fault", "--steps", "2")
    cache = home / ".cache/pocl/kcache"
    cache.parent.mkdir(parents=True)
    subprocess.run(["cp", "-rH", box.env["POCL_CACHE_DIR"], cache], check=False)
    if os.getuid() == 0:
        succeed(box, "chown", "-R", NOBODY, home)

    options = ["--stall-after", "2s", "--on-hang", "kill", *options]
    caught = box.run([*user, prefix / "bin/clwatch", "run", *options, "--", train, "--fault"])
    assert caught.returncode == 124, caught.stderr
    report = box.run([*user, prefix / "bin/clinspect", "report"])
    assert report.returncode == 1
    for text in (caught.stderr, report.stdout):
        assert "kernel sgemm has not finished" in text
        assert "network.cc:" in text
    return report.stdout


def test_deb(box, outside):
    package = pack(box, "DEB", "clwatch_*.deb")
    depends = succeed(box, "dpkg-deb", "--field", package, "Depends")
    for needed in ("libzstd1", "libunwind8", "libdw1", "libncursesw6", "libevent", "libhiredis"):
        assert needed in depends
    assert "opencl" not in depends, "a trace can be read where there is no driver"
    assert "clang" not in depends, "the rewriter finds one at run time"
    succeed(box, "dpkg-deb", "--extract", package, outside)
    prefix = outside / "usr"
    files = {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()}
    assert {name for name in files if not name.startswith(("share/doc/", "lib/python3/"))} == {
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
    assert "lib/python3/dist-packages/clwatch/__init__.py" in files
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


def test_every_program_tells_the_projects_version(box):
    for program in ("clwatch", "clinspect"):
        assert succeed(box, BUILD / "bin" / program, "--version") == f"{program} {VERSION}\n"


@pytest.fixture
def installed_wheel(box, outside):
    """The prefix of a virtual environment that an ordinary user has installed the wheel in."""
    name = f"clwatch-{VERSION}-py3-none-manylinux_2_28_{MACHINE}.whl"
    wheel = shutil.copy(Path(os.environ["E2E_DIST"]) / name, outside)
    user, home = as_ordinary_user(outside)
    prefix = home / "venv"
    succeed(box, *user, "python3", "-m", "venv", "--without-pip", prefix)
    pip = [*user, "python3", "-m", "pip", "--python", prefix / "bin/python"]
    succeed(box, *pip, "install", "--no-index", wheel)
    return prefix


@pytest.fixture
def unpacked_tarball(box, outside):
    tarball = Path(os.environ["E2E_DIST"]) / f"clwatch-{VERSION}-linux-{MACHINE}.tar.gz"
    succeed(box, "tar", "-xf", tarball, "-C", outside)
    (unpacked,) = outside.iterdir()
    return unpacked.rename(outside / "moved here")


def dynamic_entries(box, binary, kind):
    return re.findall(rf"\({kind}\).*\[(.*)\]", succeed(box, "readelf", "--dynamic", binary))


@portable
def test_wheel_catches_a_hang_to_its_line_and_packs_it(box, installed_wheel, outside):
    user, _ = as_ordinary_user(outside)
    succeed(box, *user, installed_wheel / "bin/python", "-m", "clwatch", "--version")
    report = check_catches_the_demo(box, installed_wheel, outside, "--guard")
    assert "spin in atomic_add_float" in report, report
    clinspect = [*user, installed_wheel / "bin/clinspect"]
    succeed(box, *clinspect, "pack", "--out", "hang.clwz")
    assert "spin in atomic_add_float" in box.run([*clinspect, "report", "hang.clwz"]).stdout


@portable
def test_portable_tarball_catches_a_hang(box, unpacked_tarball, outside):
    check_catches_the_demo(box, unpacked_tarball, outside)


@portable
def test_wheel_needs_only_glibc_2_28_and_has_the_licences_of_the_rest(box, installed_wheel):
    bundle = installed_wheel / "lib/clwatch"
    bundled = {path.name for path in bundle.glob("*.so*")}
    listed = (bundle / "licences/README").read_text()
    assert bundled and bundled <= set(listed.split())
    for package in re.findall(r"^(\S+) \S+ \(.*\): ", listed, re.MULTILINE):
        assert any((bundle / "licences" / package).iterdir())

    shim = installed_wheel / "lib/libclwatch.so"
    programs = list(installed_wheel.glob("bin/cl*"))
    assert len(programs) == 3
    for binary in [shim, *programs, *bundle.glob("*.so*")]:
        beyond_glibc = {
            name for name in dynamic_entries(box, binary, "NEEDED") if not GLIBC.fullmatch(name)
        }
        assert beyond_glibc <= (set() if binary == shim else bundled), binary
        for folders in dynamic_entries(box, binary, "R(?:UN)?PATH"):
            assert binary != shim and all(f.startswith("$ORIGIN") for f in folders.split(":"))
        symbols = succeed(box, "readelf", "--version-info", binary)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))) <= 28, binary


@portable
def test_shim_and_programs_run_on_glibc_2_28(box, installed_wheel):
    root = SOURCE / f"build/conda/tools-{MACHINE}/{MACHINE}-conda-linux-gnu/sysroot"
    (loader,) = root.glob("lib64/ld-linux-*")
    old = [loader, "--inhibit-cache", "--library-path", loader.parent]
    preload = {"LD_PRELOAD": installed_wheel / "lib/libclwatch.so", "LD_BIND_NOW": "1"}
    result = box.run([*old, root / "usr/bin/getconf", "GNU_LIBC_VERSION"], preload)
    assert (result.returncode, result.stdout, result.stderr) == (0, "glibc 2.28\n", "")

    trace = box.path / "trace"
    succeed(box, *old, installed_wheel / "bin/clwatch", "--version", env={"LD_BIND_NOW": "1"})
    succeed(box, installed_wheel / "bin/clwatch", "run", "--out", trace, "--", *scenario("healthy"))
    assert "OK" in succeed(box, *old, installed_wheel / "bin/clinspect", "report", trace)


def test_systemd_accepts_the_unit(box):
    unit = (SOURCE / "packaging/clwatch-monitor@.service").read_text()
    instance = box.path / "clwatch-monitor@daemon.service"
    instance.write_text(unit.replace("ExecStart=clwatch", f'ExecStart="{CLWATCH}"'))
    result = box.run(["systemd-analyze", "verify", "--man=no", instance])
    assert result.returncode == 0, result.stderr
    assert "clwatch-monitor" not in result.stderr
