import re
import runpy
import sys
from pathlib import Path

import pytest

import pyaai

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    str(path.relative_to(ROOT))
    for pattern in ("*.md", "docs/*.md", "egs/*/*.md", "benchmarks/*.md")
    for path in sorted(ROOT.glob(pattern))
]
PAGE_TESTS = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
RUNNABLE_PAGES = [
    page
    for page in PAGES
    if re.search("^<!-- run", (ROOT / page).read_text(), re.MULTILINE)
    and f'run_page("{page}")' not in PAGE_TESTS
]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
OPTION = r"(?<![\w-])--[a-z][a-z0-9-]*"
SCRIPT = r"(steps|local|utils|egs/\w+)/\w+\.sh"
# Names that look like those of tools: systems, Kaldi's programs, and users' own scripts.
NOT_TOOLS = re.compile(
    r"gvp-p\d.*|mr-hmm(-block)?|encoder-(gvp|mc|loso)|aai-m?c|feat-to-\w+|ali-to-(phones|post|pdf)"
    r"|post-to-[\w-]+|wav-copy|nnet-forward|steps/copy_feats\.sh|egs/my\w*/.*"
)


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(ROOT / "docs/generate.py")


@pytest.fixture(scope="module")
def help_texts(generator):
    return generator["collect_help_texts"]()


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def iter_commands(text):
    """Yield the words of each command in a page's bash blocks and code spans."""
    blocks = [code for language, code in FENCE.findall(text) if language == "bash"]
    spans = [span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", FENCE.sub("", text))]
    for code in blocks + spans:
        for command in re.split(r"[|;&\n]|\$\(", re.sub(r"\\\n|(^|\s)#.*", " ", code)):
            if words := re.sub(r"^\s*((\w+=\S*|do|then|time)\s+)*", "", command).split():
                yield words


def iter_command_errors(text, help_texts):
    objects = {name.split("-")[0] for name in help_texts if "/" not in name}
    tool_like = rf"({'|'.join(objects)})(-[a-z0-9]+)+"
    for name, *arguments in iter_commands(text):
        if NOT_TOOLS.fullmatch(name) or not re.fullmatch(f"{tool_like}|{SCRIPT}", name):
            continue
        if name not in help_texts:
            if "/" not in name or not (ROOT / name).exists():
                yield f"there is no {name}"
            continue
        valid_options = {"--help", "--config", *re.findall(OPTION, help_texts[name])}
        for word in arguments:
            if word in help_texts:  # a job runner's command
                valid_options |= set(re.findall(OPTION, help_texts[word]))
            elif (option := re.match(OPTION, word)) and option[0] not in valid_options:
                yield f"{name} has no {option[0]}"


def test_the_generated_files_are_up_to_date(generator, help_texts):
    if sys.version_info[:2] != (3, 11):
        pytest.skip("other versions of Python lay help out differently")
    for path, content in generator["build_generated_files"](help_texts).items():
        is_current = path.read_text() == content
        assert is_current, f"{path.name} is out of date; run `make docs`"


def test_the_api_page_has_signatures_and_docstrings(generator):
    page = generator["build_api_page"]()
    assert "def load_model(" in page and "    def invert(" in page
    assert pyaai.load_model.__doc__.splitlines()[0] in page
    assert not re.search(r"def _[a-z]", page)


def test_every_tool_has_an_example_that_it_would_accept(help_texts):
    for name in (name for name in help_texts if "/" not in name):
        assert (example := re.search(r"^Examples?:(.+?)\n\n", help_texts[name], re.M | re.S)), name
        assert not list(iter_command_errors(f"```bash\n{example[1]}\n```", help_texts))


def test_an_invalid_command_is_detected(help_texts):
    page = "```bash\nfeat-mfcc a b |\n  feat-copy \\\n --wrong=1 a b\n```\n`hmm-fly`, `steps/no.sh`"
    expected = ["feat-copy has no --wrong", "there is no hmm-fly", "there is no steps/no.sh"]
    assert list(iter_command_errors(page, help_texts)) == expected


@pytest.mark.parametrize("page", PAGES)
def test_programs_and_options_exist(page, help_texts):
    assert not list(iter_command_errors((ROOT / page).read_text(), help_texts))


@pytest.mark.parametrize("page", PAGES)
def test_link_targets_exist(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", (ROOT / page).read_text()))
    broken = []
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / name if name else ROOT / page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert not broken


@pytest.mark.parametrize("page", RUNNABLE_PAGES)
def test_marked_commands_run(page, run_page):
    run_page(page)
