"""What replay says of the inside of a kernel that hangs."""

from harness import scenario
from harness.kernels import assert_at, ids, launching


def test_line_and_a_reproducer_of_one_work_group(box):
    trace = box.catch(launching("loops.cl", "header"), "kernel-hang", "--capture").trace
    folder = box.path / "repro"
    verdict = box.inspect_json("replay", trace, "--minimize", folder)
    assert_at(verdict["inside"], "loops.clh", "in a header")
    assert ids(verdict["inside"]) == [77]
    assert (verdict["reproducer"]["global"], verdict["reproducer"]["offset"]) == ([32], [64])
    assert "loops.clh:6" in (folder / "README.txt").read_text()


def test_reproducer_keeps_the_groups_that_give_the_guilty_one_its_id(box):
    trace = box.catch(launching("loops.cl", "meeting"), "kernel-hang", "--capture").trace
    reproducer = box.inspect_json("replay", trace, "--minimize", box.path / "repro")["reproducer"]
    assert (reproducer["global"], reproducer["offset"]) == ([96], [])


def test_hang_that_completes_elsewhere_points_at_the_driver(box):
    trace = box.catch(launching("loops.cl", "header"), "kernel-hang", "--capture").trace
    box.use_driver("rusticl")  # On llvmpipe, every loop ends.
    said = box.inspect("replay", trace).stdout
    assert said.startswith("COMPLETE") and "suspect the compiler or driver" in said


def test_sound_run_points_at_no_driver(box):
    trace = box.run_watched(scenario("healthy"), "--capture").trace
    verdict = box.inspect_json("replay", trace)
    assert (verdict["inside"], verdict["notes"]) == (None, [])
