"""History that --max-trace drops leaves a verdict in doubt only if no watchdog had checked it."""

import signal

from harness import CLWATCH, scenario, wait_until
from harness.hosts import host, preloaded
from harness.watched_hosts import on_host

LIMIT = ("--max-trace", "200K")
LONG_RUN = host("linked", "burst", 300_000)
# On a busy machine these programs really do slow down.
ANY_PACE = ("--ignore", "slowdown")


def verdict(box, trace):
    report = box.report(trace, *ANY_PACE)
    assert any(process["history_dropped"] for process in report.processes)
    return report.data["verdict"]


def await_trimming(trace, process):
    process.wait_for(lambda: list(trace.glob("*.base.clw")), "history to be dropped")


def test_a_run_that_was_followed_whole_is_ok(box):
    box.go()
    trace = box.run_watched(LONG_RUN, *LIMIT).trace
    assert verdict(box, trace) == "ok"
    text = box.inspect("report", trace).stdout
    assert text.startswith("OK") and "--max-trace" in text


def test_it_is_ok_while_it_runs_and_unsure_once_the_watchdog_has_gone(box):
    watch = box.watch(host("linked", "endless"), *LIMIT)
    await_trimming(watch.trace, watch.process)
    wait_until(lambda: verdict(box, watch.trace) == "ok", "OK")
    watch.process.send_signal(signal.SIGKILL)
    wait_until(lambda: verdict(box, watch.trace) == "unsure", "UNSURE")


def test_a_run_without_a_watchdog_is_unsure(box):
    trace = box.path / "trace"
    program = box.start(host("linked", "endless"), preloaded(trace) | {"CLWATCH_MAX_TRACE": "200K"})
    await_trimming(trace, program)
    assert verdict(box, trace) == "unsure"
    assert "before a watchdog had checked it" in box.inspect("report", trace, *ANY_PACE).stdout


def test_a_process_that_is_dropped_whole_leaves_doubt_only_if_it_was_not_checked(box):
    box.go()
    # The second starts once the first is old enough to be dropped, and outlasts a slow sync.
    argv = ["sh", "-c", '"$1"; sleep 2.5; exec "$@"', "sh", *host("linked", "burst", 1_500_000)]
    unwatched = box.start(argv, preloaded("unwatched") | {"CLWATCH_MAX_TRACE": "200K"})
    outcome = box.run_watched(argv, *LIMIT)
    assert (outcome.report.data["verdict"], outcome.report.data["dropped_processes"]) == ("ok", 1)
    assert "1 process that exited with no finding" in box.inspect("report", outcome.trace).stdout
    unwatched.wait()
    report = box.report("unwatched")
    assert (report.data["dropped_processes"], len(report.data["damage"])) == (0, 1)


def test_a_finding_that_the_run_ignored_is_not_forgotten(box):
    box.go()
    ignore = ("--ignore", "unordered-access")
    box.run([CLWATCH, "run", "--out", "trace", *LIMIT, *ignore, "--", *scenario("early_race")])
    assert verdict(box, "trace") == "problem"
    assert box.report("trace", *ignore).data["verdict"] == "ok"


def stored_bytes(trace, pattern):
    return sum(path.stat().st_size for path in trace.glob(pattern))


def test_each_host_of_a_shared_folder_has_a_limit_of_its_own(box):
    box.go()
    trace = box.path / "shared"
    run = [CLWATCH, "run", "--out", trace]
    assert box.run(on_host("roomy", [*run, "--", *LONG_RUN])).returncode == 0
    before = stored_bytes(trace, "roomy-*")
    assert box.run(on_host("tight", [*run, *LIMIT, "--", *LONG_RUN])).returncode == 0
    assert stored_bytes(trace, "roomy-*") == before > 200 << 10
    assert 100 << 10 < stored_bytes(trace, "tight-*") <= 200 << 10
    dropped = {each["host"]: each["history_dropped"] for each in box.report(trace).processes}
    assert dropped == {"roomy": False, "tight": True}


def test_a_running_process_trims_only_its_own_files(box):
    trace = box.path / "trace"
    env = preloaded(trace) | {"CLWATCH_MAX_TRACE": "200K"}
    idle = box.start(host("linked", "then-idle"), env)
    idle.wait_for(lambda: list(trace.glob("*.000002.clw")), "a second part")
    box.go()
    idle.wait_for_output("idle")
    idle.send_signal(signal.SIGSTOP)
    await_trimming(trace, box.start(host("linked", "endless"), env))
    assert not list(trace.glob(f"*-{idle.pid}-*.base.clw"))
    # It writes too little to look at the folder by itself, so it has been asked.
    idle.send_signal(signal.SIGCONT)
    idle.wait_for(lambda: list(trace.glob(f"*-{idle.pid}-*.base.clw")), "its own trimming")
