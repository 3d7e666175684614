"""Miniature corpora in their distributed layouts, with simulated speech inside.

The files are written from the formats' descriptions, without the toolkit's own writers.
"""

import functools
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from pyaai.simulator.speaker import Speaker
from pyaai.simulator.utterance import simulate_recording

SENSORS = ("upper_lip", "lower_lip", "jaw", "tongue_tip", "tongue_mid", "tongue_back")
PROMPTS = ("ba1 shu2 li3", "mi4 tao1 ke2", "si3 gu4 nan1", "lu2 xia1 de4", "fei1 qu3 wo2")
# Right ear, left ear and nose.
REFERENCES = np.array([[-110.0, -70, 10], [-110, 70, 10], [-15, 0, 75]])
BITE_PLATE = np.array([[0.0, 0, 0], [-35, 20, 0], [-35, -20, 0]])


def draw_speaker(number):
    return Speaker.draw(number, np.random.default_rng(number))


@functools.cache
def simulate_utterance(number, speaker=1):
    """Return ground truth: `sample_ema(rate)` gives times and (frames, sensors, xyz) in mm."""
    text = " ".join([PROMPTS[number % len(PROMPTS)], PROMPTS[number // 2 % len(PROMPTS)]])
    recording = simulate_recording(
        text, draw_speaker(speaker), np.random.default_rng([number, speaker])
    )
    track, samples = recording.track, recording.audio.samples

    def sample_ema(rate):
        times = np.arange(0, track.times[-1], 1 / rate)
        x, z = ([np.interp(times, track.times, track[f"{s}_{a}"]) for s in SENSORS] for a in "xz")
        return times, np.transpose([x, np.full_like(x, 1.5), z], (2, 1, 0))

    def sample_audio(rate):
        return soxr.resample(samples, 16000, rate)

    return SimpleNamespace(text=text, track=track, sample_ema=sample_ema, sample_audio=sample_audio)


def create_parent(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_est(path, times, channels):
    names = "".join(f"Channel_{i} {name}\n" for i, (name, _) in enumerate(channels))
    header = (
        f"EST_File Track\nDataType binary\nByteOrder 01\nNumFrames {len(times)}\n"
        f"NumChannels {len(channels)}\nBreaksPresent true\n{names}EST_Header_End\n"
    )
    columns = np.broadcast_arrays(times, 1, *(values for _, values in channels))
    create_parent(path).write_bytes(
        header.encode() + np.column_stack(columns).astype("<f4").tobytes()
    )


def write_mview(path, audio, audio_rate, signals, rate, sentence=""):
    elements = [("AUDIO", audio_rate, audio[:, None], sentence)]
    elements += [(name, rate, signal.astype(np.float32), "") for name, signal in signals]
    fields = [(name, object) for name in ("NAME", "SRATE", "SIGNAL", "SENTENCE")]
    savemat(create_parent(path), {path.stem: np.array([elements], fields)})


def write_ag501(path, positions):
    frames = np.zeros((len(positions), 16, 7), "<f4")
    frames[:, : positions.shape[1]] = np.pad(positions, [(0, 0), (0, 0), (0, 4)], constant_values=1)
    header = b"AG50xDATA_V003\n00004096\nNumberOfChannels=16\nSamplingFrequencyHz=250\n"
    create_parent(path).write_bytes(header.ljust(4096, b"\0") + frames.tobytes())


def write_mocha(root):
    for speaker_number, speaker in enumerate(("fsew0", "msak0"), 1):
        for n in range(1, 7):
            times, mm = simulate_utterance(n, speaker_number).sample_ema(500)
            coils = dict(zip(("ul", "ll", "li", "tt", "tb", "td"), mm.swapaxes(0, 1), strict=True))
            coils["v"] = coils["td"] / 5 + [-50, 0, 10]
            channels = [
                (f"{coil}_{axis}".replace(f"****_{axis}", "****"), scale * point[..., column])
                for coil_group in ("ui li ul ll tt", "tb td v **** bn")
                for axis, column, scale in (("x", 0, -100), ("y", 2, 100))
                for coil, point in ((c, coils.get(c, np.ones(3))) for c in coil_group.split())
            ]
            stem = root / speaker / f"{speaker}_{n:03}"
            write_est(stem.with_suffix(".ema"), times, channels)
            soundfile.write(
                f"{stem}.wav",
                simulate_utterance(n, speaker_number).sample_audio(16000),
                16000,
                format="NIST",
            )
            stem.with_suffix(".lab").write_text("0 0.25 sil\n0.25 0.5 b\n")
        write_est(root / speaker / f"{speaker}_palate.ema", times, channels)


def write_mngu0(root):
    for n in range(1, 8):
        stem, (times, mm) = f"mngu0_s1_{n:04}", simulate_utterance(n).sample_ema(200)
        coils = zip(
            ("upperlip", "lowerlip", "jaw", "T1", "T2", "T3"), mm.T.swapaxes(0, 1) / 10, strict=True
        )
        channels = [
            (f"{coil}_{name}", values)
            for coil, (x, y, z) in coils
            for name, values in (("px", y), ("py", -x), ("pz", z), ("rms", 1))
        ]
        write_est(root / f"mngu0_s1_ema_basic_1.1.0/{stem}.ema", times, [*channels, ("taxdist", 0)])
        write_est(root / f"mngu0_s1_ema_norm_1.0.1/{stem}.ema", times[:9], [("T3_x", 0)])
        wave = create_parent(root / f"mngu0_s1_wav_16kHz_1.1.0/{stem}.wav")
        soundfile.write(wave, simulate_utterance(n).sample_audio(16000), 16000)
        create_parent(root / f"mngu0_s1_lab_1.1.1/{stem}.lab").write_text(
            "#\n0.25 26 #\n0.5 26 b\n"
        )
        text = simulate_utterance(n).text
        features = f'Features max_id 9 ; type Text ; iform "\\"{text}.\\"" ; filename x ;\n'
        create_parent(root / f"mngu0_s1_lab_1.1.1/{stem}.utt").write_text(features)
    for name, numbers in (("train", (2, 3, 4, 6)), ("validation", (5,)), ("test", (1,))):
        stems = "".join(f"mngu0_s1_{n:04}\n" for n in numbers)
        create_parent(root / f"mngu0_s1_ema_filesets_1.0.0/{name}files.txt").write_text(stems)


def write_hprc(root):
    for speaker_number, speaker in enumerate(("F01", "M01"), 1):
        recordings = [(n, "R01_N") for n in range(1, 7)] + [(2, "R02_N"), (3, "R01_F")]
        for n, suffix in recordings:
            utterance = simulate_utterance(n, speaker_number)
            signals = np.pad(utterance.sample_ema(100)[1], [(0, 0), (0, 0), (0, 3)]).swapaxes(0, 1)
            named_signals = list(zip(("UL", "LL", "JAW", "TT", "TB", "TR"), signals, strict=True))
            named_signals += [("ML", signals[0] + 20)] * (speaker == "M01")
            path = root / speaker / f"data/{speaker}_B01_S{n:02}_{suffix}.mat"
            write_mview(
                path, utterance.sample_audio(44100), 44100, named_signals, 100, utterance.text
            )
        palate = np.insert(draw_speaker(speaker_number).get_palate(), 1, 0, axis=1)
        savemat(path.with_name(f"{speaker}_palate.mat"), {f"{speaker}_palate": palate})


def write_usc_timit(root):
    """Write two sentences per file. As in the corpus, the EMA leads the audio by 22 ms."""
    rate = 100.08
    for speaker_number, speaker in enumerate(("F1", "M3"), 1):
        for first in (1, 6, 11, 26):
            pair = (
                simulate_utterance(first, speaker_number),
                simulate_utterance(first + 1, speaker_number),
            )
            audio = [utterance.sample_audio(22050) for utterance in pair]
            starts = [0, len(audio[0]) / 22050]
            times = np.arange(0, sum(map(len, audio)) / 22050, 1 / rate)
            source_times, mm = zip(*(utterance.sample_ema(250) for utterance in pair), strict=True)
            source_times, mm = (
                np.concatenate([source_times[0], source_times[1] + starts[1]]),
                np.vstack(mm),
            )
            signals = np.apply_along_axis(
                functools.partial(np.interp, times + 0.022, source_times), 0, mm
            )
            names = ("UL", "LL", "JAW", "TT", "TB", "TD")
            named_signals = list(zip(names, signals[:, :, [0, 2, 1]].swapaxes(0, 1), strict=True))
            directory = root / "USC-TIMIT/EMA/Data" / speaker
            stem = f"usctimit_ema_{speaker.lower()}_{first:03}_{first + 4:03}"
            write_mview(
                directory / f"mat/{stem}.mat", np.hstack(audio), 22050, named_signals[::-1], rate
            )
            (directory / f"mat/._{stem}.mat").touch()
            rows = []
            for number, utterance, start in zip((first, first + 1), pair, starts, strict=True):
                words, span = utterance.text.split(), utterance.track.times[-1] + 0.004
                edges = start + np.linspace(0.1, span - 0.1, len(words) + 1)
                rows.append(f"{start},{edges[0]},sil,,,\n")
                rows += [
                    f"{a},{b},ah,{word},{', '.join(words)},{number}\n"
                    for a, b, word in zip(edges, edges[1:], words, strict=False)
                ]
            stem = stem.replace("ema", "mri") if speaker == "M3" else stem
            create_parent(directory / f"trans/{stem}.trans").write_text("".join(rows))


def write_xrmb(root):
    for speaker_number, speaker in enumerate(("JW11", "JW12"), 1):
        for n, stem in [*((n, f"tp{n:03}") for n in range(1, 7)), (6, "TP006_2")]:
            times, mm = simulate_utterance(n, speaker_number).sample_ema(1e6 / 6866)
            ul, ll, jaw, tip, mid, back = mm[:, :, [0, 2]].swapaxes(0, 1) * 1000
            pellets = [ul, ll, tip, mid, (mid + back) / 2, back, jaw, np.full_like(jaw, 1e6)]
            rows = np.column_stack([times * 1e6, *pellets]).round()
            rows[:6, 1:] = rows[50:53, 5:7] = 1e6
            rows[100:140, 7:9] = 1e6 if n in (4, 6) else rows[100:140, 7:9]
            np.savetxt(create_parent(root / speaker / f"{stem}.txy"), rows, "%d", "\t", "\r\n")
            soundfile.write(
                root / speaker / f"{stem}.wav",
                simulate_utterance(n, speaker_number).sample_audio(21739),
                21739,
            )
            words = ["sp", *simulate_utterance(n, speaker_number).text.split()]
            items = "".join(f'{i / 10}\n{(i + 1) / 10}\n"{w}"\n' for i, w in enumerate(words))
            grid = '"ooTextFile"\n"TextGrid"\n0\n1\n<exists>\n1\n"IntervalTier"\n"word"\n0\n1\n7\n'
            create_parent(root / "labels" / speaker / f"{stem}.TextGrid").write_text(grid + items)
        np.savetxt(
            root / speaker / "PAL.DAT", draw_speaker(speaker_number).get_palate() * 1000, "%d"
        )


def add_head_movement(points, seed):
    """Apply a time-varying rotation and translation to (frames, sensors, 3) `points`."""
    rng = np.random.default_rng(seed)
    sway = np.sin(np.arange(len(points)) / 40)[:, None]
    rotations = Rotation.from_rotvec([0.1, -0.2, 1.2] + rng.normal(0, 0.05, 3) * (1 + sway))
    return (
        points @ rotations.as_matrix().mT + ([20, -10, -70] + rng.normal(0, 4, 3) * sway)[:, None]
    )


def write_ag501_session(root, speaker_number=1):
    """Sweep 1 is the bite plate and 2 a palate trace; 3 to 12 are five prompts, recorded twice."""

    def write(number, points, audio):
        head = np.broadcast_to(REFERENCES, (len(points), 3, 3))
        for directory in ("pos", "rawpos"):
            measured = add_head_movement(np.hstack([head, points]), number)
            write_ag501(root / f"{directory}/{number:04}.pos", measured)
        soundfile.write(create_parent(root / f"wav/{number:04}.wav"), audio, 48000)

    write(1, np.tile(BITE_PLATE, (100, 1, 1)), np.zeros(19200))
    write(2, simulate_utterance(2, speaker_number).sample_ema(250)[1], np.zeros(19200))
    for n in range(3, 13):
        write(
            n,
            simulate_utterance(n, speaker_number).sample_ema(250)[1],
            simulate_utterance(n, speaker_number).sample_audio(48000),
        )


@pytest.fixture(scope="session")
def get_truth():
    return simulate_utterance


@pytest.fixture
def write_miniature(tmp_path):
    """Write the corpus `name`, and return its directory."""

    def write(name, directory="the corpus", **options):
        writers = {
            "mocha": write_mocha,
            "mngu0": write_mngu0,
            "hprc": write_hprc,
            "usc_timit": write_usc_timit,
            "xrmb": write_xrmb,
            "ag501": write_ag501_session,
        }
        writers[name.replace("-", "_")](tmp_path / directory, **options)
        return tmp_path / directory

    return write


@pytest.fixture
def link_real_sample(shared, tmp_path):
    """Link one real recording as three sentences of two speakers, and return the directory."""
    layouts = {
        "mocha": ("fsew0_001", "{0}/{0}_00{1}", ("fsew0", "msak0")),
        "xrmb": ("jw11_tp005", "{0}/tp00{1}", ("JW11", "JW12")),
        "hprc": ("F01_B01_S01_R01_N", "{0}/data/{0}_B01_S0{1}_R01_N", ("F01", "M01")),
    }

    def link_sample(sample):
        stem, layout, speakers = layouts[sample.partition("/")[0]]
        files = (shared / "samples" / sample).glob(f"{stem}.*")
        for file, speaker, number in itertools.product(files, speakers, (1, 2, 6)):
            create_parent(
                tmp_path / "real" / (layout.format(speaker, number) + file.suffix)
            ).symlink_to(file)
        return tmp_path / "real"

    return link_sample


@pytest.fixture
def lexicon(tmp_path):
    """Write a lexicon of the miniatures' words."""
    words = " ".join(PROMPTS).split()
    path = tmp_path / "lexicon.txt"
    path.write_text("".join(f"{word.upper()} {' '.join(word[:-1])}\n" for word in words))
    return path
