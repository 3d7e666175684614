import shutil

from pyaai.formats.labels import Interval, Tier, write_textgrid


def test_the_tutorial_and_then_the_report_of_its_models(run_page, sandbox, run_tool):
    assert "SIMULATED" in run_page("docs/tutorial.md")

    work = sandbox / "work"
    shutil.copytree(sandbox / "data/test", work / "data/test")
    for name, system in ("hmm", "hmm"), ("gvp", "gvp-p1"):
        (work / "models" / system).mkdir(parents=True)
        model = shutil.copy(sandbox / f"{name}.aai", work / "models" / system / "sim1.aai")
        out = work / "exp" / system / "sim1/test"
        run_tool(sandbox / "steps/decode.sh", "--nj", 1, model, work / "data/test", out)
    run_tool("score-table", "--results", work / "results.tsv", work / "exp")
    shutil.copy(sandbox / "data/test/wav/sim1-test00001.wav", sandbox / "speech.wav")
    write_textgrid(sandbox / "speech.TextGrid", [Tier("phones", (Interval(0, 2, "a"),))])

    run_page("docs/report.md")
    assert (work / "report.html").read_text().count("<audio controls") == 3
    assert 'class="mouth"' in (sandbox / "tracks/speech.html").read_text()
    assert (sandbox / "speech.pdf").read_bytes().startswith(b"%PDF")
