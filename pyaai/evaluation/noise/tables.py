"""The tables of Shahrebabaki et al. (2021), and the data of that paper's figures."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pyaai.evaluation.noise.claims import evaluate_claims
from pyaai.evaluation.noise.results import QUALITY_MEASURES, NoiseResults
from pyaai.evaluation.pooling import Estimate
from pyaai.evaluation.tsv import Row, format_float
from pyaai.signal.mixing import NoiseBank
from pyaai.signal.stft import MAX_SAMPLES, Stft, compute_power

ENHANCER_ORDER = ("noisy", "none", "dsp-se", "st-match", "mt-match", "st-mismatch", "mt-mismatch")
SPECTRUM_WINDOW_S = 0.032


def build_paper_tables(results: NoiseResults, noises: NoiseBank) -> dict[str, list[Row]]:
    """Return the rows of each nonempty table of `results`, by name. `noises` gives Figure 4."""
    systems = results.list_label_values("system")
    systems.sort(key=lambda system: _get_enhancer_rank(_split_system_name(system)[0]))
    unenhanced_systems = [system for system in systems if "+" not in system]
    row_iterators = {
        "table1": _iter_quality_rows(results),
        "table2": _iter_accuracy_rows(results, systems),
        "figure2": _iter_pcc_rows(results, "snr_db", unenhanced_systems),
        "figure3": _iter_pcc_rows(results, "noise", unenhanced_systems),
        "figure4": _iter_spectrum_rows(noises),
        "figure5": _iter_pcc_rows(results, "snr_db", systems),
        "claims": _iter_claim_rows(results),
    }
    data_label = {"data": "simulated"} if results.simulated else {}
    tables: dict[str, list[Row]] = {
        name: [{**row, **data_label} for row in rows] for name, rows in row_iterators.items()
    }
    return {name: rows for name, rows in tables.items() if rows}


def _iter_quality_rows(results: NoiseResults) -> Iterator[Row]:
    enhancers = sorted(results.enhancers, key=_get_enhancer_rank)
    for measure in QUALITY_MEASURES if enhancers else ():
        for snr_db in results.list_label_values("snr_db"):
            estimates = {
                name: results.estimate_quality(measure, name, snr_db=snr_db) for name in enhancers
            }
            yield {"measure": measure, "snr_db": snr_db} | _format_values(estimates)


def _iter_accuracy_rows(results: NoiseResults, systems: Sequence[str]) -> Iterator[Row]:
    """Yield a row for clean speech and one per enhancer in noise, with a column per inverter."""
    inverters = sorted({_split_system_name(system)[1] for system in systems})
    enhancers = dict.fromkeys(_split_system_name(system)[0] for system in systems)
    for condition, enhancer in [("clean", "none"), *(("noisy", name) for name in enhancers)]:
        prefix = "" if enhancer == "none" else f"{enhancer}+"
        estimates = {name: results.estimate_pcc(prefix + name, condition) for name in inverters}
        yield {"test": condition, "enhancement": enhancer} | _format_values(estimates)


def _iter_pcc_rows(results: NoiseResults, label: str, systems: Sequence[str]) -> Iterator[Row]:
    """Yield the PCC of each of `systems` for each value of `label`."""
    for system in systems:
        for value in results.list_label_values(label):
            if estimate := results.estimate_pcc(system, **{label: value}):
                yield {"system": system, label: value} | _format_with_interval("pcc", estimate)


def _iter_spectrum_rows(noises: NoiseBank) -> Iterator[Row]:
    """Yield long-term average spectra, in dB relative to white noise of the same power."""
    length = round(SPECTRUM_WINDOW_S * noises.rate)
    stft, frequencies_hz = Stft(length, length // 2), np.fft.rfftfreq(length, 1 / noises.rate)
    for name, samples in noises.recordings.items():
        spectra = stft.analyse(samples[:MAX_SAMPLES])
        power = compute_power(spectra).mean(axis=0) + np.finfo(float).tiny
        levels_db = 10 * np.log10(power / power.mean())
        for frequency, level in zip(frequencies_hz, levels_db, strict=True):
            yield {"noise": name, "hertz": f"{frequency:g}", "level_db": format_float(level, 1)}


def _iter_claim_rows(results: NoiseResults) -> Iterator[Row]:
    for result in evaluate_claims(results):
        row = {"claim": result.claim, "measure": result.measure}
        row |= _format_with_interval("value", result.estimate)
        yield row | {"threshold": f"{result.threshold:g}", "verdict": result.verdict}


def _split_system_name(system: str) -> tuple[str, str]:
    """Split "enhancer+inverter". A name without "+" has the enhancer "none"."""
    enhancer, _, inverter = system.rpartition("+")
    return enhancer or "none", inverter


def _get_enhancer_rank(enhancer: str) -> int:
    return (*ENHANCER_ORDER, enhancer).index(enhancer)


def _format_values(estimates: Mapping[str, Estimate | None]) -> dict[str, str]:
    return {name: format_float(each.value) if each else "" for name, each in estimates.items()}


def _format_with_interval(column: str, estimate: Estimate) -> dict[str, str]:
    cells = map(format_float, (estimate.value, *estimate.interval))
    return dict(zip((column, "low", "high"), cells, strict=True))
