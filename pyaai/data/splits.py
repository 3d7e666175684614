"""Assignment of prompts to the training, development and test sets."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pyaai.errors import InputError
from pyaai.utils.options import option

SPLIT_NAMES = ("train", "dev", "test")


@dataclass(frozen=True)
class SplitOptions:
    """The fractions of each speaker's prompts that are held out."""

    dev_share: float = option(0.1, "fraction of the prompts for the development set")
    test_share: float = option(0.1, "fraction of the prompts for the test set")

    def __post_init__(self) -> None:
        if not 0 < self.dev_share < self.dev_share + self.test_share < 1:
            raise InputError(
                f"--dev-share={self.dev_share:g} and --test-share={self.test_share:g} must be "
                "positive and sum to less than 1"
            )


def split_prompts(
    prompts_by_speaker: Mapping[str, Collection[str]], dev_fraction: float, test_fraction: float
) -> dict[str, str]:
    """Return the split name of each prompt in `prompts_by_speaker`.

    Each speaker gets about `dev_fraction` and `test_fraction` of their prompts, and at least one,
    in dev and test. Speakers are processed in increasing order of their prompt count.
    """
    splits: dict[str, str] = {}
    distinct = {speaker: set(prompts) for speaker, prompts in prompts_by_speaker.items()}
    for speaker in sorted(distinct, key=lambda speaker: (len(distinct[speaker]), speaker)):
        # Sorting by a hash is a shuffle that depends on neither recording order nor a library.
        prompts = sorted(distinct[speaker], key=lambda text: hashlib.sha256(text.encode()).digest())
        quotas = {"test": test_fraction * len(prompts), "dev": dev_fraction * len(prompts)}
        held_out_counts = Counter({name: max(1, round(quota)) for name, quota in quotas.items()})
        if held_out_counts.total() >= len(prompts):
            raise InputError(
                f"{speaker} has {len(prompts)} different prompts: too few for train, dev and test"
            )
        assigned_counts = Counter(splits.get(prompt, "") for prompt in prompts)
        unfilled = (held_out_counts - assigned_counts).elements()
        splits |= {prompt: next(unfilled, "train") for prompt in prompts if prompt not in splits}
    return splits
