"""Every tool that reads a table, a model or statistics, with each input corrupted in each way."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.tables.kinds import ALIGNMENT, MATRIX, POSTERIOR, WAVE, Posterior
from pyaai.tables.reader import read_table
from pyaai.tables.writer import TableWriter

# `out` is the output. The fixture `valid_inputs` creates the other files.
COMMANDS = """
aai-invert --out-dir out dnn.aai speech.flac
ali-copy ark:ali ark:out
ali-to-textgrid hmm.aai ark:ali out
audio-copy ark:wav ark:out
ema-sample ark:feats ark:ema ark:out
feat-add-deltas ark:feats ark:out
feat-cmvn ark:feats ark:out
feat-copy ark:feats ark:out
feat-fbank ark:wav ark:out
feat-info ark:feats
feat-mfcc ark:wav ark:out
feat-paste ark:feats ark:targets ark:out
feat-select 0 ark:feats ark:out
feat-splice ark:feats ark:out
gvp-hmm-acc-stats gvp.aai ark:feats ark:targets ark:ali out
gvp-hmm-est gvp.aai gvp.acc out
gvp-hmm-init hmm.aai ark:feats out
hmm-acc-stats hmm.aai ark:feats ark:targets ark:ali out
hmm-acc-stats --posteriors=true hmm.aai ark:feats ark:targets ark:post out
hmm-align hmm.aai ark:feats ark:out
hmm-configure hmm.aai out
hmm-est hmm.aai hmm.acc out
hmm-generate gvp.aai ark:feats ark:ali ark:out
hmm-predict gvp.aai ark:feats ark:ali ark:out ark:/dev/null
hmm-sum-stats out duplicate.acc hmm.acc
mlpg-gen ark:means ark:variances ark:out
model-add-enhancer --enhancer mt.se dnn.aai out
model-info hmm.aai
mr-hmm-acc-stats hmm.aai ark:feats ark:targets ark:ali out
mr-hmm-est hmm.aai mr.acc out
nnet-predict dnn.aai ark:feats ark:out
nnet-se-forward mt.se ark:wav ark:out
post-copy ark:post ark:out
wav-logmmse ark:wav ark:out
""".strip()
KINDS = {"wav": WAVE, "ali": ALIGNMENT, "post": POSTERIOR}
# These do not interpret values, and a missing EMA value is NaN.
VALUE_AGNOSTIC_TOOLS = ("feat-copy", "feat-info", "feat-paste", "feat-select", "feat-splice")
VALUE_AGNOSTIC_TOOLS += ("feat-add-deltas", "feat-cmvn", "ema-sample")


def write_table(name, entries):
    with TableWriter(f"ark:{name}", KINDS.get(name, MATRIX)) as writer:
        for key, value in entries.items():
            writer.write(key, value)


def modify_entry(name, modify):
    entries = dict(read_table(f"ark:{name}", KINDS.get(name, MATRIX)))
    write_table(name, entries | {"舌$2": modify(entries["舌$2"])})


def make_row_setter(value):
    return lambda matrix: np.where(np.arange(len(matrix))[:, None] == 3, value, matrix)


def truncate_file(name):
    os.truncate(name, os.path.getsize(name) - 7)


def write_huge_header(name):
    size = b"\4\xff\xff\xff\x7f"
    headers = {"wav": b"RIFF\0\0\0\x70WAVE", "ali": b"\0B" + size, "post": b"\0B" + size}
    Path(name).write_bytes(b"1 " + headers.get(name, b"\0BFM " + size + size))


def keep_first_entry(name):
    write_table(name, dict(list(read_table(f"ark:{name}", KINDS.get(name, MATRIX)))[:1]))


FILE_FAULTS = {
    "absent": os.remove,
    "empty": lambda name: os.truncate(name, 0),
    "truncated": truncate_file,
    "of another kind": lambda name: shutil.copy("feats" if name in KINDS else "ali", name),
}
TABLE_FAULTS = FILE_FAULTS | {
    "huge": write_huge_header,
    "a model": lambda name: shutil.copy("hmm.aai", name),
}
MATRIX_FAULTS = {
    "infinite": lambda name: modify_entry(name, make_row_setter(np.inf)),
    "NaN": lambda name: modify_entry(name, make_row_setter(np.nan)),
    "narrow": lambda name: modify_entry(name, lambda matrix: matrix[:, :-1]),
}


def list_faults(words, index):
    tool, word = words[0], words[index]
    if word.endswith(".acc"):
        return FILE_FAULTS | {"of another model": lambda name: shutil.copy("foreign.acc", name)}
    if word.endswith((".aai", ".se")):
        return FILE_FAULTS | {"statistics": lambda name: shutil.copy("hmm.acc", name)}
    if not word.startswith("ark:") or word in ("ark:out", "ark:/dev/null"):
        return {}
    faults = dict(TABLE_FAULTS)
    if any(other.startswith("ark:") for other in words[:index]):
        faults["missing a key"] = keep_first_entry
    if word[4:] not in KINDS and tool not in VALUE_AGNOSTIC_TOOLS:
        faults |= MATRIX_FAULTS
    # A missing position is NaN, and an unknown one has an infinite variance.
    faults.pop({"ark:targets": "NaN", "ark:variances": "infinite"}.get(word), None)
    return faults


@pytest.fixture(scope="module")
def valid_inputs(tmp_path_factory, stored_models, call_tool):
    directory = tmp_path_factory.mktemp("valid_inputs")
    rng, keys = np.random.default_rng(0), ["1", "舌$2"]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        for name in ("hmm.aai", "gvp.aai", "dnn.aai", "mt.se", "speech.flac"):
            shutil.copy(stored_models / name, name)
        for name in ("feats", "targets", "means", "variances"):
            write_table(name, {key: rng.uniform(1, 2, (60, 9)) for key in keys})
        write_table("ema", dict.fromkeys(keys, np.arange(0, 0.64, 0.004)[:, None] * [1, 1]))
        write_table("wav", {key: Audio(rng.normal(0, 0.1, 8000), 16000) for key in keys})
        write_table("ali", dict.fromkeys(keys, np.arange(60) // 10))
        write_table("post", dict.fromkeys(keys, Posterior.from_alignment(np.arange(60) // 10)))
        tables = "ark:feats", "ark:targets", "ark:ali"
        call_tool("gvp-hmm-acc-stats", "gvp.aai", *tables, "gvp.acc")
        call_tool("mr-hmm-acc-stats", "hmm.aai", *tables, "mr.acc")
        for name, model in ("hmm", "hmm"), ("duplicate", "hmm"), ("foreign", "gvp"):
            call_tool("hmm-acc-stats", f"{model}.aai", *tables, f"{name}.acc")
    return directory


@pytest.mark.parametrize("command", COMMANDS.splitlines())
def test_each_fault_gets_one_line_and_leaves_the_old_output(
    command, valid_inputs, call_tool, tmp_path, monkeypatch, capsys
):
    shutil.copytree(valid_inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    words, out, failures = command.split(), Path("out"), []
    call_tool(*words)
    old_output = out.read_bytes() if out.is_file() else None
    for index, word in enumerate(words):
        name = word.removeprefix("ark:")
        for fault, corrupt in list_faults(words, index).items():
            corrupt(name)
            capsys.readouterr()
            try:
                call_tool(*words)
                message = "accepted"
            except InputError as error:
                message = str(error)
            except SystemExit as error:
                assert error.code
                message = capsys.readouterr().err
            except Exception as error:
                message = f"raised {type(error)}"
            if name.removesuffix("s") not in message or len(message.splitlines()) > 1:
                failures.append(f"{name} {fault}: {message}")
            if old_output and out.read_bytes() != old_output:
                failures.append(f"{name} {fault}: the output was replaced")
                out.write_bytes(old_output)
            shutil.copy(valid_inputs / name, name)
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("tool", ["hmm-init", "nnet-train"])
@pytest.mark.parametrize("name", ["feats", "targets"])
@pytest.mark.parametrize("fault", ["infinite", "narrow", "missing a key", "truncated"])
def test_training_names_the_utterance_at_fault(
    call_tool, small_corpus, tmp_path, tool, name, fault
):
    data = tmp_path / "data"
    call_tool("data-subset", "--first=3", small_corpus / "train", data)
    entries = dict(read_table(f"scp:{data}/{name}.scp"))
    key = max(entries)
    matrix = entries.pop(key)
    corrupted = {
        "infinite": make_row_setter(np.inf)(matrix),
        "narrow": matrix[:, 1:],
        "truncated": matrix,
    }
    with TableWriter(f"ark,scp:{data}/new.ark,{data}/{name}.scp") as writer:
        for entry in (entries | ({key: corrupted[fault]} if fault in corrupted else {})).items():
            writer.write(*entry)
    if fault == "truncated":
        truncate_file(data / "new.ark")
    extra_args = ["--hidden=4", "--epochs=1", small_corpus / "dev"] if tool == "nnet-train" else []
    with pytest.raises(InputError, match=key) as caught:
        call_tool(tool, data, *extra_args, tmp_path / "model")
    assert "\n" not in str(caught.value) and os.listdir(tmp_path) == ["data"]
