import pytest

from pyaai.data.combination import combine_data_dirs
from pyaai.data.subsets import Selection, select_subset, split_data_dir
from pyaai.errors import InputError
from pyaai.tables.datadir import DataDir

FILES = {
    "utt2spk": "a-1 a\na-2 a\nb-1 b\nb-2 b\nb-3 b\n",
    "spk2utt": "a a-1 a-2\nb b-1 b-2 b-3\n",
    "segments": "a-1 r 0 1\na-2 r 1 2\nb-1 s 0 1\nb-2 s 1 2\nb-3 t 0 1\n",
    "wav.scp": "r /r.wav\ns cat  /s.wav |\nt /t.wav\n",
    "text": "a-1 你好\na-2\nb-1 x\nb-2 y\nb-3 z\n",
    "utt2prompt": "a-1 01\na-2 02\nb-1 01\nb-2 02\nb-3 03\n",
    "feats.scp": "a-1 /f:1\na-2 /f:2\nb-1 /f:3\nb-2 /f:4\nb-3 /f:5\n",
    "spk2gender": "a f\nb m\n",
    "phones.ctm": "a-1 1 9 1 n\na-1 1 10 1 i\nb-2 1 0 1 y\n",
    "channels": "jaw_x\njaw_z\n",
    "frontend.conf": "--frame-shift=10\n",
    "simulated": "",
    "lexicon.txt": "x k s\n",
    "palate/a.csv": "x,y,z\n",
}


def write_files(path, files=FILES):
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
    return DataDir(path)


def read_files(path):
    paths = (p for p in path.rglob("*") if p.is_file() and ".backup" not in p.parts)
    return {str(p.relative_to(path)): p.read_text() for p in paths}


@pytest.mark.parametrize(
    ("selection", "keys"),
    [
        (Selection(speakers=["a"]), "a-1 a-2"),
        (Selection(excluded_speakers=["a"], prompts=["02", "03", "04"]), "b-2 b-3"),
        (Selection(utterances=["b-3", "a-2", "b-1"], first=2), "a-2 b-1"),
    ],
)
def test_all_conditions_apply(tmp_path, selection, keys):
    assert select_subset(write_files(tmp_path), selection, tmp_path).utterances == keys.split()


@pytest.mark.parametrize(
    ("selection", "cause"),
    [
        (Selection(speakers=["A"]), "no speaker A, only a, b"),
        (Selection(excluded_speakers=["c"]), "no speaker c"),
        (Selection(utterances=["a-1", "a-9"]), "no utterance a-9"),
        (Selection(prompts=["1"]), "no utterance meets"),
        (Selection(speakers=[]), "no utterance meets"),
        (Selection(first=-1), "at least 1, not -1"),
    ],
)
def test_invalid_conditions_are_errors(tmp_path, selection, cause):
    with pytest.raises(InputError, match=cause):
        select_subset(write_files(tmp_path), selection, tmp_path)


def test_every_file_is_filtered_by_its_keys(tmp_path):
    select_subset(write_files(tmp_path / "all"), Selection(utterances=["b-2"]), tmp_path).write(
        tmp_path / "one"
    )
    assert read_files(tmp_path / "one") == FILES | {
        "utt2spk": "b-2 b\n",
        "spk2utt": "b b-2\n",
        "segments": "b-2 s 1 2\n",
        "wav.scp": "s cat  /s.wav |\n",
        "text": "b-2 y\n",
        "utt2prompt": "b-2 02\n",
        "feats.scp": "b-2 /f:4\n",
        "spk2gender": "b m\n",
        "phones.ctm": "b-2 1 0 1 y\n",
    }


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_combining_undoes_splitting(tmp_path, count):
    parts = split_data_dir(write_files(tmp_path / "all"), count)
    assert {len(part.utterances) for part in parts} <= {5 // count, 5 // count + 1}
    for number, part in enumerate(parts):
        part.write(tmp_path / str(number))
    combine_data_dirs([DataDir(tmp_path / str(n)) for n in reversed(range(count))], tmp_path).write(
        tmp_path / "again"
    )
    assert read_files(tmp_path / "again") == FILES


def test_no_part_may_be_empty(tmp_path):
    with pytest.raises(InputError, match="has 5 utterances"):
        split_data_dir(write_files(tmp_path), 6)


def test_rewriting_moves_stale_files_to_the_backup(tmp_path):
    small = {"utt2spk": "c-1 c\n", "spk2utt": "c c-1\n", "wav.scp": "c-1 /c.wav\n"}
    write_files(tmp_path / "out", FILES | {"notes.txt": "mine"})
    backup = select_subset(write_files(tmp_path / "in", small), Selection(), tmp_path).write(
        tmp_path / "out"
    )
    assert read_files(tmp_path / "out") == small | {"notes.txt": "mine"}
    assert {name: (backup / name).read_text() for name in FILES} == FILES
    assert (
        select_subset(DataDir(tmp_path / "in"), Selection(), tmp_path).write(tmp_path / "out")
        is None
    )


def test_a_file_linked_from_the_source_is_not_written_through(tmp_path):
    data = write_files(tmp_path / "all")
    (tmp_path / "one").mkdir()
    (tmp_path / "one/text").symlink_to(data.path / "text")
    select_subset(data, Selection(first=1), tmp_path).write(tmp_path / "one")
    assert read_files(data.path) == FILES


OTHER = {"utt2spk": "c-1 c\n", "wav.scp": "c-1 /c.wav\n", "channels": "jaw_x jaw_z"}


def test_files_missing_from_some_inputs_are_filled_or_omitted(tmp_path, caplog):
    combine_data_dirs(
        [write_files(tmp_path / "a"), write_files(tmp_path / "c", OTHER)], tmp_path
    ).write(tmp_path / "both")
    files = read_files(tmp_path / "both")
    assert files["segments"].endswith("c-1 c-1 0 -1\n") and files["text"].endswith("z\nc-1\n")
    assert "simulated" in files and "feats.scp" not in files
    assert "feats.scp is omitted" in caplog.text


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"frontend.conf": "--frame-shift=5\n"}, "disagree .*shift=10, .*shift=5"),
        ({"feats.scp": "c-1 /g:1\n"}, "frontend.conf"),
        ({"utt2spk": "a-1 a\n"}, "a-1 is in .* too"),
        ({"wav.scp": "r /other.wav\n"}, "r is in .* too"),
    ],
)
def test_conflicting_directories_are_not_combined(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        combine_data_dirs(
            [write_files(tmp_path / "a"), write_files(tmp_path / "c", OTHER | changes)], tmp_path
        )
