"""The importer's reading of a script agrees with bash, which is the reference."""

import random
import shlex
import subprocess

import pytest
import yaml
from generated_scripts import PROBES, generated_script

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
    "s=a1; n=${s//[ab]/2}",
    "n=1; printf -v n %d 4",
    "h=(node{1..4}); n=${#h[@]}",
    'IFS=, read -ra h <<< "a,b,c,d"; n=${#h[@]}',
    'h=($(seq 16 8 64)); n=${h[-1]}$(echo "${h[@]:1:2}" | wc -w)',
    "declare -A size=([small]=2 [big]=8); k=big; r=size[$k]; n=${!r}",
    "n=0; while ((n < 5)); do n=$((n + 2)); done",
    "f() { for i in 1 2 3; do [ $i = 2 ] && return; n=$i; done; }; f",
    "n=3; exec {lock}>/dev/null",
    "n=3; time -p command -- eval -- n=5",
    "n=3; shopt -s expand_aliases; shopt -qs nocasematch; [[ Big == b* ]] && n=5",
    "shopt -so allexport; m=5; n=$(bash -O extglob -c 'echo ${m:-3}')",
    'n=3; [[ b = [a"-"c] ]] && n=5',
    "n=3; cat >/dev/null <<E\na\\\nE\nn=5\nE",
    "i=0; x=(4 5); n=${x[i++]}$i",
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


@pytest.mark.parametrize(
    "script",
    [
        "s=a1; n=${s@Q}",
        "n=1; printf -v n %x 4",
        "n=1; read -r n",
        "n=`nproc`",
        "n=$((${RANDOM:-3} % 2))",
        "n=0; for h in $(hostname); do n=$((n + 1)); done",
        "n=0; until ping -c1 head; do n=$((n + 1)); done",
        "n=1; for i in 2 3; do nvidia-smi && break; n=$i; done",
        "f() { nvidia-smi || return; n=2; }; n=1; f",
        "n=1; trap 'n=2' DEBUG",
        "n=1; $(cat how) n=2",
        "n=1; until ((i = n > 1)); do n=$(($? + 2)); done",
        "n=1; eval $(cat settings); o=()",
        "n=1; export $(cat .env); o=()",
        "n=1; wait -np n",
        "n=1; cat <<< $((n = 2))",
        "n=1; : 3<<E\n$((n = 2))\nE",
        "n=1; : {n}>/dev/null",
        "n=1; n=2 export n",
        "n=1; u=$(hostname); : ${u:-$((n = 2))}",
        "n=1; set_big() { n=2; }; set_$(hostname); o=()",
        "n=1; big() { n=2; }; $(cat prefix) big; o=()",
        'n=1; eval "n$(cat suffix)=2"; o=()',
        "n=1; (( $(cat name) = 2 )); o=()",
        "n=1; mapfile -C f x <<< 1; o=()",
        "n=1$( { echo 2 >&2; } 2>&1 )",
        "false; eval 'n=1$?'",
    ],
)
def test_what_lies_outside_the_subset_is_unknown_and_never_a_guess(sim, script):
    assert "--env n=" in sim("import", "verl", "-", scenario=script + LAUNCH, code=2).stderr


def test_a_condition_that_is_unknown_spoils_only_what_it_sets(sim):
    assert by_import(sim, "n=4; if command -v uv; then runner=uv; else runner=env; fi") == 4
    script = "if command -v uv; then n=4; else n=8; fi" + LAUNCH
    assert "--env n=" in sim("import", "verl", "-", scenario=script, code=2).stderr


@pytest.mark.parametrize("fill", ["h=($(scontrol show hostnames))", "h=(/data/*)", "mapfile -t h < hosts", "read -a h"])
def test_the_length_of_an_unknown_array_is_unknown_until_its_items_are_given(sim, fill):
    script = fill + "; n=${#h[@]}" + LAUNCH
    assert "--env h='ITEM ITEM ...'" in sim("import", "verl", "-", scenario=script, code=2).stderr
    job = sim("import", "verl", "-", "--env", "h=a b c", scenario=script).stdout
    assert yaml.safe_load(job)["workload"]["prompts"] == 3


def test_each_value_of_a_generated_script_is_that_of_bash_or_unknown(sim):
    def verdict(script, values):
        """Is 1 if the importer finds all these values, 2 if it finds another, and nothing if it cannot tell."""
        checks = "".join(f'[[ "{probe}" == {shlex.quote(value)} ]] || n=2\n' for probe, value in values.items())
        done = sim("import", "verl", "-", scenario=f"{script}o=() n=1\n{checks}{LAUNCH}", code=(0, 2))
        assert done.returncode == 0 or "when the script runs" in done.stderr or "nothing sets" in done.stderr, (
            done.stderr
        )
        return yaml.safe_load(done.stdout)["workload"]["prompts"] if done.returncode == 0 else None

    verdicts = []
    for seed in range(120):
        script = generated_script(seed)
        printing = script + "printf '\\0%s' " + " ".join(f'"{probe}"' for probe in PROBES)
        printed = subprocess.run(
            ["bash", "-c", printing], input="", capture_output=True, text=True, cwd=sim.folder, env={}
        )
        values = dict(zip(PROBES, printed.stdout.split("\0")[1:], strict=True))
        # One value that is known and wrong sets n for certain, whatever the others are.
        verdicts.append(verdict(script, values))
        assert verdicts[-1] != 2, script
        if verdicts[-1] == 1 and seed < 10:
            assert verdict(script, values | {"$a": values["$a"] + "x"}) == 2
    assert len(verdicts) / 3 < verdicts.count(1) < len(verdicts)


def write(sim, files):
    for name, text in files.items():
        (sim.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (sim.folder / name).write_text(text)


def import_files(sim, files, *words, code=0):
    write(sim, files)
    return sim("import", "verl", "repo/jobs/run.sh", *words, code=code)


@pytest.mark.parametrize(
    "line",
    [
        'source "$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")" &>/dev/null && pwd)/../sizes/n.sh"',
        '. "$(dirname "$(realpath "$0")")/../sizes/n.sh"',
        'd=$(dirname $(readlink -f $0)); source "${d%/*}/sizes/n.sh"',
        'cd "$(dirname "$0")/.."; source sizes/n.sh',
        "source ../sizes/n.sh",
        "source $PWD/sizes/n.sh",
        "source /root/checkout/sizes/n.sh",
        "if [ -f ../sizes/n.sh ]; then . ../sizes/n.sh; fi",
        "echo n=6 > made.sh; source made.sh",
    ],
)
def test_a_sourced_file_is_found_from_the_launch_file(sim, line):
    files = {
        "repo/jobs/run.sh": line + LAUNCH,
        "repo/sizes/n.sh": 'K=3 source "${BASH_SOURCE%/*}/twice.sh" 2\nreturn\nn=1',
        "repo/sizes/twice.sh": "n=$((K * $1))",
    }
    assert yaml.safe_load(import_files(sim, files).stdout)["workload"]["prompts"] == 6


def test_a_lost_backslash_is_reported_where_it_is_missing(sim):
    script = "source more.sh; n=4" + LAUNCH.rstrip() + '\n"${MORE[@]}"\n'
    files = {"repo/jobs/run.sh": script, "repo/jobs/more.sh": "MORE=(trainer.nnodes=2)"}
    assert f"run.sh:{len(script.splitlines())}:1: this line is a command" in import_files(sim, files, code=2).stderr


@pytest.mark.parametrize(
    ("change", "is_stale"), [("sed -i s/2/4/ conf/mine.yaml", True), ("cp conf/mine.yaml out/", False)]
)
def test_a_config_that_the_script_edits_is_a_caveat(sim, change, is_stale):
    launch = LAUNCH.replace("main_ppo", 'main_ppo --config-path="$PWD/conf" --config-name=mine')
    config = "defaults: [ppo_trainer, _self_]\ntrainer: {nnodes: 2}"
    files = {"repo/jobs/run.sh": f"{change}; n=4" + launch, "repo/jobs/conf/mine.yaml": config}
    job = yaml.safe_load(import_files(sim, files).stdout)
    assert any("mine.yaml is read as it stands" in caveat for caveat in job.get("caveats", [])) == is_stale


def test_a_script_that_is_called_gets_its_arguments_and_only_what_is_exported(sim):
    files = {
        "repo/jobs/run.sh": 'export A=2; B=9; C=3 bash "$(dirname "$0")/base.sh" 5 "$@"',
        "repo/jobs/base.sh": "n=$((A * ${B:-1} * C * $1 * $2))" + LAUNCH,
    }
    assert yaml.safe_load(import_files(sim, files, "7").stdout)["workload"]["prompts"] == 210
    assert "other.sh does, which is missing" in import_files(sim, {"repo/jobs/run.sh": "bash other.sh"}, code=2).stderr


@pytest.mark.parametrize("uses", ["n=4; source sizes.sh", "source sizes.sh; n=${n:-4}", "source sizes.sh"])
def test_a_missing_file_is_an_error_if_it_could_set_what_matters(sim, uses):
    files = {"repo/jobs/run.sh": uses + "; o=()" + LAUNCH}
    error = import_files(sim, files, code=2).stderr
    assert "'sizes.sh', which is sourced here and is missing; add --env n=" in error
    assert "sizes.sh" in import_files(sim, files, "--env", "n=4").stdout


@pytest.mark.parametrize(
    "line", ["source ~/.bashrc", ". venv/bin/activate", "source $CONDA/etc/profile.d/conda.sh", "[ -f keys ] && . keys"]
)
def test_a_file_that_only_sets_up_the_machine_or_is_optional_gets_a_note(sim, line):
    job = import_files(sim, {"repo/jobs/run.sh": f"n=4; {line}" + LAUNCH}).stdout
    assert yaml.safe_load(job)["workload"]["prompts"] == 4
    assert f"sources {line.split()[-1]}" in job


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("\nn=$(nproc)", "n.sh:2:1: data.train_batch_size depends on '$(nproc)'"),
        ("\n\no=(trainer.nnodes=many)", "n.sh:3:1: trainer.nnodes"),
        ("\nif true; then", "n.sh:2:1: this if lacks its fi"),
        ("source n.sh", "in a circle"),
        ("#" * (1 << 20) + "\n", "larger than the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_an_error_in_a_sourced_file_has_its_own_name_and_line(sim, text, error):
    files = {"repo/jobs/run.sh": "source n.sh" + LAUNCH, "repo/jobs/n.sh": text}
    assert error in import_files(sim, files, code=2).stderr


@pytest.mark.parametrize(
    "change", ["sed -i s/4/5/ n.sh", "cp big.sh n.sh", "echo n=5 | tee n.sh", "exec 3>n.sh", "curl -o n.sh $URL"]
)
def test_a_file_that_the_script_changes_is_not_read_as_it_was(sim, change):
    files = {"repo/jobs/run.sh": "cp n.sh n.old; source n.sh; o=()" + LAUNCH, "repo/jobs/n.sh": "n=4"}
    assert yaml.safe_load(import_files(sim, files).stdout)["workload"]["prompts"] == 4
    files["repo/jobs/run.sh"] = f"{change}; source n.sh; o=()" + LAUNCH
    assert "cannot be read; add --env n=" in import_files(sim, files, code=2).stderr


@pytest.mark.parametrize(
    ("launcher", "prompts"),
    [
        ("srun --export=ALL", 4),
        ("srun --export=ALL,N=6", 6),
        ("docker run -e N image", 4),
        ("docker run --env=N=6 image", 6),
        ("docker run image", None),
        ("env -i", None),
        ("srun --export=NONE", None),
    ],
)
def test_a_launcher_may_keep_exported_variables_back(sim, launcher, prompts):
    files = {"repo/jobs/run.sh": f"export N=4; {launcher} bash base.sh", "repo/jobs/base.sh": "n=${N:-2}" + LAUNCH}
    done = import_files(sim, files, code=0 if prompts else 2)
    assert f"prompts: {prompts}\n" in done.stdout if prompts else "--env N=" in done.stderr


def test_slurm_sets_what_the_directives_ask_for(sim):
    uses = "\nn=$((${SLURM_NNODES:-1} * ${SLURM_GPUS_ON_NODE:-1}))"
    assert by_import(sim, "#SBATCH --nodes=3 # -N 9\n#SBATCH --gres=gpu:h100:4" + uses) == 12
    assert by_import(sim, "#SBATCH -N 3\n##SBATCH -N 9\n:\n#SBATCH --gpus-per-node 4" + uses) == 3
    assert "--env SLURM_NNODES=" in sim("import", "-", scenario="#SBATCH -N 2-4" + uses + LAUNCH, code=2).stderr


def test_nullglob_may_drop_a_setting_with_brackets(sim):
    script = "n=4; shopt -s nullglob; o=(trainer.logger=[console] trainer.nnodes=[2])" + LAUNCH
    assert "trainer.nnodes depends on '[2]'" in sim("import", "-", scenario=script, code=2).stderr


def test_the_items_of_an_array_from_a_missing_file_are_given_apart(sim):
    given = ["--env", "n=", "--env", "o=data.seed=1 data.train_batch_size=6"]
    job = import_files(sim, {"repo/jobs/run.sh": "source gone.sh" + LAUNCH}, *given).stdout
    assert yaml.safe_load(job)["workload"]["prompts"] == 6


def test_a_variable_that_the_script_demands_is_unknown_and_not_empty(sim):
    guard = 'if [ -z "${DATA:-}" ]; then echo "set DATA"; exit 1; fi\n'
    assert by_import(sim, guard + "n=4") == 4
    assert "--env DATA=" in sim("import", "verl", "-", scenario=guard + "n=${DATA:-4}" + LAUNCH, code=2).stderr
