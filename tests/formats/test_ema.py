"""Each EMA format, on small files that the tests encode independently of the writers."""

import contextlib
import io
import re
import struct
import tracemalloc
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from pyaai.errors import InputError
from pyaai.formats.audio import Audio
from pyaai.formats.ema import (
    OUTPUT_FORMATS,
    EmaReadOptions,
    mocha,
    parse_ema_file,
    read_ema_file,
    read_track,
    write_track,
)
from pyaai.formats.track import Track

RAMP = np.arange(5.0)[:, None]


def parse_track(data, **options):
    return parse_ema_file(data, EmaReadOptions(**options)).track


def encode_rows(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\r\n" for row in rows).encode()


def encode_est(names, values, order="<", flags=None, ascii=False, frames=5):
    header = f"EST_File Track\n\nDataType {'ascii' if ascii else 'binary'}\nNumFrames {frames}\n"
    header += f"NumChannels {len(names)}\nByteOrder {'01' if order == '<' else '10'}\n"
    header += "" if flags is None else "BreaksPresent false\n"
    header += "".join(f"Channel_{i} {name} \n" for i, name in enumerate(names))
    rows = np.column_stack([RAMP / 500, *([] if flags is None else [flags]), values])
    body = encode_rows(rows, " ") if ascii else rows.astype(order + "f4").tobytes()
    return f"{header}EST_Header_End\n".encode() + body


def create_socket_frames(count, frames=6):
    """Socket n stands near (100 n, 100 n + 10, 100 n + 20); the last is unused."""
    values = (
        100 * np.arange(1, count + 1)[:, None]
        + 10 * np.arange(7)
        + np.arange(frames)[:, None, None]
    )
    values[:, -1] = 0
    return values.astype("<f4")


def encode_ag501():
    header = b"AG50xDATA_V003\n00000100\nNumberOfChannels=8\nSamplingFrequencyHz=1250\n"
    return header.ljust(100, b"\0") + create_socket_frames(8).tobytes()


def encode_ndi_wav_time():
    block = ["Frame", "State", "Q0", "Qx", "Qy", "Qz", "Tx", "Ty", "Tz"]
    rows = [["Wav Time", "P-CH0", *block, " ", "P-CH1", *block]]
    for time, state, x in [(0.005, "OK", 1), (0.01, "Bad Fit", 1), (0.015, "OK", "-3.697314E28")]:
        cells = [7, state, 1, 0, 0, 0, x, 2, 3, " ", "P-CH1", 7, "OK", 1, 0, 0, 0, 4, 5, 6]
        rows.append([time, "P-CH0", *cells])
    return encode_rows(rows)


def encode_ndi_audio_time():
    header = ["AudioTime[s]", "MeasId", "WavId", "Sensor 3 Id", "Sensor 3 Status"]
    header += ["X[mm]", "Y[mm]", "Z[mm]", "Q0", "Qx", "Qy", "Qz"]
    return encode_rows(
        [header, [0.02, 1, 1, 2, 55, 1, 2, 3, 1, 0, 0, 0], [0.04, 2, 2, 2, 55, *[""] * 7]]
    )


def encode_matlab(variable, **options):
    file = io.BytesIO()
    scipy.io.savemat(file, {"renamed": variable}, **options)
    return file.getvalue()


def encode_mview(names, columns, rate, **options):
    words = np.array([("A", [0.0, 0.02])], [("LABEL", object), ("OFFS", object)])
    elements = [(np.full((9, 1), 0.5), np.uint16(44100), "AUDIO", "A word.", words)]
    elements += [(RAMP + 10 * np.arange(columns), rate, name, [], []) for name in names.split()]
    array = np.empty(
        len(elements), [(f, object) for f in ["SIGNAL", "SRATE", "NAME", "SENTENCE", "WORDS"]]
    )
    array[:] = elements
    return encode_matlab(array, **options)


def encode_xrmb():
    return encode_rows([[0, *[1000000] * 16], [6866, *range(1000, 17000, 1000)]])


def encode_htk(order=">"):
    return (
        struct.pack(order + "iihH", 5, 50000, 8, 9)
        + (RAMP + np.arange(2)).astype(order + "f4").tobytes()
    )


def encode_npz():
    file = io.BytesIO()
    np.savez(file, times=RAMP[:, 0], values=RAMP, channels=["jaw_x"])
    return file.getvalue()


MOCHA_NAMES = ["****" if name.startswith("unused") else name for name in mocha.CHANNELS]
MOCHA_VALUES = 100 * np.arange(20) + 0 * RAMP


@pytest.mark.parametrize("form", [{}, {"order": ">"}, {"ascii": True}])
def test_est_breaks_are_missing(form):
    track = parse_track(encode_est(["a", "a"], RAMP + np.arange(2), flags=[1, 1, 0, 1, 1], **form))
    assert track.channels == ("a", "col1")
    np.testing.assert_allclose(track.times, RAMP[:, 0] / 500)
    np.testing.assert_array_equal(track["col1"], [1, 2, np.nan, 4, 5])


@pytest.mark.parametrize(
    "data",
    [
        encode_est(MOCHA_NAMES, MOCHA_VALUES, flags=np.ones(5)),
        encode_rows(np.column_stack([RAMP / 500, np.ones(5), MOCHA_VALUES]), " "),
    ],
    ids=["binary", "text"],
)
def test_mocha_axes_and_units_are_converted(data):
    track = parse_track(data)
    names = ["tongue_tip_x", "tongue_tip_z", "velum_x", "velum_z", "jaw_z", "bn_z"]
    np.testing.assert_allclose(track.select(names).values[0], [-4, 9, -12, 17, 6, 19])
    assert len(track.channels) == 18


def test_mngu0_keeps_positions_in_mm():
    names = [f"{coil}_{part}" for coil in ("T3", "T2", "T1") for part in ("px", "py", "pz", "rms")]
    track = parse_track(encode_est(names, np.arange(12) + 0 * RAMP))
    assert track.channels[-3:] == ("tongue_tip_x", "tongue_tip_y", "tongue_tip_z")
    np.testing.assert_allclose(track.values[0, -3:], [-90, 80, 100])


def test_hprc_comes_with_audio_text_and_labels():
    file = parse_ema_file(
        encode_mview("TR TB TT JAWL", 6, np.uint8(100), do_compression=True), EmaReadOptions()
    )
    assert file.track.channels[::3] == ("tongue_back_x", "tongue_mid_x", "tongue_tip_x", "JAWL_x")
    assert (file.track["tongue_tip_z"][1], file.track.times[1]) == (21, 0.01)
    assert (file.audio.rate, file.audio.samples[0], file.text) == (44100, 0.5, "A word.")
    assert [(item.end, item.label) for item in file.tiers[0].intervals] == [(0.02, "A")]


def test_usc_timit_has_up_in_its_second_column_and_a_fractional_rate():
    track = parse_track(encode_mview("TD TB TT", 3, 100.08))
    assert (track["tongue_back_z"][0], track["tongue_back_y"][0]) == (10, 20)
    assert track.times[4] == pytest.approx(4 / 100.08)


def test_rate_option_must_not_contradict_the_file():
    assert parse_track(encode_matlab(np.eye(2)), rate=4).to_matrix().tolist() == [
        [0, 1, 0],
        [0.25, 0, 1],
    ]
    with pytest.raises(InputError, match="its own rate, 1250 Hz"):
        parse_track(encode_ag501(), rate=250)


def test_mview_signal_at_another_rate_is_omitted_with_a_warning(caplog):
    signals = [("EGG", 8000, np.ones((400, 1))), ("TT", 100, np.ones((5, 3)))]
    data = encode_matlab(
        np.array(signals, [("NAME", object), ("SRATE", object), ("SIGNAL", object)])
    )
    assert parse_track(data).channels == ("TT_x", "TT_y", "TT_z")
    assert "omitted EGG" in caplog.text


def test_matlab_workspace_gives_its_only_matrix():
    matrix = RAMP + np.arange(2)
    others = {"fs": 200, "name": "a", "t": RAMP, "z": 1j * matrix, "s": scipy.sparse.eye(3).tocsc()}
    scipy.io.savemat(file := io.BytesIO(), {"ema": matrix, "info": {"a": 1}, **others})
    np.testing.assert_array_equal(parse_track(file.getvalue(), rate=200).values, matrix)
    np.testing.assert_array_equal(parse_track(file.getvalue(), rate=200, variable="t").values, RAMP)
    scipy.io.savemat(file := io.BytesIO(), {"raw": matrix, "filtered": matrix})
    with pytest.raises(InputError, match=r"\(filtered, raw\); choose one with --variable"):
        parse_track(file.getvalue(), rate=200)


def encode_matlab_hdf5(add_variables):
    with h5py.File(buffer := io.BytesIO(), "w", userblock_size=512) as file:
        add_variables(file)
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + buffer.getvalue()[128:]


def add_hdf5_array(group, name, value):
    is_text = isinstance(value, str)
    array = np.frombuffer(value.encode("utf-16-le"), "<u2") if is_text else np.float64(value)
    group[name] = np.atleast_2d(array).T
    group[name].attrs["MATLAB_class"] = np.bytes_("char" if is_text else "double")
    return group[name]


def test_matlab_7_3_matrix_is_transposed():
    def add_variables(file):
        add_hdf5_array(file, "ema", RAMP + np.arange(2))
        add_hdf5_array(file, "fs", 200)
        file["link"] = h5py.ExternalLink("absent.h5", "/x")

    track = parse_track(data := encode_matlab_hdf5(add_variables), rate=200)
    np.testing.assert_array_equal(track.to_matrix(), np.hstack([RAMP / 200, RAMP, RAMP + 1]))
    with pytest.raises(InputError, match="damaged"):
        parse_track(data[:-100], rate=200)


def test_matlab_7_3_mview_struct():
    def add_variables(file):
        references, struct_group = file.create_group("#refs#"), file.create_group("take")
        struct_group.attrs["MATLAB_class"] = np.bytes_("struct")
        signals = [np.full((9, 1), 0.5), RAMP + np.arange(3)]
        fields = {"NAME": ["AUDIO", "jaw"], "SRATE": [8000, 100], "SIGNAL": signals}
        for field, values in fields.items():
            arrays = [add_hdf5_array(references, f"{field}{i}", v) for i, v in enumerate(values)]
            struct_group[field] = np.array([[array.ref] for array in arrays], h5py.ref_dtype)

    content = parse_ema_file(encode_matlab_hdf5(add_variables), EmaReadOptions())
    assert (content.track["jaw_z"][1], content.track.times[1]) == (3, 0.01)
    assert (content.audio.rate, content.audio.samples[0]) == (8000, 0.5)


def test_matlab_7_3_size_is_checked_before_reading():
    data = encode_matlab_hdf5(lambda file: file.create_dataset("a", (2**20, 2**20), "f8"))
    with pytest.raises(InputError, match="1024 MiB, the limit"):
        parse_track(data, rate=200)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_text_formats_accept_utf_16_with_a_byte_order_mark(encoding):
    for data in b"time_s\tjaw_x\r\n0\t1.5\r\n", encode_ndi_wav_time(), encode_xrmb():
        track = parse_track(("\ufeff" + data.decode()).encode(encoding))
        np.testing.assert_array_equal(track.to_matrix(), parse_track(data).to_matrix())


def test_xrmb_marks_mistracked_pellets():
    track = parse_track(encode_xrmb())
    assert np.isnan(track.values[0]).all()
    assert (track.times[1], track["tongue_back_x"][1], track["T3_z"][1]) == (0.006866, 11, 10)


@pytest.mark.parametrize(
    ("data", "options", "count", "rate"),
    [
        (encode_ag501(), {}, 8, 1250),
        (create_socket_frames(12).tobytes(), {}, 12, 200),
        (create_socket_frames(12, frames=4).tobytes(), {}, 12, 200),
        (create_socket_frames(16).tobytes(), {"format": "ag501", "rate": 100}, 16, 100),
        (encode_rows(create_socket_frames(16).reshape(6, -1)), {}, 16, 250),
        (encode_rows(create_socket_frames(12).reshape(6, -1)).replace(b".", b","), {}, 12, 200),
    ],
    ids=["ag501", "ag500", "ag500-divisible-by-16", "early-ag501", "text", "commas"],
)
def test_carstens(data, options, count, rate):
    track = parse_track(data, **options)
    assert (track["ch2_z"][3], track.times[3]) == (223, 3 / rate)
    assert track.channels[-1] == f"ch{count}_z"
    assert np.isnan(track.values[:, -3:]).all()


def test_ndi_missing_samples_follow_state_magnitude_and_empty_cells():
    track = parse_track(encode_ndi_wav_time())
    np.testing.assert_array_equal(track["P-CH0_y"], [2, np.nan, np.nan])
    np.testing.assert_array_equal(track["P-CH1_x"], [4, 4, 4])
    np.testing.assert_array_equal(
        parse_track(encode_ndi_audio_time()).to_matrix(), [[0.02, 1, 2, 3], [0.04, *[np.nan] * 3]]
    )


def test_ndi_sensors_have_socket_numbers_and_repeated_frames_are_named(caplog):
    data = encode_ndi_wav_time().replace(b"P-CH0", b"A-P02-CH1").replace(b"P-CH1", b"B-P01-CH0")
    track = parse_track(data + data.splitlines()[-1], sensors={"9": "jaw", "4": "velum"})
    assert track.values[0].tolist() == [4, 5, 6, 1, 2, 3] and len(track.times) == 3
    assert "omitted 1 frames that repeat" in caplog.text


def test_mview_sensors_may_end_early_or_be_empty():
    signals = [("TT", 100, np.ones((5, 3))), ("UL", 100, np.ones((4, 3))), ("ML", [], [])]
    data = encode_matlab(
        np.array(signals, [("NAME", object), ("SRATE", object), ("SIGNAL", object)])
    )
    np.testing.assert_array_equal(parse_track(data).values[-2:, 2:], [[1] * 4, [1, *[np.nan] * 3]])


def test_htk_in_both_orders_and_compressed():
    packed = struct.pack(">iihH4f", 9, 50000, 4, 9 | 0x1400, 2, 4, 1, 4)
    packed += (RAMP * [2, 4] - [1, 0]).astype(">i2").tobytes() + b"ck"
    for data in (encode_htk(), encode_htk("<"), packed):
        np.testing.assert_allclose(
            parse_track(data).to_matrix(), np.hstack([RAMP / 200, RAMP, RAMP + 1])
        )


def test_sensor_map_selects_and_axes_permute():
    track = parse_track(
        encode_ag501(), sensors={"3": "jaw", "Ch01": "velum"}, axes="-y, X, z/10", audio_offset=1
    )
    assert track.channels[::3] == ("jaw_x", "velum_x")
    np.testing.assert_allclose(track.to_matrix()[0], [1, -310, 300, 32, -110, 100, 12])


def test_map_names_plain_columns_and_overrides_a_corpus():
    track = parse_track(
        encode_htk(), sensors={"col0": "jaw_x", "col1": "jaw_y"}, axes="x*10,-,y*10"
    )
    assert (track.channels, list(track.values[1])) == (("jaw_x", "jaw_z"), [10, 20])
    assert parse_track(encode_xrmb(), sensors={"t3": "tongue_mid"})["tongue_mid_z"][1] == 10


@pytest.mark.parametrize("axes", ["x,y", "x,x,z", "x,y,w", "x/0,y,z", "-,-,-", "x,y,z,-"])
def test_invalid_axes_are_rejected(axes):
    with pytest.raises(InputError, match="each used once"):
        parse_track(encode_ag501(), axes=axes)


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
@pytest.mark.parametrize("frames", [1, 3, 5000])
@pytest.mark.parametrize("has_deviations", [False, True])
def test_output_formats_round_trip(tmp_path, format, frames, has_deviations):
    values = np.random.default_rng(0).normal(0, 50, (frames, 3))
    values[1:2], values[2:3, 0] = np.nan, np.nan
    times = 0.0125 + np.arange(frames) / 100
    track = Track(
        times, values, ("jaw_x", "jaw_z", "LA"), abs(values) / 9 if has_deviations else None
    )
    write_track(path := tmp_path / f"1 ü.{format}", track, format)
    actual, expected = read_track(path), track.to_matrix()
    expected[:, 0] -= 0.0125 * (format == "htk")
    np.testing.assert_allclose(actual.to_matrix(), expected, rtol=6e-7)
    assert format in ("ark", "htk") or actual.column_names == track.column_names


def test_mview_output_starts_with_audio(tmp_path):
    track = Track(RAMP[:, 0] / 100, RAMP, ("jaw_z",))
    write_track(path := tmp_path / "a.mat", track, "mat", Audio(np.full(9, 0.25, "f4"), 8000))
    elements = scipy.io.loadmat(path)["a"][0]
    assert [element["NAME"][0] for element in elements] == ["AUDIO", "jaw"]
    np.testing.assert_array_equal(elements[1]["SIGNAL"][:, 2], RAMP[:, 0])
    assert read_ema_file(path).audio.samples[0] == 0.25


@pytest.mark.parametrize("format", ["htk", "mat"])
def test_formats_without_times_reject_irregular_frames(tmp_path, format):
    with pytest.raises(InputError, match="evenly spaced"):
        write_track(tmp_path / "out", Track(np.array([0, 1, 2.5, 3, 4]), RAMP, ("a",)), format)
    assert not list(tmp_path.iterdir())
    write_track(tmp_path / "out", Track(np.array([0, 1, 2.1, 3, 5]), RAMP, ("a",)), format)
    expected = [range(6), [0, 1, 2, 3, np.nan, 4]]
    np.testing.assert_array_equal(read_track(tmp_path / "out").to_matrix().T, expected)


def encode_oversized_matlab(compress):
    data = encode_mview("TT", 3, 100).replace(
        struct.pack("<4i", 5, 8, 1, 2), struct.pack("<4i", 5, 8, 9, 2**30), 1
    )
    packed = zlib.compress(data[128:])
    return data[:128] + struct.pack("<II", 15, len(packed)) + packed if compress else data


INVALID_FILES = {
    "declares 999999999999 frames": encode_est(["a"], RAMP, frames=10**12 - 1),
    "declares 6 frames, but 5 follow": encode_est(["a"], RAMP, frames=6, ascii=True),
    "an array declares": encode_oversized_matlab(False),
    "an array declares 9": encode_oversized_matlab(True),
    "neither a matrix nor MVIEW": encode_matlab({"a": 1}),
    "plain matrix": encode_matlab(np.eye(2)),
    "is truncated": encode_ag501()[:-1],
    "not a whole number of frames": encode_ag501().replace(b"00000100", b"99999999"),
    "no known EMA format": struct.pack(">iihH", 2**31 - 1, 1, 32764, 9) + bytes(8),
    "16 sockets": create_socket_frames(16).tobytes(),
    "coil amplitudes": encode_ag501().replace(bytes(15), b"Calf_Channel_0=", 1),
    "not positions in mm": np.random.default_rng(0).bytes(336 * 5),
    "line 4: the row has 20 cells": encode_ndi_wav_time()[:-6],
    "line 2: the row has 16 cells": encode_xrmb()[:-8],
    "is audio": b"RIFF" + bytes(332),
    "is empty": b"",
    "save the file as UTF-8": "time_s,jaw_x\n0,1\n".encode("utf-16-le"),
    "a is inf in frame 0": encode_est(["a"], RAMP + np.inf),
    "a is -3.7e.28 in frame 1": b"time_s,a\n0,1\n1,-3.7E28\n",
}


@pytest.mark.parametrize("message", INVALID_FILES)
def test_invalid_file_is_rejected(message):
    with pytest.raises(InputError, match=message):
        parse_track(INVALID_FILES[message])


def test_huge_file_is_not_read(tmp_path):
    with open(tmp_path / "huge.pos", "wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InputError, match=r"huge\.pos: the file is over 1024 MiB"):
        read_track(tmp_path / "huge.pos")


def test_nothing_is_unpickled():
    np.savez(file := io.BytesIO(), times=np.array([{}]), values=RAMP, channels=["a"])
    with pytest.raises(InputError, match="allow_pickle=False"):
        parse_track(file.getvalue())


VALID_FILES = [
    encode_est(["a_x", "b"], RAMP + np.arange(2), flags=np.ones(5)),
    encode_est(["a_x"], RAMP, ascii=True),
    encode_mview("TR TB TT", 6, 100),
    *(
        encode()
        for encode in (
            encode_ag501,
            encode_ndi_wav_time,
            encode_ndi_audio_time,
            encode_xrmb,
            encode_htk,
            encode_npz,
        )
    ),
    b"time_s;jaw_x;jaw_z\n0;1,5;\n0,01;2;3\n",
    b"key [\n 0 1\n 1 2 ]\n",
]
EDITS = st.tuples(
    st.integers(0, 3000),
    st.integers(0, 4),
    st.binary(max_size=4) | st.text('0123456789-.,;e"\t\n ', max_size=4).map(str.encode),
)


@pytest.mark.filterwarnings("error")
@settings(max_examples=400)
@given(st.sampled_from(VALID_FILES), st.lists(EDITS, min_size=1, max_size=3), st.booleans())
def test_damaged_file_gives_a_valid_track_or_an_input_error(data, edits, keep_size):
    for offset, length, new in edits:
        offset %= len(data)
        data = data[:offset] + new + data[offset + (len(new) if keep_size else length) :]
    try:
        track = parse_track(data)
    except InputError:
        return
    assert track.values.shape == (len(track.times), len(set(track.channels)))
    assert (np.diff(track.times) > 0).all()


@pytest.mark.parametrize("data", VALID_FILES, ids=range(len(VALID_FILES)))
def test_truncation_and_huge_sizes_allocate_little_memory(data):
    """Any number in a text header, and any four aligned bytes, could be a size."""
    changed = [data[:end] for end in range(0, len(data), 1 + len(data) // 60)]
    changed += [
        data[:offset] + b"\x7f\xff\xff\x7f" + data[offset + 4 :] for offset in range(0, 400, 4)
    ]
    numbers = re.finditer(rb"\d+", data[:200])
    changed += [data[: match.start()] + b"9" * 11 + data[match.end() :] for match in numbers]
    tracemalloc.start()
    try:
        for variant in changed:
            with contextlib.suppress(InputError):
                parse_track(variant)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()
