"""The page of a CUDA program, held against the other views of its trace."""

import collections
import re

import pytest
from harness.browser import show
from harness.gpu import cuda

pytestmark = pytest.mark.double_only


def test_the_table_agrees_with_stats_and_the_log(gpu, browser):
    trace = gpu.run_watched(cuda("namesakes")).trace
    show(gpu, browser, trace, status=0)
    stats = {row["name"]: row for row in gpu.inspect_json("stats", trace)["kernels"]}
    table = {row["whole_name"]: row for row in browser.value("data.kernels")}
    assert len(table) == 2 and len({row["name"] for row in table.values()}) == 1

    logged = collections.defaultdict(collections.Counter)
    for entry in gpu.log(trace, "--stacks"):
        if kernel := (entry.get("command") or {}).get("kernel"):
            logged[kernel][next(frame["line"] for frame in entry["stack"] if frame["user"])] += 1
    for name, row in table.items():
        assert (row["launches"], row["timed"]) == (stats[name]["count"], stats[name]["timed"])
        assert row.get("total") == pytest.approx(stats[name]["total_ns"], abs=1)
        assert row.get("estimated", True) == (stats[name]["accuracy"] != "measured")
        assert row.get("estimated", True) or row["timed"] == row["launches"]
        assert row.get("upper_bound", False) == ("upper bound" in (stats[name]["accuracy"] or ""))
        assert {int(re.search(r":(\d+)$", site)[1]): n for site, n in row["sites"]} == logged[name]

    browser.click("#kernels tbody tr:last-child")
    chosen = browser.value("data.kernels.at(-1).whole_name")
    assert browser.texts(".whole-name") == [chosen] and browser.texts(".launch-site")
    browser.click("#kernel .link")
    assert browser.value("selectedSpan().label.kernel.whole_name") == chosen
    assert "stream" in browser.texts("#selection div")[-1]
    assert "call sites" not in browser.texts("#timeline-note")[0]


def test_call_sites_that_do_not_fit_are_said_to_be_missing(gpu, browser):
    show(gpu, browser, gpu.run_watched(cuda("many_shapes")).trace, status=0)
    assert "more call sites than the timeline holds" in browser.texts("#timeline-note")[0]
    assert browser.value("data.kernels[0].sites[0][1]") == 3100


def test_a_fault_selects_its_launch(gpu, browser):
    outcome = gpu.run_watched(cuda("assertion"), "--mode", "full")
    show(gpu, browser, outcome.trace, status=1)
    browser.value("select(null)")
    browser.click(".finding dl:last-child dd:last-child button")
    failed = outcome.report.only("device-lost")["command"]["id"]
    assert browser.value("selectedSpan().command") == failed


def test_a_poll_or_a_call_at_exit_is_no_failure(gpu, browser):
    show(gpu, browser, gpu.run_watched(cuda("probes")).trace, status=0)
    spans = "lanes.flatMap(({ spans }) => spans).filter(({ state }) => state === FAILED)"
    failed = set(browser.value(f"{spans}.map(({{ label }}) => label.name)"))
    assert "cuModuleGetFunction" in failed
    assert not failed & {"cuStreamQuery", "cuStreamSynchronize"}
