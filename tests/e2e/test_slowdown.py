"""The same step takes longer and longer. The unit tests cover gentle falls, on a fake clock."""

import pytest
from harness import scenario


@pytest.mark.alone
@pytest.mark.parametrize(("name", "part"), [("kernel_slows", "kernel"), ("host_slows", "host")])
def test_slowdown_names_the_part_that_grew(box, name, part):
    slowdown = box.run_watched(scenario(name)).report.only("slowdown")
    assert "steps/s" in slowdown["summary"]
    assert part in slowdown["summary"]


@pytest.mark.parametrize("name", ["warms_up", "has_hiccups"])
def test_warm_up_and_noise_are_no_trend(box, name):
    assert box.run_watched(scenario(name)).report.problems == []
