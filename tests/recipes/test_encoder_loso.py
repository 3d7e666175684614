import csv

import pytest

from pyaai.models.base import load_model
from pyaai.tables.datadir import DataDir


def test_a_held_out_speaker_is_adapted_to(run_tool, root, small_corpus, tiny_encoder, tmp_path):
    config, exp = tmp_path / "probe.conf", tmp_path / "an exp"
    config.write_text(f"--head=linear\n--layers=1\n--encoder={tiny_encoder('whisper')}\n")
    options = ["--config", config, "--counts", "0 5", "--nj", 1]
    first, second = DataDir(small_corpus / "train").speakers
    model = tmp_path / "models/loso.aai"
    run_tool(root / "steps/encoder_loso.sh", *options, small_corpus, first, exp, model)

    assert load_model(model).training.speakers == (second,)
    assert list(DataDir(exp / "adapt-5/data").utt2spk.values()) == [first] * 5
    # The unadapted track is in the other speaker's coordinates, so the step removes its offset.
    tracks, raw_scores = f"scp:{exp}/adapt-0/tracks.scp", exp / "raw/scores.tsv"
    raw_scores.parent.mkdir()
    options = ["--offset=keep", "--label=system=encoder", "--label=adaptation=raw"]
    run_tool("ema-score", *options, exp / "data/test", tracks, raw_scores)
    run_tool("score-table", "--results", tmp_path / "results.tsv", exp)
    lines = (tmp_path / "results.tsv").read_text().splitlines()
    rows = {row["adaptation"]: row for row in csv.DictReader(lines, delimiter="\t")}
    assert rows.keys() == {"raw", "0", "5"}
    assert (rows["0"]["offset"], rows["5"]["offset"]) == ("removed", "")
    assert float(rows["5"]["rmse_mm"]) < float(rows["raw"]["rmse_mm"])


@pytest.mark.parametrize("counts", ["1", "ten", ""])
def test_bad_counts_are_refused_before_training(run_tool, root, tmp_path, counts):
    step = root / "steps/encoder_loso.sh"
    result = run_tool(step, "--counts", counts, tmp_path, "s", tmp_path, tmp_path, check=False)
    assert result.returncode
    assert "--counts" in result.stderr
