"""However a write goes wrong, an earlier output stays whole."""

import os
import resource
import signal
import subprocess

import pytest

EARLIER = b"an earlier result\n"
WRITERS = {
    "out.h5": ["run", "job.yaml", "--trace"],
    "best.yaml": ["search", "job.yaml", "--evaluations=200", "--output"],
    "rows.csv": ["sweep", "job.yaml", "--vary=cluster.nodes=1,2", "--output"],
    "page.html": ["report", "job.h5", "--output"],
    "events.json": ["export", "job.h5", "--to=perfetto", "--output"],
    "launch.sh": ["export", "job.yaml", "--to=verl", "--output"],
}


@pytest.fixture(params=WRITERS)
def output(request, sim):
    (sim.folder / "job.yaml").write_text(sim.example("grpo-7b").read_text())
    sim("run", "job.yaml")
    (sim.folder / request.param).write_bytes(EARLIER)
    return sim.folder / request.param


def test_a_full_disk(sim, output):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))

    assert "cannot write" in sim(*WRITERS[output.name], output, code=1, preexec_fn=fill_the_disk).stderr
    assert output.read_bytes() == EARLIER
    assert not list(sim.folder.glob("*.partial"))


def test_a_read_only_folder_or_file(sim, output):
    # Root would write anyway, unless it gives that right up.
    without_privilege = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    for protected in (sim.folder, output):
        protected.chmod(0o555)
        command = [*without_privilege, sim.program, *WRITERS[output.name], output]
        done = subprocess.run(command, cwd=sim.folder, capture_output=True, text=True)
        protected.chmod(0o755)
        assert (done.returncode, output.read_bytes()) == (1, EARLIER)
        assert "Permission denied" in done.stderr


def test_a_closed_pipe_is_silent_and_loses_no_file(sim, output):
    output.chmod(0o600)
    sim(*WRITERS[output.name], output)
    whole = output.read_bytes()
    output.write_bytes(EARLIER)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sim.program, *WRITERS[output.name], output]
    done = subprocess.run(command, cwd=sim.folder, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode in (0, 1)
    assert "cannot write" not in done.stderr
    assert (output.read_bytes(), output.stat().st_mode & 0o777) == (whole, 0o600)


def test_a_kill_in_mid_write(sim):
    trace = sim.folder / "out.h5"
    trace.write_bytes(EARLIER)
    command = [sim.program, "run", sim.example("grpo-7b"), "--set=workload.iterations=10000", "--trace", trace]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and len(os.listdir(sim.folder)) == 1 and trace.stat().st_size == len(EARLIER):
            pass
        process.send_signal(signal.SIGKILL)
    assert trace.read_bytes() == EARLIER or sim.json("analyze", trace)["critical_path_s"] > 0
