"""A simulated recording session in the file layout of a Carstens AG501 articulograph."""

from pathlib import Path

import numpy as np

from pyaai.errors import InputError
from pyaai.formats.audio import Audio, write_audio
from pyaai.formats.sensors import TONGUE
from pyaai.simulator.movement import FRAME_RATE
from pyaai.simulator.options import SessionOptions
from pyaai.simulator.speaker import Speaker
from pyaai.simulator.synthesis import SAMPLE_RATE
from pyaai.simulator.utterance import draw_prompt, simulate_recording
from pyaai.tables.datadir import SIMULATED_NOTE
from pyaai.utils.arrays import Matrix
from pyaai.utils.files import atomic_output, write_text
from pyaai.utils.progress import show_progress

SPEECH_SENSORS = ("upper_lip", "lower_lip", "jaw", *TONGUE)
# In mm: the right mastoid, the left mastoid and the bridge of the nose.
REFERENCE_POSITIONS = np.array([[-110.0, -70, 10], [-110, 70, 10], [-15, 0, 75]])
# In mm: the front, left and right sensors of the bite plate.
BITE_PLATE_POSITIONS = np.array([[0.0, 0, 0], [-35, 20, 0], [-35, -20, 0]])
REPETITION_COUNT = 2
SOCKET_COUNT, VALUES_PER_SOCKET, HEADER_BYTES = 16, 7, 4096


def simulate_session(directory: Path, options: SessionOptions) -> int:
    """Write a session to `directory`, which must be new or empty, and return its sweep count."""
    if directory.exists() and any(directory.iterdir()):
        raise InputError(f"{directory} is not empty; give a new directory")
    rng = np.random.default_rng(options.seed)
    speaker = Speaker.draw(1, rng)
    write_text(directory / "simulated", SIMULATED_NOTE)
    palate = np.repeat(np.insert(speaker.get_palate(), 1, 0, axis=1), 4, axis=0)
    bite_plate = np.tile(BITE_PLATE_POSITIONS, (FRAME_RATE, 1, 1))
    for number, positions in enumerate((bite_plate, palate[:, None]), 1):
        silence = np.zeros(len(positions) * SAMPLE_RATE // FRAME_RATE, np.float32)
        _write_sweep(directory, number, positions, Audio(silence, SAMPLE_RATE), rng)
    prompts = dict(
        enumerate([draw_prompt(rng) for _ in range(options.prompts)] * REPETITION_COUNT, 3)
    )
    for number, prompt in show_progress(prompts.items(), desc="simulating"):
        recording = simulate_recording(prompt, speaker, rng)
        x, z = ([recording.track[f"{sensor}_{axis}"] for sensor in SPEECH_SENSORS] for axis in "xz")
        _write_sweep(
            directory, number, np.transpose([x, np.zeros_like(x), z]), recording.audio, rng
        )
    lines = (f"{number:04} {prompt}\n" for number, prompt in prompts.items())
    write_text(directory / "prompts.txt", "".join(lines))
    return max(prompts)


def _write_sweep(
    directory: Path, number: int, positions: Matrix, audio: Audio, rng: np.random.Generator
) -> None:
    """Write (frames, sensors, 3) `positions` in mm, after adding references and head movement."""
    from scipy.spatial.transform import Rotation

    frame_count = len(positions)
    points = np.hstack([np.tile(REFERENCE_POSITIONS, (frame_count, 1, 1)), positions])
    sway = np.sin(np.arange(frame_count) / FRAME_RATE * np.pi)[:, None]
    rotations = Rotation.from_rotvec([0.1, -0.2, 1.2] + rng.normal(0, 0.04, 3) * sway)
    translations = [20, -10, -70] + rng.normal(0, 3, 3) * sway
    frames = np.zeros((frame_count, SOCKET_COUNT, VALUES_PER_SOCKET), "<f4")
    rotated = np.einsum("fij,fsj->fsi", rotations.as_matrix(), points)
    frames[:, : points.shape[1], :3] = rotated + translations[:, None]
    header = (
        f"AG50xDATA_V003\n{HEADER_BYTES:08}\nNumberOfChannels={SOCKET_COUNT}\n"
        f"SamplingFrequencyHz={FRAME_RATE}\n"
    )
    with atomic_output(directory / f"pos/{number:04}.pos") as file:
        file.write(header.encode().ljust(HEADER_BYTES, b"\0") + frames.tobytes())
    write_audio(directory / f"wav/{number:04}.wav", audio)
