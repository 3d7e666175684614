import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyaai.errors import InputError
from pyaai.evaluation.result_tables import format_results, write_differences, write_results
from pyaai.evaluation.results import TableOptions, gather_results
from pyaai.evaluation.score_files import parse_labels, read_scores, write_scores
from pyaai.evaluation.scores import Score, ScoreSet


def make_score_set(labels, rmse, speaker="a", count=4):
    scores = [Score(speaker, f"{speaker}-{n}", "x", 9, rmse, n / 9, np.nan) for n in range(count)]
    return ScoreSet(parse_labels(labels.split()), scores)


@pytest.fixture
def build_table(tmp_path):
    def build_rows(score_sets, write=write_results, **options):
        write(tmp_path / "out.tsv", gather_results(score_sets, TableOptions(**options)))
        return list(csv.DictReader((tmp_path / "out.tsv").read_text().splitlines(), delimiter="\t"))

    return build_rows


def join_cells(rows, names):
    return [" ".join(row[name] for name in names.split()) for row in rows]


def test_speakers_and_passes_share_a_row(build_table):
    score_sets = [
        make_score_set("system=gvp set=test coefficients=100", 2),
        make_score_set("system=gvp set=test coefficients=200", 3, "b", count=9),
        make_score_set("system=gvp set=test coefficients=100 pass=initial", 3),
        make_score_set("system=gvp set=test coefficients=200 pass=initial", 4, "b", count=9),
        make_score_set("system=dnn set=test", 5),
    ]
    names = "system initial_rmse_mm rmse_mm coefficients utterances"
    assert join_cells(build_table(score_sets, order=("dnn",)), names) == [
        "dnn  5.000  4",
        "gvp 3.500 2.500 150 13",
    ]
    assert join_cells(build_table(score_sets[:2], by=("speaker",)), "speaker rmse_mm") == [
        "a 2.000",
        "b 3.000",
    ]
    assert join_cells(build_table(score_sets[2:4]), "pass rmse_mm") == ["initial 3.500"]


def test_conditions_stay_apart_unless_pooled(build_table):
    score_sets = [make_score_set("system=a snr=-5", 7), make_score_set("system=a snr=5", 1)]
    assert join_cells(build_table(score_sets), "snr rmse_mm") == ["-5 7.000", "5 1.000"]
    assert join_cells(build_table(score_sets, pool=("snr",)), "rmse_mm utterances") == ["5.000 4"]


def test_differences_pair_methods_on_the_same_material_in_the_same_condition(build_table):
    score_sets = [
        make_score_set("system=hmm alignment=loop snr=0", 3),
        make_score_set("system=dnn alignment=none snr=0", 2),
        make_score_set("system=dnn alignment=none snr=5", 1),
        make_score_set("system=other snr=0", 1, count=3),
    ]
    names = "system baseline rmse_mm_difference rmse_mm_significant pcc_significant"
    assert join_cells(build_table(score_sets, write_differences), names) == [
        "dnn hmm -1.000 yes no"
    ]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (make_score_set("system=a coefficients=2", 1), "a-0 is scored 2 times under system=a"),
        (
            make_score_set("system=a pass=initial", 1, count=2),
            "the final pass has other utterances",
        ),
        (make_score_set("system=b coefficients=many", 1), "cannot average coefficients=many"),
    ],
)
def test_score_sets_that_cannot_share_a_row_are_rejected(build_table, other, message):
    with pytest.raises(InputError, match=message):
        build_table([make_score_set("system=a", 1), other])


def test_simulated_results_have_a_notice():
    for labels, has_notice in [("data=simulated", True), ("set=test", False)]:
        text = format_results(gather_results([make_score_set(labels, 1)], TableOptions()))
        assert ("SIMULATED" in text) == has_notice


@given(st.text("=+-@'\",;舌a1 ", min_size=1).map(str.strip).filter(bool))
def test_text_round_trips_and_is_not_a_spreadsheet_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "scores.tsv"
    score_sets = [ScoreSet({"system": text}, [Score(text, text, text, 3, 1.5, -0.25, 1)])]
    write_scores(path, score_sets)
    assert read_scores(path) == score_sets
    cell = list(csv.reader(path.read_text().splitlines(), delimiter="\t"))[1][0]
    assert cell[0] not in "=+-@" or cell[1:].isdigit()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no scores"),
        ("system\tpcc\na\t1\n", ":2: the file has no column 'speaker'"),
        ("\t".join(Score._fields) + "\na\ta-1\tx\t9\t1,5\n", ":2: a metric is not a number"),
    ],
)
def test_other_files_are_rejected(tmp_path, text, message):
    (tmp_path / "scores.tsv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_scores(tmp_path / "scores.tsv")


def test_tables_state_their_frames_and_channels(build_table):
    all_frames = make_score_set("system=a", 1)
    speech_scores = [score._replace(selection="labels") for score in all_frames.scores]
    score_sets = [all_frames, ScoreSet(all_frames.labels, speech_scores)]
    assert join_cells(build_table(score_sets), "frames channels") == ["all x", "speech (labels) x"]
    assert not build_table(score_sets, write_differences)
    text = format_results(gather_results(score_sets[1:], TableOptions()))
    assert text.endswith("frames: speech (labels)\nchannels: x")


def test_score_files_of_the_previous_release_are_read(tmp_path):
    header = "speaker utterance channel frames rmse_mm pcc coverage system"
    (tmp_path / "scores.tsv").write_text(
        f"{header}\na a-1 x 9 1.5 0.5 0.9 hmm\n".replace(" ", "\t")
    )
    expected = ScoreSet({"system": "hmm"}, [Score("a", "a-1", "x", 9, 1.5, 0.5, 0.9)])
    assert read_scores(tmp_path / "scores.tsv") == [expected]
