"""Which files a run replaces, refuses or marks stale. The model's track is the audio's length."""

import errno
import fcntl
import multiprocessing
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyaai.errors import InputError
from pyaai.formats.ema import read_track
from pyaai.inference import batch
from pyaai.inference.api import LoadedModel
from pyaai.inference.batch import InversionJob
from pyaai.inference.inputs import list_inputs
from pyaai.inference.manifest import MANIFEST_DIRECTORY, Manifest, read_provenance
from pyaai.inference.outputs import OutputDirectory
from pyaai.inference.runner import InversionRun, OutputOptions, list_input_files
from pyaai.models.base import InversionOptions, Model, Prediction, TrainingMetadata
from pyaai.tables.reader import read_table

FORMATS = ["csv", "mat", "ark"]


@dataclass
class LengthInverter:
    offset: float = 0
    sample_rate = 8000

    def invert(self, samples, options):
        if len(samples) < 500:
            raise InputError("the audio is too short")
        return Prediction(np.arange(3) / 100, np.full((3, 1), len(samples) + self.offset))


@dataclass
class BatchingLengthInverter(LengthInverter):
    def invert_batch(self, samples, options):
        self.batch_sizes.append(len(samples))
        return list(map(self.invert, samples, options))


def write_wav(path, sample_count, channel_count=1):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    samples = np.random.default_rng(0).normal(0, 0.1, (sample_count, channel_count))
    soundfile.write(path, samples, 8000)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.aai").write_text("model")
    for path, sample_count in ("a/1.wav", 1001), ("a/2.wav", 1002), ("b/1.wav", 2001):
        write_wav(path, sample_count)


def run(*sources, format="csv", out="out", overwrite=False, view=False, **options):
    """Return the error messages of a run."""
    metadata = TrainingMetadata(
        (options.get("name", "jaw_z"),), ("s", "t"), False, reference_speaker="t"
    )
    model = Model("length", metadata, options.get("inverter") or LengthInverter())
    inputs = list_inputs(sources, options.get("segments"), options.get("channel", 0))
    jobs = [InversionJob(item, InversionOptions(options.get("speaker"))) for item in inputs]
    directory = OutputDirectory(Path(out), list_input_files(jobs), overwrite)
    render_page = (lambda job, recording, track: b"%d" % track.values[0, 0]) if view else None
    output_options = OutputOptions(format, render_page=render_page)
    inversion = InversionRun(LoadedModel(model), "model.aai", directory, output_options)
    return [str(error) for error in inversion.execute(jobs)]


def read_lengths(format="csv", out="out"):
    if format == "ark":
        by_script, by_archive = (
            {key: matrix[0, 1] for key, matrix in read_table(f"{kind}:{out}/tracks.{kind}")}
            for kind in ("scp", "ark")
        )
        assert by_script == by_archive
        return by_script
    names = [name for name in os.listdir(out) if name.endswith(f".{format}")]
    return {name.split(".")[0]: read_track(f"{out}/{name}").values[0, 0] for name in names}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("out", ["out", "a"])
def test_a_run_replaces_its_own_tracks_and_keeps_others(format, out):
    assert not run("a", format=format, out=out, view=True)
    assert not run("a/1.wav", format=format, out=out, view=True, inverter=LengthInverter(7))
    assert read_lengths(format, out) == {"1": 1008, "2": 1002}
    file_count = 5 if format == "ark" else 4
    assert len(os.listdir(f"{out}/{MANIFEST_DIRECTORY}")) == file_count + 1  # and the lock


@pytest.mark.parametrize("name", ["1.csv", "1.mat", "1.html"])
def test_unknown_and_edited_files_need_overwrite(tmp_path, name):
    options = {"format": "mat" if name == "1.mat" else "csv", "view": True}
    (path := tmp_path / "out" / name).parent.mkdir()
    for _ in ("unknown", "edited"):
        with open(path, "ab") as file:
            file.write(b"measured")
        before = read_files(tmp_path)
        [error] = run("a/1.wav", **options)
        assert name in error and "--overwrite" in error and read_files(tmp_path) == before
        assert not run("a/1.wav", overwrite=True, **options)
        assert b"measured" not in path.read_bytes()


@pytest.mark.parametrize("name", ["tracks.ark", "tracks.scp", "channels"])
def test_unknown_table_files_need_overwrite(tmp_path, name):
    (tmp_path / "a" / name).write_text("measured")
    with pytest.raises(InputError, match=f"{name} exists"):
        run("b", format="ark", out="a")
    assert (tmp_path / "a" / name).read_text() == "measured"
    assert not run("b", format="ark", out="a", overwrite=True)
    assert read_lengths("ark", "a") == {"1": 2001}


def test_an_input_is_not_replaced_even_with_overwrite():
    shutil.copy("a/1.wav", "a/3.csv")
    [error] = run("a/3.csv", out="a", overwrite=True)
    assert "is one of the inputs" in error


@pytest.mark.parametrize("format", FORMATS)
def test_another_input_with_the_same_stem_needs_overwrite(format):
    run("a", format=format)
    [error] = run("b/1.wav", format=format)
    assert "a/1.wav" in error and "b/1.wav" in error
    assert read_lengths(format) == {"1": 1001, "2": 1002}
    assert not run("b/1.wav", format=format, overwrite=True)
    assert read_lengths(format) == {"1": 2001, "2": 1002}


def test_the_identity_of_an_input(tmp_path, monkeypatch):
    write_wav("a/1.wav", 1001, channel_count=2)
    run("a/1.wav")
    os.symlink("a", "link")
    (tmp_path / "wav.scp").write_text("1 a/1.wav\n")
    assert not run("link/1.wav") and not run("wav.scp")
    assert "channel 0" in run("a/1.wav", channel=1)[0]

    os.mkdir("moved")
    for name in ("a", "out"):
        os.rename(name, f"moved/{name}")
    assert not run("moved/a/1.wav", out="moved/out")

    (tmp_path / "wav.scp").write_text("piped cat 1.wav |\n")
    for directory, error_count in ("moved/a", 0), ("moved/a", 0), ("b", 1):
        monkeypatch.chdir(tmp_path / directory)
        shutil.copy(tmp_path / "model.aai", ".")
        assert len(run(f"{tmp_path}/wav.scp", out=tmp_path / "out")) == error_count


def test_the_manifest_records_the_model_input_and_coordinate_frame(tmp_path):
    run("a/1.wav")
    run("a/2.wav", speaker="s")
    first, second = read_provenance("out/1.csv"), read_provenance("out/2.csv")
    assert (first.model, first.input) == (f"{tmp_path}/model.aai", f"{tmp_path}/a/1.wav")
    assert (first.coordinate_frame, second.coordinate_frame) == ("t", "s")
    for record in (tmp_path / "out" / MANIFEST_DIRECTORY).glob("1.csv*"):
        record.write_text("{")
    assert read_provenance("out/1.csv") is None


@pytest.mark.parametrize("format", FORMATS)
def test_the_outputs_of_a_failed_input_become_stale(tmp_path, format, caplog):
    run("a", format=format, view=True)
    (tmp_path / "a/1.wav").write_text("not audio")
    assert len(run("a", format=format)) == 1
    assert read_lengths(format) == {"2": 1002}
    assert sorted(path.name for path in tmp_path.glob("out/1.*")) == sorted(
        [f"1.{format}.stale", "1.html.stale"]
    )
    assert read_track(f"out/1.{format}.stale").values[0, 0] == 1001 and ".stale" in caplog.text

    write_wav("a/1.wav", 1003)
    assert not run("a", format=format, view=True)
    assert read_lengths(format) == {"1": 1003, "2": 1002} and not list(tmp_path.glob("out/*.stale"))


@pytest.mark.parametrize("format", FORMATS)
def test_a_failed_input_leaves_the_track_of_another_input(tmp_path, format):
    run("a", format=format)
    (tmp_path / "b/1.wav").write_text("not audio")
    assert len(run("b", format=format, overwrite=True)) == 1
    assert read_lengths(format) == {"1": 1001, "2": 1002}


def test_a_table_has_one_set_of_channels(tmp_path):
    run("a", format="ark")
    with pytest.raises(FileExistsError, match="other channels"):
        run("a/1.wav", format="ark", name="jaw_x")
    assert (tmp_path / "out/channels").read_text() == "jaw_z\n"
    assert not run("a", format="ark", name="jaw_x")
    assert (tmp_path / "out/channels").read_text() == "jaw_x\n"
    assert not run("a/2.wav", format="ark", overwrite=True)
    assert read_lengths("ark") == {"2": 1002}


def test_a_table_whose_script_was_lost_in_a_kill_is_completed():
    run("a/1.wav", format="ark")
    os.remove("out/tracks.scp")
    assert not run("a/2.wav", format="ark")
    assert read_lengths("ark") == {"1": 1001, "2": 1002}


def run_and_exit(barrier, directory, format):
    inverter = LengthInverter()
    invert, call_count = inverter.invert, iter(range(99))

    def invert_in_step(samples, options):
        if next(call_count) == 1:  # After the warm-up and the checks of all outputs.
            barrier.wait(60)
        return invert(samples, options)

    inverter.invert = invert_in_step
    os._exit(len(run(directory, format=format, inverter=inverter)))


@pytest.mark.parametrize("format", ["csv", "ark"])
@pytest.mark.parametrize("has_flock", [True, False])
def test_concurrent_runs_keep_all_tracks_and_one_of_each_name(format, has_flock, monkeypatch):
    def reject_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    if not has_flock:
        monkeypatch.setattr(fcntl, "flock", reject_flock)
    context = multiprocessing.get_context("fork")
    barrier, processes = context.Barrier(4), []
    for index in range(4):
        for name in ("shared", f"own{index}"):
            write_wav(f"job{index}/{name}.wav", 1000 + index)
        processes.append(
            context.Process(target=run_and_exit, args=(barrier, f"job{index}", format))
        )
    for action in (context.Process.start, context.Process.join):
        list(map(action, processes))
    error_counts = [process.exitcode for process in processes]
    assert sorted(error_counts) == [0, 1, 1, 1]
    expected = {f"own{index}": 1000 + index for index in range(4)}
    assert read_lengths(format) == expected | {"shared": 1000 + error_counts.index(0)}


def test_an_interrupted_write_keeps_the_old_file_and_its_record(tmp_path):
    run("a/1.wav")
    with (
        pytest.raises(KeyboardInterrupt),
        Manifest(tmp_path / "out").open_output("1.csv", {}) as file,
    ):
        file.write(b"partial")
        raise KeyboardInterrupt
    assert read_lengths() == {"1": 1001} and read_provenance("out/1.csv")


def test_short_files_are_batched_in_order_and_errors_are_attributed(monkeypatch):
    monkeypatch.setattr(batch, "MAX_BATCH_SIZE", 3)
    monkeypatch.setattr(batch, "MAX_BATCHED_RECORDING_SECONDS", 1)
    sample_counts = [1000, 1001, 1002, 1003, 9000, 100, 1006]
    for index, sample_count in enumerate(sample_counts):
        write_wav(f"many/{index}.wav", sample_count)
    inverter = BatchingLengthInverter()
    inverter.batch_sizes = []
    assert run("many", format="ark", inverter=inverter) == ["many/5.wav: the audio is too short"]
    assert inverter.batch_sizes == [3, 1, 2]
    assert list(read_lengths("ark").values()) == [count for count in sample_counts if count != 100]


def test_a_permissive_script_skips_failed_segments(tmp_path, caplog):
    (tmp_path / "wav.scp").write_text("recording a/1.wav\n")
    (tmp_path / "segments").write_text("long recording 0 0.1\nshort recording 0.1 0.11\n")
    assert run("scp:wav.scp", segments="segments") == ["short: the audio is too short"]
    assert not run("scp,p:wav.scp", segments="segments")
    assert read_lengths() == {"long": 800} and "skipped: short" in caplog.text
