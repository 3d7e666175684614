from hypothesis import given
from hypothesis import strategies as st

from pyaai.text.repetitions import assign_splits_by_text


def test_overlapping_texts_share_a_split_and_conflicts_are_excluded():
    occurrences = [("she had your dark suit", "train"), ("the other one is big", "test")] * 2
    occurrences += [("She had your dark", "dev"), ("had your dark suit the other one is", "dev")]
    assert list(assign_splits_by_text(occurrences).values()) == ["train", "test", "train", None]


TEXTS = st.lists(st.sampled_from("ab"), min_size=1, max_size=7).map(" ".join)


@given(st.lists(st.tuples(TEXTS, st.sampled_from(["train", "test"])), max_size=12))
def test_no_four_words_occur_in_two_splits(occurrences):
    splits = assign_splits_by_text(occurrences)
    train, test = (
        [t for t, split in splits.items() if split == name] for name in ("train", "test")
    )
    for text in test:
        ngrams = [text[start : start + 7] for start in range(0, len(text) - 6, 2)]
        assert not any(ngram in other for ngram in ngrams for other in train)
