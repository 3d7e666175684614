"""macOS has bash 3.2 and BSD utilities. This searches the scripts for what they lack."""

import re

import pytest

# Each pattern, with a sample line that it must match.
UNPORTABLE = {
    r"\b(mapfile|readarray|coproc|BASHPID|EPOCHSECONDS|globstar|inherit_errexit)\b": "mapfile a",
    r"\b(declare|local) -\w*[Agnlu]|\bwait -n|\[\[? -v ": "local -A a",
    r"\$\{\w+(,|\^|@[A-Z]|\[-\d)": "echo ${a,,}",
    r"&>>|\|&|;;?&|\{\w+\}[<>]": "a |& b",
    r"(^|[|;&(] *)(flock|realpath|tac|shuf|timeout|md5sum|sha\d+sum|setsid|stdbuf) ": "a | tac -",
    r"\b(sed -\w*[ir]|grep -\w*P|readlink -[fem]|stat -c|date -d|head -n -|xargs -[rd])": "sed -i",
    r"\bfind .*-(printf|regextype)|\b(cp|mv|ln) -\w*[tTr]\b|\bmktemp .*(-p|--suffix)": "mv -T a b",
    r"\b(cp|mv|rm|ln|mkdir|cut|sed|head|tail|wc|tr) --\w": "cut --complement",
}


@pytest.mark.parametrize(("pattern", "sample"), UNPORTABLE.items(), ids=UNPORTABLE.values())
def test_scripts_avoid_what_macos_lacks(pattern, sample, root):
    assert re.search(pattern, sample)
    directories = ("egs/*", "steps", "local", "utils")
    scripts = [path for directory in directories for path in root.glob(f"{directory}/*.sh")]
    violations = [
        f"{path.name}:{line_number}: {line}"
        for path in scripts
        if path.name != "private_slurm.sh"  # Slurm runs on Linux only
        for line_number, line in enumerate(path.read_text().splitlines(), 1)
        if re.search(pattern, line.strip()) and not line.lstrip().startswith("#")
    ]
    assert scripts and not violations
