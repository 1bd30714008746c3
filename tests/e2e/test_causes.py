"""A plain OpenCL run gives the right cause, at a line of the user's own files."""

import pytest
from harness import blames, scenario
from harness.kernels import FOLDER, assert_at, launching


def evidence(finding):
    return {line["label"]: line["text"] for line in finding["evidence"]}


def test_hint_is_about_the_branch_that_was_compiled_and_names_the_header(box):
    program = launching("pasted.cl", "root:-1", "peek:0", "total")
    outcome = box.catch(program, "kernel-hang")
    hang = outcome.report.only("kernel-hang")
    (hint,) = hang["hints"]
    assert "(pasted.h:6) that ends on a float comparison (pasted.h:8)" in hint["text"]
    assert "NaN" in hint["text"]
    assert_at(hint["source"], "pasted.h", "loop")
    assert "--guard" in hang["advice"]
    # peek came later, but it only moves its pointer and reads.
    assert "values was last written by #1 root" in box.inspect("report", outcome.trace).stdout


def test_failed_build_names_the_file_behind_a_pasted_source(box):
    outcome = box.run_watched(launching("pasted.cl"), env={"OPTIONS": "-DBROKEN"})
    file, line = evidence(outcome.report.only("build-failed"))["File"].split(":")
    assert file == str(FOLDER / "pasted.cl")
    assert "// broken" in (FOLDER / file).read_text().splitlines()[int(line) - 1]


def test_failed_link_names_the_symbol_and_its_log_can_be_had(box):
    outcome = box.run_watched(scenario("missing_symbol"))
    failure = outcome.report.only("build-failed", "text-build")
    assert "Cannot find symbol helper" in failure["summary"]
    assert "clinspect build-log" in evidence(failure)["Log"]
    (build,) = box.inspect_json("build-log", outcome.trace)["builds"]
    assert blames(build, "text-build") and "failed to build the program" in build["log"]
    printed = box.inspect("build-log", outcome.trace).stdout
    assert all(line in printed for line in build["log"].splitlines())


@pytest.mark.parametrize("name", ["declared", "given"])
def test_crash_for_want_of_local_memory(box, name):
    crash = box.run_watched(scenario(f"{name}_tile")).report.only("device-lost", f"{name}-tile")
    assert "tile needs more local memory than the device has" in crash["summary"]
    assert "more than the device's" in evidence(crash)["Memory"]
    assert "CL_DEVICE_LOCAL_MEM_SIZE" in crash["advice"]


def test_too_much_local_memory_that_the_driver_runs_is_an_overcommit(box):
    finding = box.run_watched(scenario("given_tile", 2)).report.only("overcommit", "given-tile")
    assert "64 B more than the device's" in evidence(finding)["Memory"]


@pytest.mark.parametrize(
    ("name", "kind", "mark", "words"),
    [
        ("kernel_for_each_launch", "rebuild-churn", "remade-kernel", "for its launch 120 times"),
        ("times_before_the_end", "call-failed", "early-times", "kernel count had not ended"),
        ("gated_write", "host-memory-race", "gated-write", "waited for a user event"),
    ],
)
def test_note(box, name, kind, mark, words):
    (note,) = box.run_watched(scenario(name), "--verify").report.findings
    assert (note["kind"], note["severity"]) == (kind, "note")
    assert blames(note, mark) and words in note["summary"]


@pytest.mark.parametrize(
    "name", ["kernel_for_each_launch", "times_before_the_end", "gated_write", "declared_tile"]
)
def test_look_alike(box, name):
    outcome = box.run_watched(scenario(name, 1), "--verify")
    assert (outcome.returncode, outcome.report.findings) == (0, [])


def test_source_that_changes_once_its_user_event_is_set(box):
    report = box.run_watched(scenario("gated_write", 2), "--verify").report
    assert "without waiting for it" in report.only("host-memory-race", "gated-write")["summary"]


def test_one_program_built_from_twenty_places_is_one_finding(box):
    (churn,) = box.run_watched(scenario("built_from_twenty_places")).report.findings
    assert churn["kind"] == "rebuild-churn" and "20 times" in churn["summary"]
    assert "from 20 places" in evidence(churn)["Sites"]


def test_guard_only_rewrites_the_kernels_that_it_names(box):
    program = launching("pasted.cl", "root:-1", "total")
    options = ("--stall-after", "1s", "--guard-only")
    named = box.run_watched(program, *options, "other,tot*")
    assert named.returncode == 124
    assert_at(named.report.only("kernel-hang")["inside"], "pasted.h", "comparison")

    unnamed = box.run_watched(program, *options, "sgemm")
    hang = unnamed.report.only("kernel-hang")
    assert unnamed.returncode == 124 and not hang.get("inside")
    assert "total was not rewritten, since --guard-only does not name it" in str(hang["evidence"])
