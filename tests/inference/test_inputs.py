import pytest

from pyaai.errors import InputError
from pyaai.inference.inputs import InputRecording, list_inputs, read_transcripts


def touch_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).touch()


def test_equal_stems_get_different_names(tmp_path, caplog):
    touch_files(tmp_path, "x/a.wav", "y/a.wav", "y/A.FLAC", "y/b.wav", "y/._b.wav", "y/notes.txt")
    inputs = list_inputs([str(tmp_path), str(tmp_path / "y/b.wav")])
    assert [item.name for item in inputs] == ["x-a", "y-A.FLAC", "y-a.wav", "b"]
    assert "1 .txt" in caplog.text and "named x-a" in caplog.text


def test_names_that_still_collide_are_rejected(tmp_path):
    touch_files(tmp_path, "x/a.wav", "y/a.wav", "x-a.wav")
    with pytest.raises(InputError, match="both be written as x-a"):
        list_inputs([str(tmp_path)])


def test_segments_cut_a_script(tmp_path, caplog):
    (tmp_path / "wav.scp").write_text("rec long.wav\n")
    (tmp_path / "segments").write_text("u1 rec 0.5 2\n")
    script = f"{tmp_path}/wav.scp"
    inputs = list_inputs([f"scp:{script}"], f"{tmp_path}/segments")
    assert inputs == [InputRecording("u1", "long.wav", True, (0.5, 2))]
    assert list_inputs([script]) == [InputRecording("rec", "long.wav", True)]
    assert "add --segments" in caplog.text


@pytest.mark.parametrize(
    "text", ["ni hao", "ni\nhao\n", "\ufeffb zai jian\r\n\r\na\tni hao\r\n", "a.wav ni hao"]
)
def test_the_text_of_a_single_recording_needs_no_key(tmp_path, text):
    (tmp_path / "text").write_text(text)
    assert read_transcripts(tmp_path / "text", [InputRecording("a", "x/a.wav")]) == {"a": "ni hao"}


def test_several_recordings_need_keys(tmp_path, caplog):
    inputs = [InputRecording("a", "a.wav"), InputRecording("b", "b.wav")]
    (tmp_path / "text").write_text("a ni hao")
    assert read_transcripts(tmp_path / "text", inputs) == {"a": "ni hao"}
    assert "no text for b" in caplog.text
    (tmp_path / "text").write_text("ni hao")
    with pytest.raises(InputError, match="no line starts with an input's name"):
        read_transcripts(tmp_path / "text", inputs)


def test_symlinked_directories_are_searched(tmp_path):
    touch_files(tmp_path, "audio/a.wav", "elsewhere/b.m4a")
    (tmp_path / "audio/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "audio/cycle").symlink_to(tmp_path / "audio")
    assert [item.name for item in list_inputs([f"{tmp_path}/audio"])] == ["a", "b"]


def test_the_channel_of_a_segment_takes_precedence(tmp_path):
    (tmp_path / "wav.scp").write_text("rec long.wav\n")
    (tmp_path / "segments").write_text("u1 rec 0 1 0\nu2 rec 1 2\n")
    inputs = list_inputs([f"{tmp_path}/wav.scp"], f"{tmp_path}/segments", channel=1)
    assert [item.channel for item in inputs] == [0, 1]
