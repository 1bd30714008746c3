"""Programs that are loaded from binaries."""

import sys

import pytest
from harness import SOURCE, argument, scenario

SCRIPT = [sys.executable, SOURCE / "tests/programs/cached.py"]


@pytest.fixture(autouse=True)
def own_store(box):
    box.env["CLWATCH_SOURCES"] = str(box.path / "sources")
    box.env.pop("PYOPENCL_NO_CACHE", None)
    (box.path / "stride.h").write_text("#define STRIDE 2\n")


def came_from_binary(outcome):
    return "clCreateProgramWithBinary" in outcome.report.processes[0]["calls"]


def catch_drain(box, *options):
    return box.catch([*SCRIPT, "hang"], "kernel-hang", *options, at="cached-drain")


def test_second_run_is_as_good_as_the_first(box):
    first, second = (box.run_watched([*SCRIPT, "race"]) for _ in "ab")
    assert (came_from_binary(first), came_from_binary(second)) == (False, True)
    for outcome in (first, second):
        outcome.report.only("unordered-access")
    assert box.inspect_json("diff", first.trace, second.trace)["kernels"] == []

    outcome = catch_drain(box, "--capture")
    hang = outcome.report.only("kernel-hang")
    assert came_from_binary(outcome)
    assert argument(hang, "amount") == 0
    assert hang["command"]["args"][0]["last_writer"]["name"] == "fill"
    assert "-I ." in hang["command"]["build_options"]
    assert hang["hints"][0]["line"] == 6
    assert "Source" not in [line["label"] for line in hang["evidence"]]

    (box.path / "stride.h").unlink()
    folder = box.path / "repro"
    verdict = box.inspect_json("replay", outcome.trace, "--timeout", "300ms", "--minimize", folder)
    assert verdict["outcome"] == "hang"
    assert "#define STRIDE 2" in (folder / "kernel.cl").read_text()


def test_cache_that_was_filled_without_us(box):
    assert box.run([*SCRIPT, "race"]).returncode == 0
    outcome = catch_drain(box)
    hang = outcome.report.only("kernel-hang")
    assert came_from_binary(outcome)
    assert "last_writer" not in hang["command"]["args"][0]
    assert argument(hang, "amount") == 0, "PoCL tells names and types"
    (source,) = [line["text"] for line in hang["evidence"] if line["label"] == "Source"]
    assert "PYOPENCL_NO_CACHE=1 clwatch run -- " in source and source.endswith("cached.py hang")


def test_race_that_cannot_be_checked_is_not_ok(box):
    assert box.run([*SCRIPT, "race"]).returncode == 0
    outcome = box.run_watched([*SCRIPT, "race"])
    assert (outcome.report.data["verdict"], outcome.report.problems) == ("unsure", [])
    text = box.inspect("report", outcome.trace).stdout
    assert text.startswith("UNSURE") and "nothing orders" in text and "PYOPENCL_NO_CACHE=1" in text


def test_binary_of_a_linked_program_replays_from_its_source(box):
    trace = box.run_watched(scenario("linked_through_binary"), "--capture").trace
    box.use_faults("rename")  # A binary is refused on a platform of another name.
    verdict = box.inspect_json("replay", trace)
    assert (verdict["outcome"], verdict["read_backs"]["compared"]) == ("complete", 1), verdict
    assert verdict["read_backs"]["differing"] == 0


def test_store_that_cannot_be_written_changes_nothing(box):
    outcome = box.run_watched(scenario("program_from_binary"), env={"CLWATCH_SOURCES": "/proc/x"})
    assert (outcome.returncode, outcome.stdout, outcome.report.problems) == (
        0,
        "last 3072\ndone\n",
        [],
    )
