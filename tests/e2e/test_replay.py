"""--capture, and `clinspect replay` of runs that end well."""

import json
import shutil
import stat

import pytest
from harness import CLINSPECT, SOURCE, scenario, workload

MIB = 1 << 20


def capture(box, program, *options):
    outcome = box.run_watched(program, "--capture", *options)
    assert outcome.returncode == 0
    return outcome


def replay(box, trace, *options):
    result = box.inspect("replay", trace, "--json", *options)
    verdict = json.loads(result.stdout)
    clean = verdict["outcome"] == "complete" and verdict["read_backs"]["differing"] == 0
    assert result.returncode == (0 if clean else 2 if verdict["outcome"] == "unsupported" else 1)
    return verdict


def check_matches(box, trace, compared=None):
    verdict = replay(box, trace)
    assert (verdict["outcome"], verdict["command"]) == ("complete", None), verdict["reason"]
    read_backs = verdict["read_backs"]
    assert read_backs["differing"] == 0, read_backs
    assert read_backs["compared"] == compared if compared else read_backs["compared"] > 0
    return verdict


def capture_files(trace):
    return [*trace.glob("*.data"), *trace.glob("*.spool")]


@pytest.mark.parametrize(
    ("name", "compared", "said"),
    [
        ("every_buffer_transfer", 4, "done"),
        ("images_and_samplers", 2, "done"),
        ("shared_virtual_memory", 1, "done"),
        ("writes_from_unfilled_memory", 2, "last 3066"),
        ("queues_out_of_enqueue_order", 2, "first 2\nthen 1"),
        ("reads_that_do_not_block", 6, "done"),
        ("reads_in_tiles", 8, "done"),
        ("linked_program", 1, "last 3072"),
        ("program_from_binary", 1, "last 3072"),
    ],
)
def test_replay_matches(box, name, compared, said):
    outcome = capture(box, scenario(name))
    assert said in outcome.stdout
    verdict = check_matches(box, outcome.trace, compared)
    assert verdict["read_backs"]["unchecked"] == (name == "reads_that_do_not_block")


@pytest.mark.parametrize(
    "way", range(5), ids=["barrier", "out-of-order", "launch", "other-queue", "not-held"]
)
def test_write_behind_a_user_event(box, way):
    outcome = capture(box, scenario("write_behind_a_user_event", way))
    assert "last 3072" in outcome.stdout
    check_matches(box, outcome.trace, 1)


def test_read_back_without_a_hash_is_counted(box):
    trace = capture(box, scenario("reads_over_each_other")).trace
    assert check_matches(box, trace, 1)["read_backs"]["unchecked"] == 1
    headline = box.inspect("replay", trace).stdout.splitlines()[0]
    assert "1 of 2 read-backs could not be compared" in headline


def test_capture_hides_its_reference_to_a_pending_read(box):
    program = scenario("references_of_a_pending_read")
    bare = box.run(program).stdout
    assert "references" in bare and capture(box, program).stdout == bare


def test_headers_are_kept(box):
    include = box.path / "include"
    (include / "more").mkdir(parents=True)
    (include / "outer.h").write_text('#pragma once\n#include "more/inner.h"\ntypedef int NUMBER;')
    (include / "more/inner.h").write_text('#include "factor.h"\nint factor() { return FACTOR; }')
    (include / "more/factor.h").write_text("/*\n#include <outer.h>\n*/\n#define FACTOR 3\n")
    outcome = capture(box, scenario("program_with_headers"))
    shutil.rmtree(include)
    check_matches(box, outcome.trace, 1)


@pytest.mark.parametrize(
    "start",
    ["\ufeff#pragma once", "  #  pragma\tonce // or twice", "// Has #pragma once.\n#pragma once"],
    ids=["byte-order-mark", "blanks", "comment"],
)
def test_headers_in_other_spellings(box, start):
    include = box.path / "include"
    include.mkdir()
    (include / "outer.h").write_text(
        start + '\n#include "inner.h"\nint factor() { return 3; }', encoding="utf-8"
    )
    (include / "inner.h").write_text('\ufeff#include "number.h"', encoding="utf-8")
    (include / "number.h").write_text("typedef int NUMBER;")
    outcome = capture(box, scenario("program_with_headers"))
    shutil.rmtree(include)
    check_matches(box, outcome.trace, 1)


def test_ffmpeg(box):
    ffmpeg = ["ffmpeg", "-nostdin", "-v", "error", "-init_hw_device", "opencl=cl:0.0"]
    ffmpeg += ["-filter_hw_device", "cl", "-f", "lavfi", "-i", "testsrc=size=70x50:duration=0.2"]
    ffmpeg += ["-vf", "format=rgba,hwupload,avgblur_opencl=2,hwdownload,format=rgba"]
    check_matches(box, capture(box, [*ffmpeg, "-f", "null", "-"]).trace, 5)


@pytest.mark.parametrize("library", ["pyopencl", "clblast"])
def test_python_script(box, library):
    script = ["/usr/bin/python3", SOURCE / "tests/programs/arrays.py", library]
    check_matches(box, capture(box, script).trace)


def test_capture_of_pocl_replays_on_rusticl(box):
    source = capture(box, workload("fir", "--blocks", "3", "--taps", "16")).trace
    box.env["CLWATCH_SOURCES"] = "off"
    binary = capture(box, scenario("program_from_binary")).trace
    box.use_driver("rusticl")
    assert "rusticl" in check_matches(box, source, 3)["device"]
    verdict = replay(box, binary)
    assert (verdict["outcome"], verdict["command"]["kernel"]) == ("unsupported", "triple")
    assert "binary" in verdict["reason"]


def test_results_that_differ_are_named(box):
    box.use_faults("early-completion=2", "delay=2000")
    trace = capture(box, scenario("single_launch")).trace
    del box.env["OPENCL_LAYERS"]
    verdict = replay(box, trace)
    assert verdict["outcome"] == "complete"
    assert verdict["read_backs"]["first_difference"]["type"] == "clEnqueueReadBuffer"


@pytest.mark.parametrize(("data", "most"), [(0, 1.1 * MIB), (2, 0.1 * MIB)], ids=["same", "plain"])
def test_data_is_deduplicated_and_compressed(box, data, most):
    trace = capture(box, scenario("large_writes", data)).trace
    files = capture_files(trace)
    assert 0 < sum(path.stat().st_size for path in files) < most
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    check_matches(box, trace, 16)


def test_budget_ends_the_capture(box):
    outcome = capture(box, scenario("large_writes", 1), "--max-trace", "8M")
    assert "the capture ends here" in outcome.stderr and "--max-trace" in outcome.stderr
    assert sum(path.stat().st_size for path in outcome.trace.iterdir()) <= 8 * MIB
    verdict = replay(box, outcome.trace)
    assert verdict["outcome"] == "unsupported" and "--max-trace" in verdict["reason"]
    read_backs = {"compared": 5, "differing": 0, "unchecked": 0, "first_difference": None}
    assert verdict["read_backs"] == read_backs


def test_damaged_data_is_never_used(box):
    trace = capture(box, scenario("large_writes", 0)).trace
    largest = max(capture_files(trace), key=lambda path: path.stat().st_size)
    damaged = bytearray(largest.read_bytes())
    damaged[5000] ^= 1
    largest.write_bytes(damaged)
    verdict = replay(box, trace)
    assert verdict["outcome"] == "unsupported" and "damaged" in verdict["reason"]


def test_fine_grained_svm_is_unsupported(box):
    verdict = replay(box, capture(box, scenario("shared_virtual_memory", 1)).trace)
    assert verdict["outcome"] == "unsupported" and "fine-grained" in verdict["reason"]


@pytest.mark.parametrize("use", [0, 1], ids=["numbers", "structure"])
def test_svm_that_only_seems_to_hold_pointers(box, use):
    check_matches(box, capture(box, scenario("address_in_svm", use)).trace, 1)


@pytest.mark.parametrize("use", [2, 3], ids=["followed", "compared"])
def test_pointers_in_svm_are_unsupported(box, use):
    outcome = capture(box, scenario("address_in_svm", use))
    assert "value 21" in outcome.stdout
    verdict = replay(box, outcome.trace)
    assert verdict["outcome"] == "unsupported" and "pointers" in verdict["reason"]


def test_buffer_over_svm_is_unsupported(box):
    outcome = capture(box, scenario("buffer_over_svm"))
    assert "value 21" in outcome.stdout
    verdict = replay(box, outcome.trace)
    assert verdict["outcome"] == "unsupported" and "over SVM" in verdict["reason"]


def test_trace_without_a_capture(box):
    trace = box.run_watched(scenario("every_buffer_transfer")).trace
    assert capture_files(trace) == []
    result = box.inspect("replay", trace, "--device", "0:0")
    assert result.returncode == 0
    assert "COMPLETE" in result.stdout and "weaker" in result.stdout
    assert "can hang a GPU" in result.stderr

    assert "choose from 0:0" in replay(box, trace, "--device", "7:0")["reason"]
    for options in (["--device", "gpu"], ["--minimize", trace], ["--oclgrind"], ["--pid", "1"]):
        refused = box.inspect("replay", trace, *options)
        assert (refused.returncode, refused.stdout) == (2, "")


def test_inspector_needs_no_opencl_loader(box):
    libraries = box.run(["ldd", CLINSPECT]).stdout
    assert "libc.so" in libraries and "OpenCL" not in libraries
