import csv

from pyaai.tables.datadir import DataDir


def test_page_goes_from_audio_and_textgrids_to_tables_and_a_plot(run_page, sandbox):
    run_page("docs/measuring.md")
    with open(sandbox / "tokens.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == sum(map(len, DataDir(sandbox / "simulated/train").phones.values()))
    assert all(0 < float(row["LA_mid"]) < 100 for row in rows)
    assert (sandbox / "lip_aperture.png").read_bytes().startswith(b"\x89PNG")
