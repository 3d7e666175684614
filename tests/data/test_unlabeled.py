import numpy as np
import pytest

from pyaai.data.unlabeled import iter_unlabeled_speech, list_unlabeled_speech
from pyaai.errors import InputError
from pyaai.formats.audio import Audio, write_audio

AUDIO = Audio(np.linspace(-0.5, 0.5, 8000, dtype=np.float32), 8000)


def test_speaker_is_the_first_subdirectory_that_differs(tmp_path):
    with pytest.raises(InputError, match="neither an audio file nor a wav"):
        list_unlabeled_speech(tmp_path)
    for name in ("set/19/1/a.wav", "set/19/2/a.wav", "set/32/1/b c.WAV"):
        write_audio(tmp_path / name, AUDIO)
    (tmp_path / "README.TXT").touch()
    assert [item.speaker for item in list_unlabeled_speech(tmp_path)] == ["19", "19", "32"]
    assert dict(iter_unlabeled_speech(tmp_path))["set/32/1/b_c.WAV"].duration == 1


def test_data_directory_is_read_by_segment(tmp_path):
    write_audio(tmp_path / "r.wav", AUDIO)
    (tmp_path / "wav.scp").write_text(f"r {tmp_path}/r.wav\n")
    (tmp_path / "segments").write_text("s-1 r 0.5 0.75\n")
    (tmp_path / "utt2spk").write_text("s-1 s\n")
    (utterance,) = list_unlabeled_speech(tmp_path)
    for audio in (utterance.read_audio(), dict(iter_unlabeled_speech(tmp_path))["s-1"]):
        np.testing.assert_allclose(audio.samples, AUDIO.samples[4000:6000], atol=1e-4)
