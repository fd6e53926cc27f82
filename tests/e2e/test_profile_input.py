"""`gpuvet profile` on bad traces and bad arguments."""

import gzip
import json
import random

import pytest
from driving import gpuvet, seeds
from profile_driving import profile, write
from traced_jobs import Job, Timeline, as_trace, save

WHOLE = json.dumps(as_trace({0: Timeline(Job(1)).events[0]})).encode()
KERNEL = '{"traceEvents": [{"ph": "X", "cat": "kernel", "name": "k", %s}]}'


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "is empty"),
        (WHOLE[:5000], "is cut short"),
        (gzip.compress(WHOLE)[:-4], "is cut short"),
        (gzip.compress(WHOLE)[:900], "is cut short"),
        (gzip.compress(WHOLE)[:-8] + bytes(8), "cannot be decompressed"),
        (WHOLE[:4999] + b"\0" + WHOLE[5000:], "is damaged"),
        (b"SQLite format 3\0", "it is not JSON"),
        (b'{"model_type": "llama"}', 'has no "traceEvents"'),
        (b"[" * 100000, "is cut short"),
        (b'{"traceEvents": [{"ph": "X", "cat": "cpu_op", "ts": 1, "dur": 1}]}', "has no kernel"),
        ((KERNEL % '"ts": 1e300, "dur": 1').encode(), "no valid"),
        ((KERNEL % '"ts": "soon", "dur": 1').encode(), "no valid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_clear_error(tmp_path, content, complaint):
    (path := tmp_path / "trace.json").write_bytes(content)
    done = gpuvet("profile", path)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
    assert str(path) in done.stderr


@pytest.mark.sanitized
@pytest.mark.parametrize("seed", seeds(4, 150))
def test_odd_figures_in_a_trace_or_a_result_crash_nothing(tmp_path, seed):
    chance = random.Random(seed)
    odd = [0, -1, 1e-9, 2e15, -2e15, 4e9, 1e308, "", None, [], {}, [1e30, 1e30]]

    def spoil(value, odds):
        if chance.random() < odds:
            return chance.choice(odd)
        if isinstance(value, dict):
            return {key: spoil(item, odds) for key, item in value.items()}
        return [spoil(item, odds) for item in value] if isinstance(value, list) else value

    def check(path):
        done = gpuvet("profile", path, "--batch", chance.choice([1, 64, 10**9]), "--verbose")
        assert done.returncode in (0, 2, 6), done.stderr
        assert "runtime error" not in done.stderr

    (folder := tmp_path / "traces").mkdir()
    save(Job(3, layers=2, slowness={0: 2}), folder)
    result = profile(folder)
    check(write(tmp_path / "result.json", result | {"profile": spoil(result["profile"], 0.03)}))
    for path in folder.iterdir():
        write(path, spoil(json.loads(gzip.decompress(path.read_bytes())), 0.002))
    check(folder)


def test_traces_that_do_not_belong_together_are_refused(tmp_path):
    events = Timeline(Job(1)).events[0]
    first = write(tmp_path / "a.json", as_trace({0: events}, 0, 2))
    twin = write(tmp_path / "b.json", as_trace({0: events}, 0, 2))
    later = write(tmp_path / "c.json", as_trace({0: events}, 1, 2, offset=1e6))
    assert "are both of rank 0" in gpuvet("profile", first, twin).stderr
    assert "not traced at the same time" in gpuvet("profile", first, later).stderr


@pytest.mark.parametrize("option", ["-o", "--trace", "--report"])
def test_no_output_replaces_a_trace(tmp_path, option):
    (path := tmp_path / "trace.json").write_bytes(WHOLE)
    done = gpuvet("profile", tmp_path, option, path)
    assert (done.returncode, path.read_bytes()) == (2, WHOLE)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "name a job after --"),
        (["sh", "job.sh"], "put -- before the job"),
        (["a.json", "--", "true"], "just one of these"),
        (["--stop", "a.json"], "for a job that gpuvet starts"),
        (["--trace", "a", "-o", "a", "--", "true"], "another output"),
        (["."], "has no .json or .json.gz trace"),
    ],
)
def test_bad_usage(tmp_path, arguments, complaint):
    done = gpuvet("profile", *arguments, cwd=tmp_path)
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr
