"""`clinspect export --perfetto`, held against the rules of the Trace Event format."""

import collections
import json
from decimal import Decimal

import pytest
from harness import SOURCE, scenario


def export(box, *traces):
    file = box.new_path("export")
    result = box.inspect("export", *traces, "--perfetto", file)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    events = json.loads(file.read_text(), parse_float=Decimal)["traceEvents"]
    check_format(events)
    return events


def of_phase(events, phase):
    return [event for event in events if event["ph"] == phase]


def track(event):
    return event["pid"], event["tid"]


def end(event):
    return event["ts"] + event["dur"]


def arrows(events, name, pick=end):
    """The slices that each arrow leads from and to: by default, the outermost."""

    def around(point):
        slices = [one for one in of_phase(events, "X") if track(one) == track(point)]
        return max((one for one in slices if one["ts"] <= point["ts"] <= end(one)), key=pick)

    heads = {event["id"]: event for event in of_phase(events, "f")}
    tails = [event for event in of_phase(events, "s") if event["name"] == name]
    return [(around(tail), around(heads[tail["id"]])) for tail in tails]


def check_format(events):
    named = {track(event) for event in events if event["name"] == "thread_name"}
    open_slices = collections.defaultdict(list)
    for event in sorted(of_phase(events, "X"), key=lambda one: (one["ts"], -one["dur"])):
        assert event["ts"] >= 0 and event["dur"] >= 0 and track(event) in named
        stack = open_slices[track(event)]
        while stack and stack[-1] <= event["ts"]:
            stack.pop()
        assert not stack or end(event) <= stack[-1], f"slices must nest: {event}"
        stack.append(end(event))

    tails, heads = ({one["id"]: one for one in of_phase(events, phase)} for phase in "sf")
    assert tails.keys() == heads.keys()
    for number, tail in tails.items():
        head = heads[number]
        assert (tail["name"], tail["cat"], "e") == (head["name"], head["cat"], head["bp"])
        assert tail["ts"] <= head["ts"]
    for counter in of_phase(events, "C"):
        assert all(isinstance(value, int | Decimal) for value in counter["args"].values())


def test_calls_lead_to_their_commands(box):
    outcome = box.run_watched(scenario("healthy"))
    events = export(box, outcome.trace)
    calls = collections.Counter(one["name"] for one in events if one.get("cat") == "call")
    assert calls == outcome.report.processes[0]["calls"]

    launches = [pair for pair in arrows(events, "enqueue") if pair[1]["cat"] == "kernel"]
    assert len(launches) == calls["clEnqueueNDRangeKernel"]
    for call, kernel in launches:
        assert (call["name"], kernel["name"]) == ("clEnqueueNDRangeKernel", "count")
        assert call["args"]["command"] == kernel["args"]["command"]
    depths = [one["args"]["commands"] for one in events if one["name"] == "queue depth"]
    assert max(depths) > 0 == depths[-1]
    assert any(one["name"].startswith("memory") for one in of_phase(events, "C"))
    assert not [one for one in events if "unfinished" in one.get("cat", "")]

    piped = box.inspect("export", outcome.trace, "--perfetto", "-").stdout
    assert len(json.loads(piped)["traceEvents"]) == len(events)


def test_hang_is_visible_with_its_wait_chain(box):
    outcome = box.catch(scenario("dependent_queue"), "kernel-hang", at="dependent-queue")
    events = export(box, outcome.trace)
    chain = {(tail["name"], head["name"]) for tail, head in arrows(events, "holds up")}
    assert chain == {
        ("count (stuck)", "count (blocked)"),
        ("count (blocked)", "clFinish (blocked)"),
    }
    (stuck,) = [one for one in events if one["name"] == "count (stuck)"]
    (finding,) = [one for one in of_phase(events, "i") if one["args"]["severity"] == "error"]
    assert finding["name"] == "kernel-hang"
    assert finding["args"]["command"] == stuck["args"]["command"]
    assert stuck["ts"] < finding["ts"] <= end(stuck)


@pytest.mark.parametrize("trace", ["format-1", "format-1-capture-hang"])
def test_no_arrow_would_be_turned_round(box, trace):
    """Perfetto binds each end to the innermost slice, and points away from the earlier one."""
    events = export(box, SOURCE / "tests/golden" / trace)
    links = arrows(events, "holds up", pick=lambda one: one["ts"])
    assert links and all(tail["ts"] <= head["ts"] for tail, head in links)


def test_events_callbacks_and_several_processes(box):
    ordered = box.run_watched(scenario("ordered_by_event")).trace
    assert all(track(tail) != track(head) for tail, head in arrows(export(box, ordered), "event"))
    assert arrows(export(box, ordered), "event")

    deadlock = box.catch(scenario("callback_deadlock"), "callback-deadlock").trace
    events = export(box, ordered, deadlock)
    assert len({one["pid"] for one in events}) == 2
    assert "callback of clSetEventCallback (unfinished)" in {one["name"] for one in events}


@pytest.mark.parametrize("command", [("export", "--perfetto"), ("report", "--html")])
def test_failure_leaves_files_alone(box, command):
    name, option = command
    trace = box.run_watched(scenario("healthy")).trace
    kept = box.path / "kept"
    kept.write_text("earlier")
    assert box.inspect(name, "missing", option, kept).returncode == 2
    assert kept.read_text() == "earlier"
    for path in ("missing/file", box.path, next(trace.glob("*.clw"))):
        result = box.inspect(name, trace, option, path)
        assert result.returncode == 2
        assert f"cannot write {path}" in result.stderr
    assert not list(box.path.glob(".clinspect*"))
