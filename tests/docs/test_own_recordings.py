from pyaai.formats.ema import read_track
from pyaai.simulator.vocal_tract import compute_palate_height
from pyaai.tables.datadir import DataDir
from pyaai.tables.keyed import read_keyed


def test_documented_commands_turn_a_generated_session_into_a_model(sandbox, run_page, run_tool):
    run_page("docs/own-recordings.md")

    assert len(set(read_keyed(sandbox / "data/test/utt2prompt").values())) == 1
    data = DataDir(sandbox / "data/all")
    assert data.simulated and len(data.utt2spk) == 20
    predicted, measured = read_track(sandbox / "tracks/0003.csv"), dict(data.tracks())["anna-0003"]
    assert predicted.channels == measured.channels and len(predicted.channels) == 12
    for channel in predicted.channels:
        assert abs(predicted[channel].mean() - measured[channel].mean()) < 3, channel
    # After head correction, the tongue approaches the simulator's palate.
    gaps = compute_palate_height(measured["tongue_tip_x"]) - measured["tongue_tip_z"]
    assert abs(gaps.min()) < 5
    assert (
        "is not empty" in run_tool("corpus-simulate-session", sandbox / "anna", check=False).stderr
    )
