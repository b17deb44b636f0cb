"""An installed sim works after it is moved, away from the checkout, and so does a project built against it."""

import os
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, Sim

BUILD = Path(Sim.program).parents[1]
pytestmark = pytest.mark.skipif(Sim.is_sanitized, reason="an outside project does not link the sanitizers")


def call(*words, cwd):
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_installed_tree(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "first", cwd=tmp_path)
    prefix = (tmp_path / "first").rename(tmp_path / "moved here")
    sim, examples = prefix / "bin/sim", prefix / "share/sim/examples"
    assert str(ROOT) not in call("ldd", sim, cwd=tmp_path)
    assert [path for path in prefix.rglob("*.cmake") if str(ROOT) in path.read_text()] == []
    assert sorted(path.name for path in (prefix / "include").rglob("*.h")) == ["sim.h", "strategy.h"]
    assert call(sim, "run", examples / "from-config.yaml", cwd=tmp_path).startswith("Fits")

    call("cmake", "-S", examples / "cpp", "-B", "outside", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    call("cmake", "--build", "outside", cwd=tmp_path)
    job = examples / "grpo-7b.yaml"
    step = float(call("outside/scaling", job, cwd=tmp_path).split()[2])
    assert step == pytest.approx(Sim(tmp_path).result(job)["step_s"], rel=1e-5)
    refused = subprocess.run(["outside/scaling", os.devnull], cwd=tmp_path, capture_output=True, text=True)
    assert (refused.returncode, os.devnull in refused.stderr) == (2, True)
    found = call(sim, "search", job, "--plugin", "outside/libhill_climb.so", "--evaluations=500", cwd=tmp_path)
    assert "hill-climb" in found


def test_the_package_declares_what_it_needs(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (package,) = tmp_path.glob("sim_*.deb")
    depends = call("dpkg-deb", "--field", package, "Depends", cwd=tmp_path)
    assert all(name in depends for name in ("libhdf5", "libyaml-cpp", "libboost-program-options", "libfmt"))
    assert "./usr/bin/sim\n" in call("dpkg-deb", "--contents", package, cwd=tmp_path)
