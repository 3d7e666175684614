from dataclasses import replace

import numpy as np
import pytest

from pyaai.evaluation.result_tables import write_results
from pyaai.evaluation.results import TableOptions, gather_results
from pyaai.evaluation.score_files import read_scores, write_scores
from pyaai.evaluation.scores import Scorer
from pyaai.simulator.speaker import Speaker
from pyaai.simulator.utterance import draw_prompt, simulate_recording
from pyaai.tables.datadir import Utterance, write_data_dir
from pyaai.tables.writer import TableWriter
from pyaai.utils.files import write_text

MARKUP_KEY = '<b>&"'
UTTERANCE_ERRORS_MM = [0.1, 0.5, 0.3, 0.2, 0.4]


@pytest.fixture(scope="session")
def markup_key():
    """An utterance key that a page must escape."""
    return MARKUP_KEY


@pytest.fixture(scope="session")
def utterances():
    """Five simulated utterances of two speakers, each with its (label, start, duration) phones."""
    pairs = []
    for index, key in enumerate(["a-1", "a-2", MARKUP_KEY, "b-1", "b-2"]):
        rng, speaker_number = np.random.default_rng(index), 1 + (index > 2)
        speaker = Speaker.draw(speaker_number, np.random.default_rng(speaker_number))
        recording = simulate_recording(draw_prompt(rng), speaker, rng)
        text = "</script><i>$x_{$" if key == MARKUP_KEY else "你好"
        utterance = Utterance(key, "ab"[speaker_number - 1], recording.audio, recording.track, text)
        pairs.append((utterance, recording.phones))
    return pairs


@pytest.fixture(scope="session")
def write_work_results():
    """Write results.tsv from all scores in a work directory."""

    def write(work, **options):
        score_sets = [s for path in sorted(work.rglob("scores.tsv")) for s in read_scores(path)]
        write_results(work / "results.tsv", gather_results(score_sets, TableOptions(**options)))

    return write


@pytest.fixture(scope="session")
def write_system(utterances):
    """Write the scores and tracks of a system whose error in each utterance is `errors_mm`."""

    def write(work, name, errors_mm, labels, scorer):
        tracks = {}
        for (utterance, _), error in zip(utterances, errors_mm, strict=True):
            values = utterance.track.values + error
            track = replace(utterance.track, values=values, deviations=np.ones_like(values))
            tracks[utterance.key] = track
        directory = work / "exp" / name
        score_set = scorer.score_all(tracks.items(), labels | {"set": "test"})
        write_scores(directory / "scores.tsv", [score_set])
        write_text(directory / "tracks.1/channels", "\n".join(scorer.data.channels))
        with TableWriter(
            f"ark,scp:{directory}/tracks.1/tracks.ark,{directory}/tracks.scp"
        ) as table:
            for key, track in tracks.items():
                table.write(key, track.to_matrix())

    return write


@pytest.fixture(scope="session")
def work(tmp_path_factory, utterances, write_system, write_work_results):
    """A read-only work directory. Each system's errors are a multiple of UTTERANCE_ERRORS_MM."""
    work = tmp_path_factory.mktemp("work dir")
    data = write_data_dir(work / "data/test", [u for u, _ in utterances], simulated=True)
    rows = ((utterance.key, *phone) for utterance, phones in utterances for phone in phones)
    lines = (f"{key} 1 {start} {duration} {label}\n" for key, label, start, duration in rows)
    (data.path / "phones.ctm").write_text("".join(lines))
    scorer = Scorer(data)
    for name, factor, labels in [
        ("hmm/test", 4, {"system": "hmm", "coefficients": 39}),
        ("hmm/test-initial", 5, {"system": "hmm", "coefficients": 39, "pass": "initial"}),
        ("gvp/test", 1, {"system": "gvp-p2", "coefficients": 3081}),
        ("gvp/test-initial", 0.5, {"system": "gvp-p2", "coefficients": 3081, "pass": "initial"}),
        ("bic/test", 2, {"system": "gvp-p2-bic0.3", "coefficients": 900}),
        ("markup/test", 3, {"system": "_<u>$a_{$"}),
    ]:
        write_system(work, name, np.multiply(factor, UTTERANCE_ERRORS_MM), labels, scorer)
    write_work_results(work, order=("hmm", "gvp-p2"))
    return work


@pytest.fixture(scope="session")
def gesture_csv():
    """A table of ema-gestures: a gesture of `speech`, a token without one, and another file."""
    return (
        "file,label,start_s,end_s,gesture_onset_s,peak_velocity_s,nucleus_onset_s,"
        "max_constriction_s,nucleus_offset_s,release_peak_velocity_s,gesture_offset_s,"
        "channel,reason\n"
        "speech,'@,0.5,0.7,0.41,0.46,0.52,0.555,0.6,0.66,0.72,LA,\n"
        'speech,m,1.0,1.1,,,,,,,,LA,"no movement, or too small"\n'
        "other,p,0.2,0.3,0.1,0.15,0.2,0.25,0.3,0.35,0.4,LA,\n"
    )
