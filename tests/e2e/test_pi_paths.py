"""VC4CL's default paths on the Raspberry Pi: VCHIQ, VCSM and the V3D registers."""

import pytest
from harness.firmware import BUILD, TARGET, evidence, is_command, program, run_with_early_job

MIB = 1 << 20
QUICK = ("--stall-after", "300ms")
ALLOCATORS = pytest.mark.parametrize("allocator", ["old", "cma"])


def client(*arguments, shim=True):
    return program("service_client", *arguments, shim=shim)


def path(box, name, **more):
    (box.path / "dev").mkdir(exist_ok=True)
    for file in ("vchiq", "mem"):
        (box.path / "dev" / file).touch()
    return {"DOUBLE_PATH": name, **more}


def test_jobs_are_followed_to_their_completion(box):
    outcome = box.run_watched(client("jobs", 20))
    assert outcome.returncode == 0 and outcome.report.findings == []
    assert outcome.report.processes[0]["calls"] == {"vchiqExecuteQpu": 20, "vchiqCompletion": 20}
    states = [entry["command"]["state"] for entry in box.log(outcome.trace) if "command" in entry]
    assert states == ["completed"] * 20


@pytest.mark.parametrize("scenario", ["batches", "asks-late"])
def test_jobs_whose_end_is_not_asked_for_are_no_hang(box, scenario):
    outcome = box.run_watched(client(scenario, 3), *QUICK, "--on-hang", "kill")
    assert outcome.returncode == 0 and outcome.report.findings == []


def test_other_services_leave_nothing(box):
    trace = box.new_path("trace")
    assert box.run(client("camera", 0), env={"CLWATCH_DIR": trace}).stdout == "0\n"
    assert not trace.exists()


def test_job_that_ends_early(box):
    outcome = run_with_early_job(box, client("jobs", 23), {"FIRMWARE_EARLY": 21})
    assert outcome.report.only("early-return", at="service-job")["command"]["id"] == 21


def test_job_without_completion(box):
    env = {"FIRMWARE_HANG": 3}
    outcome = box.catch(client("jobs", 4), "kernel-hang", where=is_command(3), env=env)
    assert outcome.report.only("kernel-hang", at="service-job")["confidence"] == "proven"


def test_job_without_callback_stays_a_candidate(box):
    outcome = box.catch(client("batches", 3), "kernel-hang", env={"FIRMWARE_HANG": 3})
    finding = outcome.report.only("kernel-hang")
    assert sorted(each["id"] for each in finding["candidates"]) == [3, 4]


def test_firmware_time_out_shows_in_the_duration(box):
    report = box.run_watched(client("jobs", 4), env={"FIRMWARE_FAIL": 2}).report
    finding = report.only("mailbox-timeout", at="service-job")
    assert (finding["command"]["id"], finding["confidence"]) == (2, "likely")
    assert "asked to wait 600 ms" in evidence(finding, "Job")


@pytest.mark.parametrize("mode", ["auto", "untimed", "sampled"])
@pytest.mark.parametrize("scenario", ["steady", "ahead"])
def test_healthy_vc4cl(box, scenario, mode):
    argv = program("vc4cl_client", scenario, 20)
    outcome = box.run_watched(argv, "--mode", mode, env=path(box, "vchiq"))
    assert outcome.returncode == 0 and outcome.report.findings == []
    calls = outcome.report.processes[0]["calls"]
    assert calls["vchiqCompletion"] == calls["clEnqueueNDRangeKernel"]


def test_launch_that_is_complete_before_its_job(box):
    env = path(box, "vchiq", DOUBLE_IMPATIENT=3, FIRMWARE_HANG=3)
    report = box.run_watched(program("vc4cl_client", "steady", 3), env=env).report
    finding = report.only("early-return", at="vc4cl")
    assert (finding["command"]["id"], finding["confidence"]) == (3, "proven")


def test_launch_whose_job_ran_out(box):
    env = path(box, "vchiq", FIRMWARE_FAIL=5)
    report = box.run_watched(program("vc4cl_client", "ahead", 4), env=env).report
    command = report.only("mailbox-timeout", at="vc4cl")["command"]
    assert (command["kernel"], command["id"]) == ("scale", 5)


def test_launch_whose_job_has_no_completion(box):
    env = path(box, "vchiq", FIRMWARE_HANG=4)
    argv = program("vc4cl_client", "ahead", 4)
    finding = box.catch(argv, "kernel-hang", where=is_command(4), env=env).report.one("kernel-hang")
    assert evidence(finding, "Path").startswith("VCHIQ")
    assert "no completion has come" in evidence(finding, "Job")


def test_register_path_says_what_it_cannot_see(box):
    env = path(box, "registers", VC4CL_CACHE_FORCE=3)
    outcome = box.catch(program("vc4cl_client", "spin"), "kernel-hang", env=env)
    finding = outcome.report.only("kernel-hang", at="vc4cl")
    assert evidence(finding, "Path").startswith("V3D registers")
    assert "VC4CL_CACHE_FORCE=3" in evidence(finding, "Path")
    assert "not visible" in evidence(finding, "QPU jobs")
    assert "spins" in evidence(finding, "Driver") or TARGET != BUILD

    healthy = box.run_watched(program("vc4cl_client", "steady", 2), env=env)
    assert healthy.report.kinds == []
    assert "--verify" in box.inspect("report", healthy.trace).stdout


@ALLOCATORS
def test_shared_memory_runs_out(box, allocator):
    outcome = box.run_watched(client("hoard", 0, allocator))
    assert "10.0 MiB failed" in outcome.report.only("overcommit", at="shared-hoard")["summary"]
    (device,) = box.inspect_json("memory", outcome.trace)["devices"]
    assert device["peak_bytes"] == 70 * MIB


@ALLOCATORS
def test_freed_shared_memory_leaves_the_ledger(box, allocator):
    outcome = box.run_watched(client("recycle", 10, allocator), "--mem-limit", "76MiB")
    assert outcome.report.findings == []
    (device,) = box.inspect_json("memory", outcome.trace)["devices"]
    assert device["peak_bytes"] == 30 * MIB


@ALLOCATORS
def test_programs_that_share_a_control_list_are_told_apart(box, allocator):
    argv = client("one-list", 23, allocator)
    assert box.run_watched(argv).report.findings == []
    outcome = run_with_early_job(box, argv, {"FIRMWARE_EARLY": 21})
    assert outcome.report.only("early-return", at="one-list")["command"]["id"] == 21
