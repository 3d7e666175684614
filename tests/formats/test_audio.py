import io
import os
import resource
import struct
import sys
import threading

import av
import numpy as np
import pytest
import soundfile

from pyaai.errors import InputError
from pyaai.formats.audio import (
    Audio,
    encode_wav,
    measure_audio,
    open_audio_stream,
    read_audio,
    select_channel,
    write_audio,
)

RATE = 16000
TIME = np.arange(4 * RATE) / RATE
TONE = (np.rint(9000 * np.sin(np.arange(4 * RATE) * 0.1)) / 32768).astype(np.float32)
SYLLABLES = (TONE * np.sin(2 * np.pi * 2 * TIME) ** 4).astype(np.float32)
NOISE = np.random.default_rng(0).normal(0, SYLLABLES.std(), len(TIME)).astype(np.float32)
SNDFILE_ENCODINGS = [
    ("WAV", "PCM_16", "FILE"),
    ("WAV", "PCM_16", "BIG"),
    ("WAV", "PCM_24", "FILE"),
    ("WAV", "FLOAT", "FILE"),
    ("WAVEX", "PCM_24", "FILE"),
    ("RF64", "PCM_16", "FILE"),
    ("NIST", "PCM_16", "LITTLE"),
    ("NIST", "PCM_16", "BIG"),
    ("FLAC", "PCM_16", "FILE"),
    ("AIFF", "PCM_16", "FILE"),
    ("W64", "PCM_16", "FILE"),
    ("AU", "PCM_16", "FILE"),
    ("OGG", "VORBIS", "FILE"),
    ("MP3", "MPEG_LAYER_III", "FILE"),
]
# The container, the codec, whether the writer could seek, and the container's options.
PYAV_ENCODINGS = {
    "mp3": ("mp3", "libmp3lame", True, {}),
    "mp3 without a header": ("mp3", "libmp3lame", False, {}),
    "flac of unknown length": ("flac", "flac", False, {}),
    "mp2": ("mp2", "mp2", True, {}),
    "m4a": ("ipod", "aac", True, {}),
    "apple lossless": ("ipod", "alac", True, {}),
    "fragmented mp4": ("mp4", "aac", False, {"movflags": "empty_moov", "frag_duration": "500000"}),
    "adts": ("adts", "aac", False, {}),
    "webm": ("webm", "libopus", True, {}),
    "webm from a browser": ("webm", "libopus", False, {"live": "1"}),
    "opus": ("ogg", "libopus", False, {}),
    "wavpack": ("wv", "wavpack", True, {}),
}


class UnseekableBuffer(io.BytesIO):
    def seekable(self):
        return False


def encode_with_pyav(container, codec, is_seekable, options, samples=SYLLABLES):
    buffer = io.BytesIO() if is_seekable else UnseekableBuffer()
    with av.open(buffer, "w", container, container_options=options) as output:
        stream = output.add_stream(codec, RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        output.mux(stream.encode(frame) + stream.encode(None))
    return buffer.getvalue()


def encode_with_sndfile(samples, format="WAV", **options):
    soundfile.write(buffer := io.BytesIO(), samples, RATE, format=format, **options)
    return buffer.getvalue()


def read_stream(recording, channel=0):
    with open_audio_stream(recording, channel) as stream:
        return Audio(np.concatenate(list(stream.blocks)), stream.rate)


def patch_wav_sizes(data, riff_size, data_size):
    patched = bytearray(data)
    struct.pack_into("<I", patched, 4, riff_size)
    struct.pack_into("<I", patched, data.index(b"data") + 4, data_size)
    return bytes(patched)


@pytest.fixture(params=SNDFILE_ENCODINGS, ids="-".join)
def stereo_file(request, tmp_path):
    """The tone and its negative, in a file named .wav whatever its format, and a tolerance."""
    format, subtype, endian = request.param
    samples = np.column_stack([TONE, -TONE])
    if subtype.startswith("PCM"):
        samples = (samples * 32768).astype(np.int16)
    soundfile.write(tmp_path / "a.wav", samples, RATE, subtype, endian, format)
    return tmp_path / "a.wav", 0.05 if format in ("OGG", "MP3") else 0


@pytest.fixture(scope="module", params=PYAV_ENCODINGS)
def compressed(request):
    return encode_with_pyav(*PYAV_ENCODINGS[request.param])


def test_every_encoding_decodes_to_the_samples(stereo_file):
    path, tolerance = stereo_file
    assert measure_audio(path) == (len(TONE), RATE)
    for audio in read_audio(path, 1), read_audio(path.read_bytes(), 1), read_stream(path, 1):
        assert audio.rate == RATE and audio.samples.dtype == np.float32
        np.testing.assert_allclose(audio.samples[999:-999], -TONE[999:-999], atol=tolerance)
    segment = read_audio(path, span=(0.5, 0.75)).samples
    np.testing.assert_allclose(segment, TONE[8000:12000], atol=tolerance)


@pytest.mark.parametrize("read", [read_audio, measure_audio, read_stream])
def test_truncated_file_is_rejected(stereo_file, read):
    path, _ = stereo_file
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 9 // 10])
    with pytest.raises(InputError, match=r"a\.wav: the .*truncated"):
        read(path)


def test_compressed_audio_decodes_to_its_end(compressed, tmp_path):
    (path := tmp_path / "recording").write_bytes(compressed)
    audio = read_audio(path)
    # Without a header that states it, the encoder's delay remains in the audio.
    assert 3.99 < audio.duration < 4.15
    assert audio.samples.std() == pytest.approx(SYLLABLES.std(), rel=0.1)
    assert measure_audio(path) == (len(audio.samples), audio.rate)
    for recording in path, compressed:
        np.testing.assert_array_equal(read_stream(recording).samples, audio.samples)
        segment = read_audio(recording, span=(2, 3)).samples
        np.testing.assert_array_equal(segment, audio.samples[2 * audio.rate : 3 * audio.rate])


@pytest.mark.parametrize("fraction", [0.313, 0.622, 0.933])
def test_truncated_compressed_audio_is_rejected(compressed, fraction):
    with pytest.raises(InputError, match="truncated"):
        read_audio(compressed[: int(len(compressed) * fraction)])


def test_variable_bit_rate_mp3_without_a_header_is_read_to_its_end():
    samples = np.concatenate([NOISE[:RATE], np.zeros(3 * RATE)])
    data = encode_with_sndfile(samples, "MP3", bitrate_mode="VARIABLE", compression_level=0.5)
    assert 4 <= read_audio(data.replace(b"Xing", bytes(4))).duration < 4.2


def test_mp3_truncated_between_frames_is_detected_from_its_header():
    data = encode_with_pyav(*PYAV_ENCODINGS["mp3"])
    with av.open(io.BytesIO(data)) as container:
        offsets = [packet.pos for packet in container.demux()]
    with pytest.raises(InputError, match=r"truncated .*100 of \d+ MP3 frames"):
        read_audio(data[: offsets[100]])


def test_mp3_tags_and_concatenation_lose_no_frame():
    data = encode_with_pyav(*PYAV_ENCODINGS["mp3 without a header"])
    sample_count = len(read_audio(data).samples)
    ape_header = b"APETAGEX" + struct.pack("<II16x", 2000, 3032)
    ape_tag = ape_header + np.random.default_rng(0).bytes(3000) + ape_header
    for tag in b"TAG" + bytes(125), ape_tag, bytes(700), b"trailing text\n":
        assert len(read_audio(data + tag).samples) == sample_count
    assert len(read_audio(data + data).samples) == 2 * sample_count


def test_ogg_needs_no_end_of_stream_flag_but_every_page():
    data = encode_with_pyav(*PYAV_ENCODINGS["opus"])
    pages = [b"OggS" + page for page in data.split(b"OggS")[1:]]
    assert 2.9 < read_audio(b"".join(pages[:-1])).duration < 4.01
    with pytest.raises(InputError, match="damaged"):
        read_audio(b"".join(pages[:3] + pages[4:]))


def test_segment_cache_notices_a_replaced_file(tmp_path):
    for scale in 1, 0.5:
        data = encode_with_pyav(*PYAV_ENCODINGS["flac of unknown length"], scale * SYLLABLES)
        (tmp_path / "a.flac").write_bytes(data)
        segment = read_audio(tmp_path / "a.flac", span=(0, 1)).samples
        np.testing.assert_allclose(segment, scale * SYLLABLES[:RATE], atol=1e-4)


def test_segment_of_compressed_audio_from_a_named_pipe(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    data = encode_with_pyav(*PYAV_ENCODINGS["opus"])
    threading.Thread(target=fifo.write_bytes, args=[data], daemon=True).start()
    assert read_audio(fifo, span=(1, 2)).duration == 1


def test_full_temporary_directory_is_not_attributed_to_the_input(run_tool, tmp_path):
    (tmp_path / "a.m4a").write_bytes(encode_with_pyav(*PYAV_ENCODINGS["m4a"]))
    (tmp_path / "segments").write_text("u r 0 1\n")
    result = run_tool(
        *("audio-copy", "--segments", "segments", "scp,p:-", "ark:/dev/null"),
        stdin=b"r a.m4a\n",
        check=False,
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert result.returncode == 1 and "a.m4a" not in result.stderr
    assert f"{tmp_path}: the temporary directory is full" in result.stderr


def test_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio("a.wav", Audio(TONE, RATE))
    with pytest.raises(InputError, match="not audio"):
        read_audio(b"ffconcat version 1.0\nfile a.wav\n")


def test_wav_and_flac_do_not_import_pyav(run_tool, tmp_path):
    paths = [tmp_path / "a.wav", tmp_path / "a.flac"]
    for path in paths:
        soundfile.write(path, TONE, RATE)
    program = (
        "import sys; from pyaai.formats.audio import read_audio;"
        "print([read_audio(path).duration for path in sys.argv[1:]], 'av' in sys.modules)"
    )
    assert run_tool(sys.executable, "-c", program, *paths).stdout == b"[4.0, 4.0] False\n"


@pytest.mark.parametrize(
    ("riff_size", "data_size"),
    [
        (0, 0),
        (36, 0),
        (2**32 - 1, 2**32 - 1),
        (0x7FFFF024, 0x7FFFF000),
        (0x7FFFF048, 0x7FFFEFFF),
        (0x7FFF0024, 0x7FFF0000),
        (128_080, 128_044),
        (128_036, 256_000),
        (128_036, 64_000),
        (128_036, 0),
    ],
)
def test_wrong_wav_sizes_are_not_truncation(riff_size, data_size):
    data = patch_wav_sizes(encode_wav(Audio(TONE, RATE)), riff_size, data_size)
    np.testing.assert_array_equal(read_audio(data).samples, TONE)


@pytest.mark.parametrize("data_size", [128_000, 128_044])
def test_chunk_after_the_samples_is_not_audio(data_size):
    data = encode_wav(Audio(TONE, RATE)) + b"LIST" + struct.pack("<I", 60) + b"INFO" + bytes(56)
    data = patch_wav_sizes(data, len(data) - 8, data_size)
    np.testing.assert_array_equal(read_audio(data).samples, TONE)


@pytest.mark.parametrize("format", ["HTK", "IRCAM", "CAF"])
def test_other_formats_of_libsndfile_are_read(format):
    data = encode_with_sndfile((TONE * 32768).astype(np.int16), format, subtype="PCM_16")
    np.testing.assert_array_equal(read_audio(data).samples, TONE)


@pytest.mark.parametrize("container", ["wav", "caf"])
def test_pcm_of_unknown_length_is_read(container):
    data = encode_with_pyav(container, "pcm_s16le", False, {}, TONE)
    np.testing.assert_array_equal(read_audio(data).samples, TONE)


def test_aiff_from_a_pipe_is_read():
    data = bytearray(encode_with_sndfile((TONE * 32768).astype(np.int16), "AIFF"))
    struct.pack_into(">I", data, data.index(b"SSND") + 4, 0x7F000008)
    np.testing.assert_array_equal(read_audio(bytes(data)).samples, TONE)


def test_errors_name_the_file_and_the_cause(tmp_path):
    soundfile.write(tmp_path / "nan.wav", np.array([0, np.nan]), RATE, "FLOAT")
    soundfile.write(tmp_path / "silent.wav", np.zeros(0), RATE)
    (tmp_path / "text.wav").write_text("not audio at all")
    (tmp_path / "empty.wav").touch()
    (tmp_path / "shorten.wav").write_bytes(b"NIST_1A\n 1024\nsample_coding -s26 pcm,shorten\n")
    causes = {
        "nan": "NaN",
        "silent": "no samples",
        "text": "not audio",
        "empty": "not audio",
        "shorten": "sph2pipe",
        "absent": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=rf"{name}\.wav: .*{cause}"):
            read_audio(tmp_path / f"{name}.wav")


def test_segment_and_channel_must_exist():
    data = encode_wav(Audio(TONE, RATE))
    assert read_audio(data, span=(3, 4.4)).duration == read_audio(data, span=(3, -1)).duration == 1
    for options in ({"span": (3, 4.6)}, {"span": (4, 4.1)}, {"channel": 1}, {"channel": -1}):
        with pytest.raises(InputError, match="has no"):
            read_audio(data, **options)


UNUSED_CHANNELS = {
    "digital silence": 0 * NOISE,
    "offset": 0 * NOISE + 0.01,
    "noise 45 dB lower": NOISE / 178,
    "noise 20 dB lower": NOISE / 10,
    "hum": 0.002 * np.sin(2 * np.pi * 50 * TIME),
    "rumble": np.convolve(NOISE, np.ones(200) / 1000, "same"),
    "noise after padding": NOISE / 100 * (TIME > 1),
    "noise with a click": NOISE / 100 + 0.5 * (np.abs(TIME - 1) < 0.002),
    "noise with crosstalk": NOISE / 100 + SYLLABLES / 300,
}


@pytest.mark.parametrize("name", UNUSED_CHANNELS)
def test_unused_channel_is_rejected_by_every_reader(name):
    samples = np.column_stack([UNUSED_CHANNELS[name], SYLLABLES]).astype(np.float32)
    wav, ogg = encode_with_sndfile(samples), encode_with_sndfile(samples, "OGG")
    for read in (
        lambda channel: select_channel(samples, RATE, channel),
        lambda channel: read_audio(wav, channel),
        lambda channel: read_audio(wav, channel, (1.5, 2.5)),
        lambda channel: read_audio(ogg, channel, (1.5, 2.5)),
        lambda channel: read_stream(wav, channel),
    ):
        with pytest.raises(InputError, match=r"channel 0 .* --channel 1"):
            read(0)
        assert read(1).samples.std() > 0.05


@pytest.mark.parametrize(
    "channels",
    [
        (SYLLABLES / 100, 3 * TONE),
        (SYLLABLES / 30 + NOISE / 300, SYLLABLES),
        (SYLLABLES + 2 * NOISE, SYLLABLES),
        (SYLLABLES, np.nan * TIME),
        (0 * TIME, 0 * TIME),
    ],
    ids=["beside a loud tone", "quiet microphone", "noisy speech", "beside NaN", "all silent"],
)
def test_used_channel_is_accepted(channels):
    audio = select_channel(np.column_stack(channels), RATE)
    np.testing.assert_array_equal(audio.samples, channels[0])


def test_pause_in_a_conversation_is_not_an_unused_channel(caplog):
    turns = np.column_stack([SYLLABLES * (TIME < 2), SYLLABLES * (TIME >= 2)])
    assert not read_audio(encode_with_sndfile(turns), 0, (2.5, 3.5)).samples.any()
    assert "from 2.5 to 3.5 s, channel 0 is silent" in caplog.text


def test_writing_is_exact_and_never_clips(tmp_path, caplog):
    write_audio(tmp_path / "a.wav", Audio(TONE, RATE))
    np.testing.assert_array_equal(soundfile.read(tmp_path / "a.wav")[0], TONE)
    write_audio(tmp_path / "a.wav", Audio(10 * TONE, RATE))
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.wav")[0], TONE / TONE.max(), atol=1e-4)
    assert "attenuated" in caplog.text
