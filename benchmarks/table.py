"""Comparisons, and their Markdown table."""

from dataclasses import dataclass

from benchmarks.timing import Time

HEADER = (
    "| Work | Peer | pyaai, s (wall / CPU) | Peer, s (wall / CPU) | Wall ratio | CPU ratio "
    "| Outputs |\n|---|---|--:|--:|--:|--:|---|"
)


@dataclass(frozen=True)
class Comparison:
    """The times of one task, and a description of how well the two outputs agree."""

    work: str
    peer_name: str
    ours: Time
    peer: Time | None
    outputs: str

    def format_row(self) -> str:
        ours, peer, peer_cells = self.ours, self.peer, ["", "", ""]
        if peer:
            ratios = peer.wall / ours.wall, peer.cpu / ours.cpu
            peer_cells = [_format_time(peer), *(f"{ratio:.2f}" for ratio in ratios)]
        cells = [self.work, self.peer_name, _format_time(ours), *peer_cells, self.outputs]
        return f"| {' | '.join(cells)} |"


def format_failure_row(row: str, error: Exception) -> str:
    """Return the table row that reports `error` for the comparison `row`."""
    cause = str(error).strip().splitlines() or [type(error).__name__]
    return f"| {row} | **failed** | | | | | {cause[-1][:200].replace('|', '/')} |"


def check_agreement(outputs_agree: object, description: str) -> str:
    """Return `description` of the two outputs, or raise if they do not agree."""
    if not outputs_agree:
        raise RuntimeError(f"the outputs disagree: {description}")
    return description


def _format_time(time: Time) -> str:
    return " / ".join(f"{value:.{1 if value >= 10 else 2 if value >= 1 else 3}f}" for value in time)
