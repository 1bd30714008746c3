"""What is still known of a hang under --max-trace, and in the cheaper modes."""

import pytest
from harness import argument, blames, scenario

LIMIT = 256 * 1024
BURSTS = 1000


def catch(box, name, mark, *options, number=0):
    outcome = box.catch(scenario(name, number), "kernel-hang", *options, at=mark)
    (process,) = outcome.report.processes
    assert process["lost_records"] == 0
    launches = process["calls"]["clEnqueueNDRangeKernel"]
    return outcome, outcome.report.only("kernel-hang", mark), launches


@pytest.mark.parametrize(
    ("name", "mark", "expected"),
    [
        ("hang_after_history", "ancient-launch", 2 + 100 * BURSTS),
        ("old_arguments_hang", "old-arguments", 4 + 100 * BURSTS + 100),
    ],
)
def test_hang_after_many_rotations(box, name, mark, expected):
    options = ["--max-trace", LIMIT, "--stall-after", "2s"]
    outcome, hang, launches = catch(box, name, mark, *options, number=BURSTS)
    assert launches == expected
    assert hang["command"]["kernel"] == "twin"
    assert (argument(hang, "tag"), argument(hang, "turns")) == (77, -1)
    assert hang["hints"]
    assert ("first launch" in hang["summary"]) == (name == "hang_after_history")
    (live,) = [finding for finding in outcome.live if blames(finding, mark)]
    assert (hang["stack"], hang["hints"]) == (live["stack"], live["hints"])

    files = list(outcome.trace.iterdir())
    assert sum(path.stat().st_size for path in files) <= LIMIT
    parts = [int(middle) for path in files if (middle := path.stem.rpartition(".")[2]).isdigit()]
    assert min(parts) > 5


def test_untimed_names_the_launch(box):
    name, mark = "familiar_kernel_in_burst", "familiar-in-burst"
    _, hang, launches = catch(box, name, mark, "--mode", "untimed", number=23)
    assert (argument(hang, "tag"), launches) == (23, 1061)
    assert "candidates" not in hang


@pytest.mark.parametrize(
    ("name", "mark", "tag", "expected"),
    [
        ("new_kernel_in_burst", "new-in-burst", 77, 1082),
        ("long_kernel_in_burst", "long-in-burst", 8, 1649),
    ],
)
def test_sampled_never_leaves_out_a_new_or_long_launch(box, name, mark, tag, expected):
    _, hang, launches = catch(box, name, mark, "--mode", "sampled")
    assert (hang["command"]["kernel"], argument(hang, "tag")) == ("twin", tag)
    assert launches == expected


@pytest.mark.parametrize("stuck", [23, 24, 60])
def test_sampled_lists_candidates_and_never_guesses(box, stuck):
    """A loaded machine may break up the burst, and then the launch is known exactly."""

    def suspects(hang):
        if hang.get("command"):
            return [(hang["command"], hang)]
        return [(candidate, candidate) for candidate in hang["candidates"]]

    def tags(hang):
        return [argument({"command": command}, "tag") for command, _ in suspects(hang)]

    program = scenario("familiar_kernel_in_burst", stuck)
    outcome = box.catch(program, "kernel-hang", "--mode", "sampled", "--stall-after", "2s")
    hang = outcome.report.only("kernel-hang")
    rows = hang["queue"]["rows"]
    assert rows[0]["state"] == "done" and rows[1]["state"] != "waiting"
    assert stuck in tags(hang) and len(tags(hang)) <= 32
    assert all(blames(place, "familiar-in-burst") for _, place in suspects(hang))
    assert outcome.report.processes[0]["calls"]["clEnqueueNDRangeKernel"] == 1061


def test_sampled_totals_include_untimed_launches(box):
    trace = box.run_watched(scenario("bursts", 100), "--mode", "sampled").trace
    (row,) = box.inspect_json("stats", trace)["kernels"]
    assert row["timed"] < row["completed"] == 10001
    assert row["total_ns"] > (row["mean_ns"] + 1) * row["timed"]
    assert "timed" in box.inspect("stats", trace).stdout
