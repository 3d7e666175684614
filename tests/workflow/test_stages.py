"""Staleness decisions, on a model of a recipe that runs in this process."""

import json
import random
import subprocess
import sys

import pytest

from pyaai.errors import InputError
from pyaai.workflow.inputs import CODE_INPUT, RunInputs, find_consumers
from pyaai.workflow.stages import Workflow
from pyaai.workflow.state import RunOptions
from pyaai.workflow.systems import SystemGraph

GRAPH = SystemGraph({"hmm": [], "gvp": ["hmm"], "dnn": [], "mdn": [], "tandem": ["hmm", "dnn"]})
STAGES = {1: [""], 2: [""], 3: ["hmm"], 4: ["gvp"], 5: ["dnn", "mdn"], 6: ["tandem"]}
OUTPUTS = ["data", "exp", "models", "results.tsv"]


class Recipe:
    """Stage 1 writes the EMA, stage 2 copies it, and a score names all that it was made from."""

    def __init__(self, work):
        self.work = work
        self.digests = {CODE_INPUT: "1"}
        self.settings = {"--corpus": "a"}
        self.clock = 0

    def write(self, name, text):
        (path := self.work / name).parent.mkdir(parents=True, exist_ok=True)
        # The size differs each time, since two writes can have the same modification time.
        self.clock += 1
        path.write_text(text + " " * self.clock)

    def read(self, name):
        return (self.work / name).read_text().strip()

    def describe_inputs(self, system):
        names = [CODE_INPUT, *(f"{name}.conf" for name in GRAPH.resolve_dependencies([system]))]
        return str([self.digests.get(name) for name in names])

    def call(self, method, *args):
        workflow = Workflow(self.work)
        result = getattr(workflow, method)(*args)
        workflow.save()
        return result

    def run(self, *systems, stage=None, variant="", kill_in=None):
        """Return the systems and the numbers of the shared stages that were built."""
        consumers = find_consumers(GRAPH.dependencies, {"networks": ["?[nd]n"]}, {})
        inputs = RunInputs(dict(self.digests), consumers)
        self.call("start_run", RunOptions(OUTPUTS, stage), inputs, self.settings, {})
        chosen, built = ["", *GRAPH.resolve_dependencies(systems or GRAPH.dependencies)], []
        for number, names in STAGES.items():
            if not (names := [name for name in names if name in chosen]):
                continue
            names = self.call("begin_stage", number, "", variant * (number > 2), names, GRAPH)
            for name in names:
                self.build(number, name, variant)
                built.append(name or number)
            if names and number == kill_in:
                return built
            if names:
                self.call("finish_stage")
        self.write("results.tsv", " ".join(self.read_scores()))
        self.call("finish_run")
        return built

    def build(self, number, system, variant):
        if number == 1:
            self.write("data/test/ema", "original")
        elif number == 2:
            self.write("data/anna/test/ema", self.read("data/test/ema"))
        else:
            self.write(f"models/{system}/{variant}anna.aai", self.describe_inputs(system))
            score = self.read("data/anna/test/ema") + self.describe_inputs(system)
            self.write(f"exp/{system}/{variant}/scores.tsv", score)

    def read_scores(self):
        paths = sorted((self.work / "exp").rglob("scores.tsv"))
        return {str(path.parent.relative_to(self.work / "exp")): self.read(path) for path in paths}


@pytest.fixture
def recipe(tmp_path):
    recipe = Recipe(tmp_path)
    assert recipe.run() == [1, 2, "hmm", "gvp", "dnn", "mdn", "tandem"]
    return recipe


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dnn.conf", ["dnn", "tandem"]),
        ("gvp.conf", ["gvp"]),
        ("networks.conf", ["dnn", "mdn", "tandem"]),
        (CODE_INPUT, [1, 2, "hmm", "gvp", "dnn", "mdn", "tandem"]),
    ],
)
def test_a_changed_input_rebuilds_its_systems_and_keeps_their_models(recipe, name, expected):
    recipe.digests[name] = "2"
    assert recipe.run() == expected
    archived = {path.parent.name for path in recipe.work.glob("previous.1/models/*/anna.aai")}
    assert archived == set(expected) - {1, 2}
    assert recipe.read("previous.1/results.tsv") == "dnn gvp hmm mdn tandem"
    assert recipe.run() == []


def test_a_shared_configuration_file_sets_everything_aside(recipe):
    recipe.digests["frontend.conf"] = "2"
    assert recipe.run("dnn", stage=2) == [2, "dnn"] and not (recipe.work / "previous.2").exists()
    assert recipe.run("hmm") == [1, 2, "hmm"]
    assert list(recipe.read_scores()) == ["hmm"]
    assert (recipe.work / "previous.2/data/test/ema").exists()


@pytest.mark.parametrize("stage", [2, 5])
def test_edited_ema_leaves_only_scores_on_that_ema(recipe, stage, caplog):
    recipe.write("data/test/ema", "edited")
    assert recipe.run("dnn", stage=stage) == [2, "dnn"]
    assert recipe.read_scores() == {"dnn": "edited" + recipe.describe_inputs("dnn")}
    assert "omit the stale scores of gvp, hmm, mdn, tandem, because data/test/ema" in caplog.text

    assert recipe.run("hmm", stage=3) == ["hmm"]
    assert list(recipe.read_scores()) == ["dnn", "hmm"]
    assert recipe.run("hmm") == [1, 2, "hmm"]
    assert recipe.read("previous.1/data/test/ema") == "edited"


def test_scores_of_other_code_return_with_that_code(recipe):
    recipe.digests[CODE_INPUT] = "2"
    assert recipe.run("dnn", stage=5) == ["dnn"]
    assert list(recipe.read_scores()) == ["dnn"]
    recipe.digests[CODE_INPUT] = "1"
    assert recipe.run("gvp") == []
    assert list(recipe.read_scores()) == ["gvp", "hmm", "mdn"]


def test_a_failed_run_leaves_no_stale_table(recipe):
    recipe.digests["hmm.conf"] = "2"
    recipe.run(kill_in=3)
    assert not (recipe.work / "results.tsv").exists()
    assert recipe.run() == ["hmm", "gvp", "tandem"]
    assert not list(recipe.work.rglob("*.stale"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("models/dnn/anna.aai", ["dnn", "tandem"]),
        ("data/anna/test/text", [2, "dnn", "hmm", "tandem"]),
        ("exp/notes.txt", []),
    ],
)
def test_an_edited_or_added_file_rebuilds_its_stage(recipe, name, expected):
    recipe.write(name, "edited")
    assert sorted(recipe.run("tandem"), key=str) == expected
    assert recipe.run("tandem") == []


def test_a_deleted_model_is_rebuilt(recipe):
    (recipe.work / "models/mdn/anna.aai").unlink()
    assert recipe.run() == ["mdn"]


def test_a_stage_that_runs_again_invalidates_its_dependents(recipe):
    recipe.run("hmm", stage=3)
    assert list(recipe.read_scores()) == ["dnn", "hmm", "mdn"]
    with pytest.raises(InputError, match=r"stage 4 .* has not finished for gvp"):
        recipe.run("gvp", stage=5)


def test_an_edit_of_a_recording_outside_the_work_directory_is_detected(recipe, tmp_path_factory):
    (external := tmp_path_factory.mktemp("external") / "ema.ark").write_text("old")
    recipe.write("data/test/ema.scp", f"key {external}:4\n")
    recipe.run("hmm", "dnn", stage=2)
    external.write_text("edited")
    recipe.run("dnn", stage=5)
    assert list(recipe.read_scores()) == ["dnn"]


def test_scores_that_the_user_adds_last_until_the_data_changes(recipe):
    recipe.write("exp/mine/scores.tsv", "mine")
    recipe.run("dnn", stage=5)
    assert "mine" in recipe.read_scores()
    recipe.write("data/test/ema", "edited")
    recipe.run("dnn", stage=5)
    assert "mine" not in recipe.read_scores()
    assert recipe.read("exp/mine/scores.tsv.stale") == "mine"


def test_variants_share_the_earlier_stages_and_keep_their_scores(tmp_path):
    recipe = Recipe(tmp_path)
    recipe.run("hmm", variant="a")
    assert recipe.run("hmm", variant="b") == ["hmm"]
    assert recipe.run("hmm", variant="a") == []
    assert list(recipe.read_scores()) == ["hmm/a", "hmm/b"]
    recipe.run("hmm", variant="a", stage=2)
    assert list(recipe.read_scores()) == ["hmm/a"]


@pytest.mark.parametrize("stage", [None, 5])
def test_a_work_directory_of_the_first_release_loses_nothing(recipe, stage):
    state = recipe.work / ".recipe"
    files = json.loads((state / "state.json").read_text())["files"]
    entries = {name: [file["signature"], file["owners"]] for name, file in files.items()}
    # That release attributed a file to every system of its stage.
    entries["models/dnn/anna.aai"][1].append("stage-5 for mdn")
    (state / "files.json").write_text(json.dumps(entries))
    for _, owners in entries.values():
        (state / owners[0]).write_text("123-45\n")
    (state / "settings").write_text("the recipe toy\n--corpus a (checksum 0a1b)\n")
    (state / "state.json").unlink()
    contents = {path.read_text() for path in recipe.work.glob("[!.]*/**/*.*")}

    assert recipe.run("dnn", stage=stage) == (["dnn"] if stage else [1, 2, "dnn"])
    assert list(recipe.read_scores()) == ["dnn"]
    assert contents <= {path.read_text() for path in recipe.work.rglob("*.*") if path.is_file()}
    assert recipe.read("previous.1/results.tsv") == "dnn gvp hmm mdn tandem"


def test_a_damaged_state_file_is_named_and_deleting_it_loses_nothing(recipe):
    (path := recipe.work / ".recipe/state.json").write_text("{")
    with pytest.raises(InputError, match=r"state\.json: the file is damaged"):
        recipe.run()
    path.unlink()
    recipe.run("hmm")
    assert (recipe.work / "previous.1/models/dnn/anna.aai").exists()


@pytest.mark.parametrize("seed", range(5))
def test_visible_scores_are_current_after_any_sequence_of_edits_and_runs(recipe, seed):
    rng = random.Random(seed)
    for step in range(25):
        if (edit := rng.choice(["ema", CODE_INPUT, "dnn.conf", "hmm.conf", "", "", ""])) == "ema":
            recipe.write("data/test/ema", f"edit {step}")
        elif edit:
            recipe.digests[edit] = str(rng.randrange(2))
        systems = rng.sample(list(GRAPH.dependencies), 2)
        stage, kill_in = rng.choice([None, None, 2, 4, 5]), rng.choice([None, None, 2, 3, 5])
        try:
            recipe.run(*systems, stage=stage, kill_in=kill_in)
        except InputError as error:
            assert "has not finished" in str(error)
        for system, score in recipe.read_scores().items():
            assert score == recipe.read("data/test/ema") + recipe.describe_inputs(system)
        if not stage and not kill_in:
            assert recipe.read_scores().keys() >= set(systems)


def test_the_package_needs_only_the_standard_library(root):
    """A recipe calls it before the environment exists; -S hides all installed packages."""
    program = "import pyaai.workflow.__main__, pyaai.workflow.requirements"
    subprocess.run([sys.executable, "-S", "-c", program], cwd=root, check=True)
