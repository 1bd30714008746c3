"""The Raspberry Pi's firmware mailbox."""

import pytest
from harness import SOURCE
from harness.firmware import evidence, is_command, program, python, run_with_early_job

MIB = 1 << 20

# Steady jobs, an early one and a time-out.
STORY = {"FIRMWARE_EARLY": 21, "FIRMWARE_TIMEOUT": 22}


def client(*arguments, shim=True):
    return program("mailbox_client", *arguments, shim=shim)


def jobs(box, outcome):
    return [entry for entry in box.log(outcome.trace) if entry["call"] == "mailboxExecuteQpu"]


def test_early_return_then_timeout(box):
    outcome = run_with_early_job(box, client("jobs", 22), STORY)
    assert sorted(outcome.report.kinds) == ["early-return", "mailbox-timeout"]
    early = outcome.report.one("early-return", at="mailbox-job")
    timeout = outcome.report.one("mailbox-timeout", at="mailbox-job")
    assert (early["command"]["id"], timeout["command"]["id"]) == (21, 22)
    assert "ETIMEDOUT" in timeout["summary"]
    assert "1 s (3 s" in evidence(timeout, "Limit")
    assert "12 QPUs" in evidence(timeout, "Job") and "30.0 s" in evidence(timeout, "Job")
    assert "#21" in evidence(timeout, "Before") and "#22" in evidence(early, "Then")
    assert "undervoltage" in evidence(timeout, "Board")
    assert evidence(timeout, "In all") == "2 failed calls"  # The release after it fails too.
    assert evidence(timeout, "Path").startswith("mailbox, as ")


def test_python_client(box):
    argv = python(SOURCE / "tests/firmware/mailbox_client.py", 22)
    outcome = run_with_early_job(box, argv, STORY | {"FIRMWARE_PATIENCE": 0})
    assert "TimeoutError" in outcome.stderr
    outcome.report.one("early-return", at="mailbox-python")
    outcome.report.one("mailbox-timeout", at="mailbox-python")


@pytest.mark.parametrize(
    "scenario", [("jobs", 20), ("other-job-last", 20), ("threads", 10), ("forks", 3), ("recycle",)]
)
def test_healthy_clients_have_no_finding(box, scenario):
    outcome = box.run_watched(client(*scenario))
    assert outcome.returncode == 0 and outcome.report.kinds == []
    assert len(outcome.report.processes) == (2 if scenario[0] == "forks" else 1)
    assert all(job["command"]["state"] == "completed" for job in jobs(box, outcome))


@pytest.mark.parametrize(
    ("fault", "words"),
    [("FIRMWARE_FAIL", "replied 0x80000000"), ("FIRMWARE_REJECT", "parse error")],
)
def test_failed_reply(box, fault, words):
    report = box.run_watched(client("jobs", 3), env={fault: 2}).report
    finding = report.only("mailbox-timeout", at="mailbox-job")
    assert finding["command"]["id"] == 2 and words in finding["summary"]
    assert not evidence(finding, "Before")


def test_timeout_replaces_the_stall_that_it_ends(box):
    argv = client("long-chain", 3)
    watch = box.watch(argv, "--stall-after", "300ms", env={"FIRMWARE_TIMEOUT": 1})
    watch.process.wait()
    finding, *notes = box.report(watch.trace).findings
    assert finding["kind"] == "mailbox-timeout" and finding["command"]["id"] == 1
    assert not evidence(finding, "In all")
    assert all(note["resolved"] and "withdrawn" in note["summary"] for note in notes)


def test_job_that_never_returns(box):
    env = {"FIRMWARE_HANG": 3}
    outcome = box.catch(client("jobs", 3), "kernel-hang", where=is_command(3), env=env)
    finding = outcome.report.only("kernel-hang", at="mailbox-job")
    assert finding["confidence"] == "proven" and "replay" not in finding["advice"]


def test_time64_caller_without_unwind_tables_gets_its_line(box):
    argv = program("mailbox_client_time64", "jobs", 1)
    box.run_watched(argv, env={"FIRMWARE_FAIL": 1}).report.only("mailbox-timeout", "mailbox-ioctl")


def test_every_tag_is_decoded_and_counted(box):
    outcome = box.run_watched(client("tour"))
    assert outcome.stdout == box.run(client("tour", shim=False)).stdout
    assert outcome.report.findings == []
    log = [
        (entry["call"], entry["result_name"], entry.get("reply"))
        for entry in box.log(outcome.trace)
    ]
    assert log == [
        ("mailboxGetVcMemory", "ok", "76.0 MiB at 0x3b400000"),
        ("mailboxGetClockRate", "ok", "V3D 250 MHz"),
        ("mailboxGetTemperature", "ok", "48.3 C"),
        ("mailboxGetThrottled", "ok", "undervoltage, throttled earlier"),
        ("mailboxUnknownTag", "ok", "0xa02082"),
        ("mailboxUnknownTag", "not answered", None),
        ("mailboxExecuteCode", "ok", "0x2a"),
        ("mailboxEnableQpu", "ok", None),
        ("mailboxAllocate", "ok", "handle 0x1"),
        ("mailboxLock", "ok", "bus address 0xbe001000"),
        ("mailboxExecuteQpu", "ok", None),
        ("mailboxUnlock", "ok", None),
        ("mailboxRelease", "ok", None),
    ]
    assert outcome.report.processes[0]["calls"]["mailboxUnknownTag"] == 2
    text = box.inspect("log", outcome.trace).stdout
    assert "mailboxExecuteQpu(qpus=12, control=0xbebdc290, no_flush=0, timeout_ms=30000)" in text
    assert "tag=0x77777" in text


def test_long_chain(box):
    report = box.run_watched(client("long-chain", 100)).report
    assert report.findings == []
    assert report.processes[0]["calls"] == {"mailboxExecuteQpu": 1, "mailboxGetTemperature": 100}


def test_bad_messages_reach_the_kernel_unchanged(box):
    plain = box.run(client("bad-messages", shim=False))
    outcome = box.run_watched(client("bad-messages"))
    assert (outcome.returncode, outcome.stdout) == (0, plain.stdout)
    assert outcome.report.findings == []
    assert outcome.report.processes[0]["calls"] == {"mailboxMalformed": 8, "mailboxGetThrottled": 1}


def test_other_requests_pass_and_leave_nothing(box):
    trace = box.new_path("trace")
    result = box.run(client("other-requests"), env={"CLWATCH_DIR": trace})
    assert result.stdout == box.run(client("other-requests", shim=False)).stdout
    assert "3 bytes wait" in result.stdout
    assert not trace.exists()


def test_preload_alone_leaves_a_whole_trace(box):
    trace = box.new_path("trace")
    box.run(client("jobs", 2), env={"CLWATCH_DIR": trace, "FIRMWARE_FAIL": 2})
    box.report(trace).only("mailbox-timeout", at="mailbox-job")


def test_firmware_memory_runs_out(box):
    outcome = box.run_watched(client("hoard"))
    assert "10.0 MiB failed" in outcome.report.only("overcommit", at="mailbox-hoard")["summary"]
    (device,) = box.inspect_json("memory", outcome.trace)["devices"]
    assert (device["peak_bytes"], device["limit_bytes"]) == (70 * MIB, 76 * MIB)


def test_vc4cl_story_names_the_kernel(box):
    outcome = run_with_early_job(box, program("vc4cl_client", "steady", 23), STORY)
    assert sorted(outcome.report.kinds) == ["early-return", "mailbox-timeout"]
    early = outcome.report.one("early-return", at="vc4cl")
    timeout = outcome.report.one("mailbox-timeout", at="vc4cl")
    assert (early["command"]["kernel"], early["command"]["id"]) == ("fir", 21)
    assert (timeout["command"]["kernel"], timeout["command"]["id"]) == ("fir", 22)
    assert "#21" in evidence(timeout, "Before")


def test_vc4cl_launch_on_a_wedged_gpu_is_no_second_finding(box):
    argv, env = program("vc4cl_client", "steady", 2), {"FIRMWARE_TIMEOUT": 2}
    box.run_watched(argv, "--stall-after", "1500ms", env=env).report.only(
        "mailbox-timeout", "vc4cl"
    )


@pytest.mark.parametrize("mode", ["full", "untimed"])
def test_vc4cl_job_is_tied_to_its_launch_when_the_host_runs_ahead(box, mode):
    argv = program("vc4cl_client", "ahead", 12)
    report = box.run_watched(argv, "--mode", mode, env={"FIRMWARE_FAIL": 15}).report
    command = report.only("mailbox-timeout", at="vc4cl")["command"]
    assert (command["kernel"], command["id"], command["args"][0]["value"]) == ("scale", 15, 8)


def test_vc4cl_hang_is_one_finding(box):
    argv = program("vc4cl_client", "ahead", 4)
    outcome = box.catch(argv, "kernel-hang", where=is_command(4), env={"FIRMWARE_HANG": 4})
    assert outcome.report.only("kernel-hang", at="vc4cl")["command"]["kernel"] == "fir"


def test_sampled_mode_blames_no_other_launch(box):
    argv = program("vc4cl_client", "ahead", 100)
    env = {"FIRMWARE_TIMEOUT": 151, "FIRMWARE_PATIENCE": 0}
    finding = box.run_watched(argv, "--mode", "sampled", env=env).report.only("mailbox-timeout")
    blamed = finding.get("candidates") or [finding["command"]]
    assert 151 in [command["id"] for command in blamed]


def test_own_job_of_an_opencl_program_hangs(box):
    outcome = box.catch(program("vc4cl_client", "own"), "kernel-hang", env={"FIRMWARE_HANG": 1})
    outcome.report.only("kernel-hang", at="own-job")


def test_healthy_vc4cl_counts_its_memory_once(box):
    outcome = box.run_watched(program("vc4cl_client", "ahead", 15))
    assert outcome.returncode == 0 and outcome.report.kinds == []
    calls = outcome.report.processes[0]["calls"]
    assert (calls["mailboxExecuteQpu"], calls["mailboxAllocate"], calls["clFinish"]) == (30, 31, 1)
    (device,) = box.inspect_json("memory", outcome.trace)["devices"]
    assert device["peak_bytes"] == 40 * MIB
