"""Simulation of a corpus as data directories."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pyaai.data.splits import SPLIT_NAMES
from pyaai.formats.palate import write_palate
from pyaai.simulator.options import SimulationOptions
from pyaai.simulator.speaker import Speaker
from pyaai.simulator.utterance import draw_prompt, simulate_recording
from pyaai.tables.datadir import Utterance, write_data_dir
from pyaai.utils.files import write_text
from pyaai.utils.progress import show_progress


def simulate_corpus(root: Path, options: SimulationOptions) -> None:
    """Write train, dev and test under `root`. All speakers read the same prompts."""
    for split in SPLIT_NAMES:
        _simulate_split(root / split, split, options)


def _simulate_split(directory: Path, split: str, options: SimulationOptions) -> None:
    def create_rng(*spawn_key: int) -> np.random.Generator:
        # One generator per speaker, prompt and recording, so that a larger corpus contains a
        # smaller one with the same seed.
        return np.random.default_rng(np.random.SeedSequence(options.seed, spawn_key=spawn_key))

    speakers = {
        f"sim{number}": Speaker.draw(number, create_rng(number))
        for number in range(1, options.speakers + 1)
    }
    prompt_count, split_index = getattr(options, split), SPLIT_NAMES.index(split)
    ctm_lines: list[str] = []

    def iter_utterances() -> Iterator[Utterance]:
        for number in range(1, prompt_count + 1):
            prompt, text = f"{split}{number:05}", draw_prompt(create_rng(split_index, number))
            for speaker_index, (name, speaker) in enumerate(speakers.items()):
                key, rng = f"{name}-{prompt}", create_rng(split_index, number, speaker_index)
                recording = simulate_recording(text, speaker, rng)
                ctm_lines.extend(
                    f"{key} 1 {start:.3f} {duration:.3f} {phone}\n"
                    for phone, start, duration in recording.phones
                )
                yield Utterance(key, name, recording.audio, recording.track, text, prompt)

    total = prompt_count * len(speakers)
    utterances = show_progress(iter_utterances(), desc=f"simulating {split}", total=total)
    write_data_dir(directory, utterances, simulated=True)
    ctm_lines.sort(key=lambda line: line.split()[0])
    write_text(directory / "phones.ctm", "".join(ctm_lines))
    for name, speaker in speakers.items():
        write_palate(directory / "palate" / f"{name}.csv", speaker.get_palate())
