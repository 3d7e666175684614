"""Arguments that several HMM tools share. Unlike `cli.hmm`, this is fast to import."""

from pyaai.cli.parser import ToolParser

TARGETS_HELP = "EMA at the same frames, in mm, with deltas and delta-deltas"


def add_states_input(parser: ToolParser) -> None:
    """Add the positional argument `states` and the flag `--posteriors` to `parser`."""
    parser.add_table_input("states", "alignments from hmm-align or Kaldi's ali-to-pdf")
    parser.add_flag("--posteriors", "the states are posteriors, not alignments")


def add_factors_option(parser: ToolParser) -> None:
    """Add the option `--factors` to `parser`."""
    parser.add_argument("--factors", metavar="RSPECIFIER", help="a GVP-HMM's auxiliary factors")
