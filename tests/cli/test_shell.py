"""The importer's reading of a script agrees with bash, which is the reference."""

import random
import subprocess

import pytest
import yaml

LAUNCH = """
python3 -m verl.trainer.main_ppo algorithm.adv_estimator=grpo actor_rollout_ref.model.path=Qwen/Qwen3-4B \\
  actor_rollout_ref.actor.ppo_mini_batch_size=1 data.train_batch_size=1 "${o[@]}" ${n:+data.train_batch_size=$n}
"""
SCRIPTS = [
    "n=7",
    'a=3; n="${a}0"',
    "n=${MISSING:-${ALSO_MISSING:-12}}",
    'a=; n=${a-5}${a:-6}; : "${b:=2}"; n=$n$b',
    "export a=4; readonly b=5; declare -i c=6; n=$((a * $b + ${c} ** 2 - 7 / 2 % 2))",
    "n=$(( (1 << 4) > 15 ? 0x10 : 1 )); n=$((n + 010))",
    "n=1; ((n += 4)); ((n++)); let n=n*2",
    "o=(data.train_batch_size=2); o+=('data.train_batch_size=3' # why\n \"+data.seed=1\")",
    "o=(data.train_batch_size=2 ++data.train_batch_size=9)",
    "a=(4 5 6); n=${a[1]}${#a[@]}",
    "p=/runs/v12.final; f=${p##*/}; f=${f%.*}; n=${f#v}",
    "m=Big; if [[ ${m,,} == b* && -z $MISSING ]]; then n=2; elif true; then n=3; else n=4; fi",
    'if [ 3 -gt 4 ] || [ "a" != "a" ]; then n=2; else n=3; fi',
    "m=b; case $m in a|c) n=2;; b) n=3;; *) n=4;; esac",
    "n=1; for i in 2 3 4; do [ $i = 3 ] && continue; n=$((n * i)); done",
    "twice() { local n=$1; r=$((2 * n)); }; n=1; twice 8; n=$n$r",
    "n=2; (n=3); n=$n",
    "n=2; n=3 true",
    "n=1\\\n2",
    "n=5 # n=6\ncat >/dev/null <<EOF\nn=7\nEOF",
    'flags="data.seed=1   data.train_batch_size=6"; o=($flags)',
    "set -- 3 4; shift; n=$1",
]


def by_bash(script):
    launch = 'python3() { printf "%s\\n" "$@"; }\n' + script + LAUNCH
    words = subprocess.run(["bash", "-c", launch], capture_output=True, text=True, check=True, env={}).stdout.split()
    return int([word for word in words if "train_batch_size=" in word][-1].split("=")[1])


def by_import(sim, script):
    return yaml.safe_load(sim("import", "verl", "-", scenario=script + LAUNCH).stdout)["workload"]["prompts"]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_means_what_bash_takes_it_to(sim, script):
    assert by_import(sim, script) == by_bash(script)


def test_random_arithmetic(sim):
    rng = random.Random(1)

    def expression(depth):
        if depth == 0:
            return rng.choice(["a", "$b", "3", "-2", "17", "!a"])
        sign = rng.choice(["+", "-", "*", "<", ">=", "==", "&&", "||", "&", "|", "/ 3 +", "% 5 -"])
        text = f"{expression(depth - 1)} {sign} {expression(depth - 1)}"
        return f"({text})" if rng.random() < 0.3 else text

    for _ in range(25):
        script = f"a=6; b=11; n=$(( ({expression(3)}) % 1000 + 1000 ))"
        assert by_import(sim, script) == by_bash(script), script


@pytest.mark.parametrize("script", ["s=a1; n=${s//[ab]/2}", "n=1; printf -v n %d 4", "n=1; read -r n", "n=`nproc`"])
def test_what_lies_outside_the_subset_is_unknown_and_never_a_guess(sim, script):
    assert "--env n=" in sim("import", "verl", "-", scenario=script + LAUNCH, code=2).stderr


def test_a_condition_that_is_unknown_spoils_only_what_it_sets(sim):
    assert by_import(sim, "n=4; if command -v uv; then runner=uv; else runner=env; fi") == 4
    script = "if command -v uv; then n=4; else n=8; fi" + LAUNCH
    assert "--env n=" in sim("import", "verl", "-", scenario=script, code=2).stderr
