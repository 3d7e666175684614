from dataclasses import dataclass

import pytest

from pyaai.cli.parser import read_options
from pyaai.errors import InputError
from pyaai.utils.options import option


@dataclass(frozen=True)
class Settings:
    frame_shift: float = option(10.0, "in ms")
    window: str = option("povey", "shape", choices=["povey", "hamming"])
    cmvn: bool = option(False, "normalise")


@pytest.mark.parametrize(
    "text",
    [
        "--frame-shift=2.5\n--window=hamming\n--cmvn=true\n",
        "\ufeff# mine\r\n\r\n--frame-shift 2.5  # ms\r\n--window='hamming'\r\n--cmvn",
        'Frame_Shift = 2.5\nwindow: "hamming"\ncmvn=TRUE\n',
    ],
)
def test_spellings_of_a_configuration_file(tmp_path, text):
    (tmp_path / "a.conf").write_text(text)
    assert read_options(tmp_path / "a.conf", Settings) == Settings(2.5, "hamming", True)


@pytest.mark.parametrize(
    "line", ["--frame-shift=2,5", "--frame-shift", "--window=x", "--cmvn=y", "--x=1", "--config=b"]
)
def test_an_error_names_the_line(tmp_path, line):
    (tmp_path / "a.conf").write_text(f"--cmvn\n\n{line}\n")
    with pytest.raises(InputError, match=rf"a\.conf:3: .*{line.partition('=')[0]}"):
        read_options(tmp_path / "a.conf", Settings)
