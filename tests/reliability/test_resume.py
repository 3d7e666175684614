"""Every training tool, interrupted after an epoch and resumed, writes the same file."""

import os
import shutil

import pytest

from pyaai.training import checkpoints, trainer

SHORT_TRAINING = ["--epochs=3", "--warmup-steps=2"]
DNN = ["--hidden=8", "--dropout=0.2", "--input-noise=0.1", "--stretch=0.2", *SHORT_TRAINING]


@pytest.fixture(scope="module")
def sets(tmp_path_factory, call_tool, small_corpus):
    directory = tmp_path_factory.mktemp("resume")
    for name in ("train", "dev"):
        call_tool("data-subset", "--first=2", small_corpus / name, directory / name)
    shutil.copytree(small_corpus / "test/wav", directory / "noise")
    return directory / "train", directory / "dev", directory / "noise"


@pytest.fixture
def interrupt(call_tool, monkeypatch):
    """Return a function that runs a tool, and interrupts it after `epochs` further epochs."""
    monkeypatch.setattr(checkpoints, "SAVE_INTERVAL_FACTOR", 0)

    def run_epochs(epochs, *command):
        remaining = iter(range(epochs - 1, -1, -1))

        def log_epoch(*_):
            if not next(remaining):
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(trainer, "_log_epoch", log_epoch)
            call_tool(*command)

    return run_epochs


def build_command(tool, sets, call_tool, stored_models, directory):
    train, dev, noise = sets
    enhancer_command = ["nnet-se-train", "--hidden=4", *SHORT_TRAINING, train, dev, noise]
    if tool == "nnet-joint-train":
        static_sets = [directory / name for name in ("train", "dev")]
        for source, target in zip(sets, static_sets, strict=False):
            call_tool("data-subset", source, target)
            # Joint training does not support deltas, and computes the features itself.
            with open(target / "frontend.conf", "a") as file:
                file.write("--delta-order=0\n")
        call_tool("nnet-mc-train", *DNN, *static_sets, noise, directory / "dnn")
        call_tool(
            "nnet-se-train", "--hidden=4", "--epochs=1", *static_sets, noise, directory / "se"
        )
        call_tool(
            "model-add-enhancer",
            "--enhancer",
            directory / "se",
            directory / "dnn",
            directory / "both",
        )
        return [tool, *SHORT_TRAINING, *static_sets, noise, directory / "both"]
    if tool == "streaming-train":
        shape = ["--width=8", "--hidden-units=8", "--dilations=1", "--crop-seconds=1"]
        return [tool, *shape, "--epoch-steps=2", "--batch-size=2", *SHORT_TRAINING, train, dev]
    if tool == "encoder-train":
        pytest.importorskip("transformers")
        shape = ["--layers=1,2", "--lora-from=2", "--width=8", "--bottleneck=3", "--crop-seconds=1"]
        steps = ["--epoch-steps=2", "--batch-size=2", "--noise", noise]
        return [
            tool,
            "--encoder",
            stored_models / "whisper",
            *shape,
            *steps,
            *SHORT_TRAINING,
            train,
            dev,
        ]
    return {
        "nnet-train": [tool, *DNN, train, dev],
        "nnet-mc-train": [tool, *DNN, train, dev, noise],
        "nnet-se-train": enhancer_command,
    }[tool]


def test_every_training_tool_is_covered(root):
    assert sorted(path.name for path in root.glob("bin/*-train")) == sorted(TOOLS)


TOOLS = ["nnet-train", "nnet-mc-train", "nnet-se-train", "nnet-joint-train", "encoder-train"]
TOOLS += ["streaming-train"]


@pytest.mark.parametrize("tool", TOOLS)
def test_resuming_gives_the_same_file(
    tool, sets, call_tool, interrupt, stored_models, tmp_path, capsys
):
    command = [
        *build_command(tool, sets, call_tool, stored_models, tmp_path),
        model := tmp_path / "out/model",
    ]
    call_tool(*command)
    expected = model.read_bytes()
    model.unlink()
    interrupt(1, *command)
    interrupt(1, *command)
    capsys.readouterr()
    call_tool(*command)
    stderr = capsys.readouterr().err
    assert (
        "resuming after epoch 2" in stderr and "epoch 2/3" not in stderr and "epoch 3/3" in stderr
    )
    assert model.read_bytes() == expected and os.listdir(model.parent) == ["model"]


def test_training_that_stopped_early_does_not_continue(
    sets, call_tool, interrupt, tmp_path, capsys
):
    options = ["--hidden=8", "--epochs=40", "--patience=1", "--learning-rate=0.3"]
    command = ["nnet-train", *options, *sets[:2], tmp_path / "model"]
    call_tool(*command)
    epochs, expected = capsys.readouterr().err.count("epoch "), command[-1].read_bytes()
    assert epochs < 40
    interrupt(epochs, *command)
    call_tool(*command)
    assert "training loss" not in capsys.readouterr().err and command[-1].read_bytes() == expected


@pytest.mark.parametrize("change", ["option", "config", "archive", "noise", "damage"])
def test_a_stale_checkpoint_is_not_used(
    change, sets, call_tool, interrupt, tmp_path, capsys, caplog
):
    dev, noise = tmp_path / "dev", shutil.copytree(sets[2], tmp_path / "noise")
    call_tool("data-subset", sets[1], dev)
    call_tool(
        "feat-copy", f"scp:{dev}/targets.scp", table := f"ark,scp:{tmp_path}/t,{dev}/targets.scp"
    )
    (config := tmp_path / "conf").write_text("--snrs=5")
    command = ["nnet-mc-train", *DNN, "--config", config, sets[0], dev, noise, tmp_path / "model"]
    interrupt(1, *command)
    if change == "option":
        command.append("--low-pass=7")
    elif change == "config":
        config.write_text("--snrs=6")
    elif change == "archive":
        call_tool(
            "feat-select", ",".join(map(str, [1, 0, *range(2, 39)])), f"ark:{tmp_path}/t", table
        )
    elif change == "noise":
        min(noise.iterdir()).unlink()
    else:
        os.truncate(tmp_path / "model.checkpoint", 999)
    call_tool(*command)
    assert "epoch 1/3" in capsys.readouterr().err and "training restarts" in caplog.text
