"""`clwatch top`, as a snapshot and in tmux. It shows other tests' processes too."""

import os
import re
import shlex
import signal

import pytest
from harness import CLWATCH, SHIM, is_running, scenario, wait_until


def start_alone(box, name, *arguments):
    env = {"LD_PRELOAD": SHIM, "CLWATCH_DIR": box.path / "trace", "CLWATCH_STALL_AFTER": "500ms"}
    return box.start(scenario(name, *arguments), env)


def snapshot_with(box, pattern, *options):
    def matching():
        result = box.run([CLWATCH, "top", *options])
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout if re.search(pattern, result.stdout) else None

    return wait_until(matching, f"a snapshot with {pattern}")


def test_snapshot_tells_the_hung_from_the_idle(box):
    hung = start_alone(box, "spin", "\x1b[2J")
    idle = start_alone(box, "idle")
    snapshot_with(box, rf" {idle.pid} +idle ")
    text = snapshot_with(box, rf" {hung.pid} +HUNG .* clEnqueueReadBuffer ")
    assert re.search(rf"HANG .*\n +pid {hung.pid}, enqueued by .*scenario.cc:\d+", text)
    assert re.search(rf" {hung.pid} .* m?s +#2 count ", text), "its queue"
    assert "LIMIT" in text
    assert "\x1b" not in text
    assert "STUCK" in snapshot_with(box, "HANG", "--evidence")
    assert is_running(hung.pid)
    assert not list((box.path / "trace").glob("*.notes.clw"))


@pytest.mark.alone
def test_top_leaves_a_dead_process_as_it_found_it(box):
    def files():
        segments = [name for name in os.listdir("/dev/shm") if f"-{program.pid}-" in name]
        return segments, {path: path.read_bytes() for path in (box.path / "trace").iterdir()}

    program = start_alone(box, "unset_user_event")
    snapshot_with(box, rf" {program.pid} +HUNG ")
    program.send_signal(signal.SIGKILL)
    program.wait()
    before = files()
    assert f"pid {program.pid} (ended)" in box.run([CLWATCH, "top"]).stdout
    assert files() == before
    box.report(box.path / "trace").one("unset-user-event")


@pytest.mark.alone
def test_live_view_follows_a_hang_to_its_end(box):
    def tmux(*arguments):
        return box.run(["tmux", "-S", "tmux.socket", *arguments]).stdout

    def wait_for_screen(pattern):
        def screen():
            return tmux("capture-pane", "-p")

        wait_until(lambda: re.search(pattern, screen()), lambda: f"{pattern} in\n{screen()}")

    # In the foreground, so that the sandbox ends it.
    server = box.start(["tmux", "-S", "tmux.socket", "-f", "/dev/null", "-D"], {"SHELL": "/bin/sh"})
    server.wait_for((box.path / "tmux.socket").exists, "its socket")
    top = f"{shlex.quote(str(CLWATCH))} top --interval 100ms"
    script = f'was=$(stty -g); {top} && [ "$(stty -g)" = "$was" ] && echo restored; read -r _'
    tmux("new-session", "-d", "-x", "120", "-y", "100", script)
    wait_for_screen("q quit")

    watch = box.watch(scenario("spin"), "--stall-after", "500ms")
    pid = watch.wait_for_finding("kernel-hang", "spin")["pid"]
    wait_for_screen(rf" {pid} +HUNG ")
    os.kill(pid, signal.SIGKILL)
    watch.finish()
    wait_for_screen(rf"pid {pid} \(ended\)")
    tmux("send-keys", "e")
    wait_for_screen("STUCK")
    tmux("resize-window", "-x", "30", "-y", "6")
    wait_for_screen(r"q quit   e evidence   arrows s\n")
    tmux("send-keys", "q")
    wait_for_screen("restored")


def test_pid_shows_that_process_alone(box):
    watches = [box.watch(scenario("hang_on_cue")) for _ in range(2)]
    shown, other = (watch.program_pid() for watch in watches)
    text = box.run([CLWATCH, "top", "--once", "--pid", shown]).stdout
    assert "1 process" in text and f" {shown} " in text and f" {other} " not in text
