"""The output of ema-sync: a file with a row for each utterance, and a summary for the terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pyaai.evaluation.pooling import group_by
from pyaai.evaluation.sync.estimation import UtteranceLag
from pyaai.evaluation.tsv import format_aligned_table, format_float, write_tsv

COLUMNS = ("utterance", "speaker", "lag_s", "correlation", "speaker_lag_s", "status")
LAG_DECIMALS = 4


def get_status(lag: UtteranceLag, tolerance_s: float) -> str:
    """Return "unreliable", "out_of_step" if `lag` is `tolerance_s` or more, or else "ok"."""
    if not lag.is_reliable:
        return "unreliable"
    return "out_of_step" if abs(lag.lag_s) >= tolerance_s else "ok"


def write_lags(
    path: str | Path,
    lags: Sequence[UtteranceLag],
    speaker_lags: Mapping[str, float],
    tolerance_s: float,
) -> None:
    """Write the `COLUMNS` of each of `lags` to the tab-separated file `path`."""
    rows = [
        {
            "utterance": lag.utterance,
            "speaker": lag.speaker,
            "lag_s": format_float(lag.lag_s, LAG_DECIMALS),
            "correlation": format_float(lag.correlation),
            "speaker_lag_s": format_float(speaker_lags[lag.speaker], LAG_DECIMALS),
            "status": get_status(lag, tolerance_s),
        }
        for lag in lags
    ]
    write_tsv(path, rows, COLUMNS)


def format_lag_summary(
    lags: Sequence[UtteranceLag], speaker_lags: Mapping[str, float], tolerance_s: float
) -> str:
    """Format `speaker_lags` as a table, then list the `lags` of `tolerance_s` or more.

    Utterances that only share an out-of-step speaker's lag are counted, but not listed.
    """
    rows, lines = [], []
    for speaker, group in group_by(lags, lambda lag: lag.speaker).items():
        by_status = group_by(group, lambda lag: get_status(lag, tolerance_s))
        speaker_lag_s = speaker_lags[speaker]
        row = {"speaker": speaker, "lag_s": format_float(speaker_lag_s)}
        row["utterances"] = str(len(group))
        rows.append(
            row | {s: str(len(by_status.get(s, ()))) for s in ("out_of_step", "unreliable")}
        )
        for lag in by_status.get("out_of_step", ()):
            if not abs(lag.lag_s - speaker_lag_s) < tolerance_s <= abs(speaker_lag_s):
                lines.append(f"unsynchronized: {lag.utterance}: {describe_lag(lag.lag_s)}")
    return "\n".join([format_aligned_table(rows), *lines])


def describe_lag(lag_s: float) -> str:
    """Return a phrase such as "the EMA is 0.100 s early" for `lag_s`."""
    return f"the EMA is {abs(lag_s):.3f} s {'late' if lag_s > 0 else 'early'}"
