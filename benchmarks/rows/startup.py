"""The start-up time of tools."""

import shutil
from collections.abc import Callable, Mapping

from benchmarks.environment import ROOT
from benchmarks.inputs import Inputs
from benchmarks.table import Comparison, check_agreement
from benchmarks.timing import make_program, run_shell, time_alternately

LIGHT_TOOLS = {
    "feat-copy": "{features} ark:/dev/null",
    "feat-info": "{features}",
    "feat-add-deltas": "{features} ark:/dev/null",
    "feat-cmvn": "{features} ark:/dev/null",
    "feat-splice": "{features} ark:/dev/null",
    "feat-select": "0-12 {features} ark:/dev/null",
    "feat-paste": "{features} {features} ark:/dev/null",
    "ema-sample": "{features} {tracks} ark:/dev/null",
}
# One run selects the slowest few, and repeated runs of those remove the timing noise.
CANDIDATE_COUNT, CANDIDATE_ROUNDS = 5, 5


def compare_startup(inputs: Inputs) -> list[Comparison]:
    data, first = inputs.get_test_set(), inputs.directory / "first.scp"
    run_shell("head -1 {}/feats.scp >{}", data, first)
    tables = {"features": f"scp:{first}", "tracks": f"scp:{data}/ema.scp"}
    light = {
        tool: make_program(tool, *(word.format(**tables) for word in words.split()))
        for tool, words in LIGHT_TOOLS.items()
    }
    tools = sorted(path.name for path in (ROOT / "bin").iterdir() if path.is_file())
    helps = {f"{tool} --help": make_program(tool, "--help") for tool in tools}
    return [
        _compare_slowest("light tools on one utterance", light),
        _compare_slowest("`--help`s", helps),
    ]


def _compare_slowest(kind: str, programs: Mapping[str, Callable[[], str]]) -> Comparison:
    first_times = dict(zip(programs, time_alternately(*programs.values()), strict=True))
    candidates = sorted(programs, key=lambda name: first_times[name].cpu)[-CANDIDATE_COUNT:]
    imports = "import numpy, kaldiio"
    functions = make_program("python3", "-c", imports), *(programs[name] for name in candidates)
    baseline, *times = time_alternately(*functions, rounds=CANDIDATE_ROUNDS)
    time, name = max(zip(times, candidates, strict=True))
    work = f"slowest of {len(programs)} {kind} (`{name}`)"
    return Comparison(work, f'`python -c "{imports}"`', time, baseline, "all succeed")


def compare_sentence(inputs: Inputs) -> list[Comparison]:
    wave = min((inputs.get_test_set() / "wav").iterdir())
    words = "--out-dir", inputs.directory / "sentence", inputs.get_gvp_model(), wave
    tool = shutil.which("aai-invert")
    imports = run_shell("python3 -X importtime {} {} {} {} {} 2>&1", tool, *words).split()
    outputs = check_agreement(
        "numpy" in imports and "torch" not in imports, "torch is not imported"
    )
    (time,) = time_alternately(make_program(tool, *words), rounds=3)
    work = "`aai-invert` with a triphone `gvp-p2`, one sentence, no transcript"
    return [Comparison(work, "", time, None, outputs)]
