import os
import stat
import threading

import pytest

from pyaai.errors import InputError
from pyaai.utils import files
from pyaai.utils.files import atomic_output, list_files, read_lines, write_text


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_keep_their_numbers(tmp_path, ending):
    (tmp_path / "f").write_bytes(ending.join(["\ufeffa 舌", "", "  b\t2 ", "\ufeffc"]).encode())
    assert read_lines(tmp_path / "f") == [(1, "a 舌"), (3, "b\t2"), (4, "c")]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16-le"])
def test_other_encodings_are_refused(tmp_path, encoding):
    (tmp_path / "f").write_bytes("a 舌尖\n".encode(encoding))
    with pytest.raises(InputError, match="f: line 1 is not UTF-8"):
        read_lines(tmp_path / "f")


def test_utf_16_with_a_byte_order_mark_is_read(tmp_path):
    (tmp_path / "f").write_bytes("a 舌尖\r\n".encode("utf-16"))
    assert read_lines(tmp_path / "f") == [(1, "a 舌尖")]


def test_encoding_error_names_its_line(tmp_path):
    (tmp_path / "f").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n\xe9\r\n")
    with pytest.raises(InputError, match="f: line 3 is not UTF-8"):
        read_lines(tmp_path / "f")


def test_listing_follows_links_once_and_skips_cycles_and_hidden_files(tmp_path):
    for name in "root/z", "root/real/a", "root/.git/b", "root/.c", "outside/d", "sibling":
        write_text(tmp_path / name, "")
    root = tmp_path / "root"
    for name, target in {
        "alias": "real",
        "linked": "../outside",
        "real/loop": "..",
        "up": "..",
    }.items():
        (root / name).symlink_to(target)
    assert list_files(root) == [root / "z", root / "linked/d", root / "real/a"]
    assert list_files(root, lambda path: path.name == "linked") == [root / "z", root / "real/a"]
    with pytest.raises(InputError, match="no such directory"):
        list_files(root / "z")


def test_endless_text_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 2**20)
    with pytest.raises(InputError, match="over 1 MiB"):
        read_lines("/dev/zero")


def test_failure_keeps_the_old_file_and_removes_the_temporary_one(tmp_path):
    write_text(tmp_path / "f", "old")
    with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / "f") as file:
        file.write(b"new")
        file.flush()
        assert (tmp_path / "f").read_text() == "old"
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_new_files_follow_the_umask_and_old_ones_keep_their_mode(tmp_path):
    path = tmp_path / "a/b" / ("long" * 63)
    (tmp_path / "plain").touch()
    write_text(path, "1")
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    path.chmod(0o640)
    write_text(path, "2")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_output_follows_a_dangling_symlink(tmp_path):
    (tmp_path / "link").symlink_to("elsewhere/f")
    for text in "12":
        write_text(tmp_path / "link", text)
        assert (tmp_path / "link").is_symlink()
        assert (tmp_path / "elsewhere/f").read_text() == text


def test_fifo_is_written_in_place(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    received = []
    reader = threading.Thread(target=lambda: received.append(fifo.read_text()), daemon=True)
    reader.start()
    write_text(fifo, "through")
    reader.join(10)
    assert received == ["through"] and fifo.is_fifo()
