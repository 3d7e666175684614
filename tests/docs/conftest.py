import re
import shutil
import subprocess

import pytest

RUNNABLE_BLOCK = re.compile(
    r"^<!-- run -->\n```(?P<language>bash|python)\n(?P<code>.*?)^```"
    r"|^<!-- run: (?P<hidden>.*?) -->$",
    re.MULTILINE | re.DOTALL,
)


@pytest.fixture
def sandbox(root, tmp_path):
    """A directory that looks like the checkout, so that recipes do not write into the real one."""
    shutil.copytree(root / "egs", tmp_path / "egs", ignore=shutil.ignore_patterns("work"))
    for name in ("bin", "local", "pyaai", "setup.cfg", "steps", "utils"):
        (tmp_path / name).symlink_to(root / name)
    return tmp_path


@pytest.fixture
def run_page(root, sandbox, tmp_path_factory):
    """Run a page's blocks that follow `<!-- run -->`, and its `<!-- run: command -->` lines."""

    def run(page):
        text = (root / page).read_text()
        blocks = list(RUNNABLE_BLOCK.finditer(text))
        assert 0 < len(blocks) == text.count("\n<!-- run"), f"{page}: a marker is not above a block"
        script = tmp_path_factory.mktemp("page") / "page.sh"
        script.write_text("".join(map(convert_to_bash, blocks)))
        result = subprocess.run(
            ["bash", "-euxo", "pipefail", script],
            cwd=sandbox,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr[-3000:]
        return result.stdout

    return run


def convert_to_bash(block):
    if block["language"] == "python":
        return f"python3 - <<'END_OF_PYTHON'\n{block['code']}END_OF_PYTHON\n"
    # `set -e` ignores a failure before && or after !.
    return block["code"] or f"{{ {block['hidden']}\n}} || exit 1\n"
