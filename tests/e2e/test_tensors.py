"""Tensors, on a mock of PyTorch's allocator."""

import sys

import pytest
from harness import SOURCE, blames
from harness.browser import show
from harness.gpu import STALL, evidence, run_both_ways
from harness.marks import marked_line

pytestmark = pytest.mark.double_only
MIB = 1 << 20


@pytest.fixture(autouse=True)
def framework(gpu):
    gpu.env["PYTHONPATH"] = str(SOURCE / "tests/torch/site-packages")
    gpu.env["PYTHONDONTWRITEBYTECODE"] = "1"


def program(*arguments):
    return [sys.executable, SOURCE / "tests/torch/programs.py", *arguments]


def place(mark):
    file, line = marked_line(mark)
    return f"{file}:{line}"


def names(finding, *marks):
    return all(any(blames(site, mark) for site in finding["related"]) for mark in marks)


def test_every_tensor_is_counted_and_the_profiler_hears_the_same(gpu):
    trace = run_both_ways(gpu, program("trains", "1")).trace
    (tensors,) = gpu.inspect_json("memory", trace)["tensors"]
    assert (tensors["made"], tensors["peak_bytes"]) == (33, 13 * MIB)
    weights, activations = tensors["lines"]
    assert blames(weights, "tensor-weights") and weights["peak_bytes"] == 12 * MIB
    assert blames(activations, "tensor-activation") and activations["made"] == 30
    assert place("tensor-weights") in gpu.inspect("memory", trace).stdout


def test_the_page_plots_tensors_by_line(gpu, browser):
    show(gpu, browser, gpu.run_watched(program("trains", "1")).trace, status=0)
    total, weights, activations = browser.texts("#tensors .key")
    assert total == "all tensors" and weights.endswith(place("tensor-weights"))
    assert activations.endswith(place("tensor-activation"))


def test_diff_tells_which_line_holds_more(gpu):
    watches = [gpu.watch(program("trains", size)) for size in ("1", "1", "64")]
    first, same, larger = (watch.finish().trace for watch in watches)
    assert gpu.inspect_json("diff", first, same)["tensors"] == []
    (line,) = gpu.inspect_json("diff", first, larger)["tensors"]
    assert line["line"].endswith(place("tensor-activation"))
    assert (line["peak_bytes_a"], line["peak_bytes_b"]) == (MIB, 64 * MIB)


def test_arguments_are_tensors_and_a_moved_one_is_no_difference(gpu):
    hang = gpu.catch(program("hangs"), "kernel-hang", *STALL).report.only("kernel-hang")
    (argument,) = hang["command"]["args"]
    assert [tensor["size"] for tensor in argument["tensors"]] == [2 * MIB, 4 * MIB]
    assert place("tensor-argument") in argument["value"]
    assert evidence(hang, "Arguments").startswith("the same")


@pytest.mark.parametrize(("backend", "variant"), [("native", "capped"), ("async", "")])
def test_a_pile_is_the_cause(gpu, backend, variant):
    outcome = gpu.run_watched(program("keeps_steps", variant), env={"BACKEND": backend})
    death = outcome.report.one("overcommit", "tensor-activation")
    assert "pile up" in death["summary"] and names(death, "tensor-activation")
    assert ("12.0 MiB a step" if variant else "1.5 MiB a step") in death["summary"]
    assert ("own cap" in evidence(death, "Memory")) == (variant == "capped")
    held = gpu.inspect("memory", outcome.trace).stdout.split("Held at the peak")[1].split("\n\n")[0]
    sites = [row.split(maxsplit=3)[3] for row in held.splitlines()[2:]]
    assert sites and len(sites) == len(set(sites)), "one row for each line"


def test_a_leak_is_announced_while_it_runs_but_a_cache_in_use_is_not(gpu):
    leak, cache = (gpu.watch(program("keeps_steps", variant)) for variant in ("slowly", "reads"))
    loading, outcome = gpu.watch(program("loads_model")), leak.finish()
    assert "1.5 MiB a step" in outcome.report.only("memory-leak", "tensor-activation")["summary"]
    assert "at this rate they fill 1.0 GiB in" in outcome.live[0]["summary"]
    assert cache.finish().report.all("memory-leak") == loading.finish().report.problems == []


def test_fragmentation_names_the_tensors_that_strand_the_room(gpu):
    death = gpu.run_watched(program("fragments")).report.only("overcommit")
    assert "fragmented" in death["summary"] and "expandable_segments" in death["advice"]
    assert names(death, "tensor-strands")


def test_a_peak_lists_what_was_alive(gpu):
    death = gpu.run_watched(program("peak", "dies")).report.only("overcommit", "tensor-activation")
    assert "passing peak" in death["summary"]
    assert names(death, "tensor-activation", "tensor-weights")


def test_memory_that_others_hold(gpu):
    death = gpu.run_watched(program("beside_buffers")).report.only("overcommit")
    assert "not this allocator's" in death["summary"] and names(death, "tensor-other")


def test_a_refusal_that_is_survived_is_a_note_which_a_hang_refers_to(gpu):
    report = gpu.run_watched(program("peak", "survives")).report
    assert report.problems == [] and "caught the error" in report.all("overcommit")[0]["summary"]
    hang = gpu.catch(program("peak", "hangs"), "kernel-hang", *STALL).report.only("kernel-hang")
    assert "ran out of memory for 80.0 MiB" in evidence(hang, "Earlier")


@pytest.mark.parametrize("heirs", ["lasting", "passing"])
def test_a_graph_that_uses_a_freed_tensor(gpu, heirs):
    stale = gpu.run_watched(program("graph", heirs)).report.only("freed-memory", "graph-replayed")
    assert names(stale, "graph-made", "graph-captured", "graph-freed")
    assert "since been reused" in evidence(stale, "Memory")


@pytest.mark.parametrize(("variant", "severity"), [("untouched", "note"), ("taken", "error")])
def test_a_freed_tensor_is_a_note_until_its_memory_is_taken(gpu, variant, severity):
    (stale,) = gpu.run_watched(program("graph_rebinds_input", variant)).report.findings
    assert (stale["kind"], stale["severity"]) == ("freed-memory", severity)
    assert names(stale, "input-rebound")


def test_a_graph_that_uses_a_plain_buffer_that_was_freed(gpu):
    stale = gpu.run_watched(program("graph_on_buffer")).report.one("freed-memory")
    assert names(stale, "buffer-freed") and "back to the driver" in evidence(stale, "Memory")


@pytest.mark.parametrize("variant", ["held", "retired", "padding", "graph_trees"])
def test_graphs_that_are_sound(gpu, variant):
    run_both_ways(gpu, program("graph", variant))


def test_memory_reused_under_another_stream(gpu):
    race = gpu.run_watched(program("prefetches")).report.only("unordered-access", "batch-read")
    assert "record_stream" in race["advice"] and names(race, "batch-made")


@pytest.mark.parametrize("variant", ["record_stream", "wait_stream", "third_stream", "synchronize"])
def test_reuse_that_is_ordered(gpu, variant):
    run_both_ways(gpu, program("prefetches", variant))


def test_the_host_reads_a_copy_that_has_not_ended(gpu):
    watches = [
        gpu.watch(program("reads_back", each), "--verify") for each in ("", "waits", "polls")
    ]
    early, *sound = (watch.finish() for watch in watches)
    assert [each.report.problems for each in sound] == [[], []]
    if "no hardware watchpoints" in gpu.inspect("report", early.trace).stdout:
        pytest.skip("this system allows no hardware watchpoints")
    early.report.only("host-memory-race", "copy-read-early")
