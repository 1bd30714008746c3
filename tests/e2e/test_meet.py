"""--meet: its address, its password, and a server that is slow, full, gone or not Redis at all."""

import contextlib
import signal
import socket
import threading

import pytest
from harness import CLWATCH, TEST_BIN, scenario
from harness.hosts import host, preloaded
from harness.servers import Redis, free_port

SECRET = "hunter2-plain"
WAITS = host("linked", "burst", 1)


def test_the_store_against_a_real_server(box):
    redis = Redis(box)
    plant = """
    local group = 'clwatch:job:planted'
    for _, name in ipairs({'good', 'garbled', 'large', 'list', 'gone', '../x'}) do
      redis.call('ZADD', group, 1e12, name)
    end
    redis.call('SET', group .. '/good', '1value')
    redis.call('SET', group .. '/../x', '1value')
    redis.call('SET', group .. '/garbled', 'value')
    redis.call('SET', group .. '/large', '1' .. string.rep('x', 2 ^ 21))
    redis.call('LPUSH', group .. '/list', '1value')
    for i = 1, 70000 do redis.call('ZADD', 'clwatch:job:crowded', 1e12, i) end
    """
    redis.call("EVAL", plant, 0)
    planted = set(redis.call("KEYS", "*"))
    env = {"TEST_REDIS": redis.url().removesuffix("/job")}
    result = box.run([TEST_BIN / "watchdog_test", "--gtest_filter=RedisMeeting.*"], env)
    assert "[  PASSED  ] 3 tests" in result.stdout and result.returncode == 0, result.stdout
    written = set(redis.call("KEYS", "*")) - planted
    assert all(key.startswith(("clwatch:job:", "clwatch:other-job:")) for key in written)
    assert f"expires={len(written)}," in "".join(redis.call("INFO", "keyspace"))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (f"redis://:{SECRET}@127.0.0.1:1/job", "CLWATCH_MEET_PASSWORD"),
        (f"redis://127.0.0.1:1/job?password={SECRET}", "CLWATCH_MEET_PASSWORD"),
        (f"redis://me:{SECRET}/job", "PORT"),
        (SECRET, "not a Redis URL"),
        ("", "not a Redis URL"),
        ("rediss://127.0.0.1:1/job", "TLS"),
        ("redis://127.0.0.1:1", "NAME"),
        ("redis://127.0.0.1:1/a/b", "NAME"),
        ("redis://127.0.0.1:70000/job", "PORT"),
        ("redis://:1/job", "HOST"),
        ("redis://::1:1/job", "HOST"),
    ],
)
def test_a_bad_address_is_refused_and_not_echoed(box, url, cause):
    results = [box.run([CLWATCH, "run", "--meet", url, "--", "touch", "ran"])]
    if url:
        results.append(box.run([CLWATCH, "monitor"], {"CLWATCH_MEET": url}))
    for result in results:
        assert result.returncode == 125 and cause in result.stderr and SECRET not in result.stderr
    assert not (box.path / "ran").exists()


def test_the_password_reaches_only_the_server(box):
    redis = Redis(box, "--user", "watcher", "on", f">{SECRET}", "~clwatch:job:*", "+@all")
    env = {
        "CLWATCH_MEET": redis.url(),
        "CLWATCH_MEET_USER": "watcher",
        "CLWATCH_MEET_PASSWORD": SECRET,
    }
    look = "(cat /proc/$$/environ /proc/$PPID/environ; ls -l /proc/$$/fd) >> seen"
    program = ["sh", "-c", f'{look}; exec "$@"', "sh", *scenario("unset_user_event")]
    options = ["--out", "trace", "--stall-after", "1s", "--on-finding", f"{look}; echo looked"]
    run = box.start([CLWATCH, "run", *options, "--", *program], env)
    run.wait_for_output("looked")
    run.wait_for(lambda: "user=watcher" in "".join(redis.call("CLIENT", "LIST")), "a login")
    seen = (box.path / "seen").read_text()
    assert seen.count("CLWATCH_MEET_USER=") == 4 and "socket:" not in seen
    assert SECRET not in seen + run.stderr and "meeting place" not in run.stderr


def test_a_program_that_has_the_password_itself_does_not_record_it(box):
    box.run(host("linked"), preloaded("trace") | {"CLWATCH_MEET_PASSWORD": SECRET})
    for command in (["report", "--json"], ["log", "--json"], ["diff", "trace", "--json"]):
        assert SECRET not in box.inspect(*command, "trace").stdout


def check_only_the_merged_verdict_is_lost(box, url, said, env=None):
    watch = box.watch(scenario("unset_user_event"), "--meet", url, "--stall-after", "1s", env=env)
    watch.wait_for_finding("unset-user-event")
    watch.process.wait_for_output(f"the meeting place {url} {said}")
    watch.process.send_signal(signal.SIGTERM)
    stderr = watch.finish().stderr
    assert SECRET not in stderr and "\x1b" not in stderr


def test_a_server_that_is_gone(box):
    url = f"redis://127.0.0.1:{free_port()}/job"
    check_only_the_merged_verdict_is_lost(box, url, "cannot be reached (Connection refused)")


def test_a_server_that_is_frozen(box):
    redis = Redis(box)
    redis.process.send_signal(signal.SIGSTOP)
    check_only_the_merged_verdict_is_lost(box, redis.url(), "is slow")


def test_a_server_that_is_full(box):
    check_only_the_merged_verdict_is_lost(box, Redis(box, "--maxmemory", 1).url(), "is full")


@pytest.mark.parametrize(
    ("options", "password", "said"),
    [
        (["--requirepass", "right"], "", "it wants a password"),
        (["--requirepass", "right"], SECRET, "it does not accept"),
        (["--rename-command", "AUTH", ""], SECRET, "it does not accept"),
    ],
)
def test_a_server_that_refuses_us(box, options, password, said):
    url, env = Redis(box, *options).url(), {"CLWATCH_MEET_PASSWORD": password}
    check_only_the_merged_verdict_is_lost(box, url, f"cannot be used ({said}", env)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "it does not answer as Redis does"),
        (b"*2000000000\r\n", "its reply is too large"),
        (b"*1\r\n*1\r\n*1\r\n", "its reply is too large"),
        (b"$2000000000\r\n" + b"x" * (12 << 20), "its reply is too large"),
        (b"-ERR \x1b[2J\r\n", "ERR \\x1b[2J"),
    ],
    ids=["http", "long array", "nested array", "long string", "escape"],
)
def test_a_server_that_is_not_redis(box, answer, said):
    def serve():
        with contextlib.suppress(OSError), server.accept()[0] as client:
            client.sendall(answer)
            while client.recv(1 << 16):
                pass

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        url = f"redis://127.0.0.1:{server.getsockname()[1]}/job"
        watch = box.watch(WAITS, "--meet", url)
        watch.process.wait_for_output(f"cannot be used ({said}")
        box.go()
        assert watch.finish().returncode == 0
