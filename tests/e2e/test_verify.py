"""--verify: results that change after their wait."""

import pytest
from harness import scenario, workload


def labels(finding):
    return [line["label"] for line in finding["evidence"]]


def test_driver_that_never_waits(box):
    box.use_faults("early-completion")
    fir = workload("fir", "--blocks", "4", "--taps", "64")
    assert not box.run_watched(fir).report.all("early-return"), "timing alone has no baseline"
    outcome = box.run_watched(fir, "--verify")
    assert "STALE" in outcome.stdout, "the check must not cure what it looks for"
    finding = outcome.report.only("early-return")
    assert (finding["command"]["kernel"], finding["confidence"]) == ("fir", "proven")
    assert "fir.cc" in str(finding["stack"])


def test_last_launch_of_a_program(box):
    box.use_faults("early-completion=2")
    outcome = box.run_watched(scenario("single_launch"), "--verify")
    assert outcome.report.only("early-return", "single-launch")["command"]["id"] == 2


def test_one_finding_with_the_guess_from_timing(box):
    box.use_faults("early-completion=16")
    outcome = box.run_watched(workload("fir", "--blocks", "18", "--taps", "4096"), "--verify")
    (finding,) = outcome.report.all("early-return")
    assert (finding["confidence"], finding["command"]["id"]) == ("proven", 3 * 16 - 1)
    assert "Verified" in labels(finding)


@pytest.mark.parametrize(
    "program",
    [
        scenario("another_queue_still_writes"),
        scenario("later_launch_still_writes"),
        scenario("later_launch_still_writes", 1),
        scenario("threads_share_a_queue"),
        scenario("host_writes_to_mapped_memory"),
        scenario("host_writes_to_its_own_memory"),
        scenario("host_writes_to_svm"),
        scenario("write_through_a_sub_buffer"),
        scenario("images_and_samplers"),
    ],
    ids=lambda program: "-".join(map(str, program[1:])),
)
def test_lawful_change(box, program):
    outcome = box.run_watched(program, "--verify")
    assert outcome.returncode == 0
    assert not outcome.report.all("early-return")


def test_quick_launch_whose_result_stays_put(box):
    assert box.run_watched(scenario("work_depends_on_data"), "--verify").report.problems == []


def test_sound_driver_gives_the_same_results(box, each_driver):
    outcome = box.run_watched(workload("fir", "--blocks", "3", "--taps", "64"), "--verify")
    assert "0 of 3 blocks were stale" in outcome.stdout
    assert outcome.report.problems == []


def test_context_that_is_released_before_its_buffer_is_destroyed(box):
    program = scenario("context_released_first")
    assert "destroyed" in box.run(program).stdout
    assert "destroyed" in box.run_watched(program, "--verify").stdout
