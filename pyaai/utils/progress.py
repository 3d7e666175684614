"""Progress bars, shown only when the standard error is a terminal."""

import sys
from collections.abc import Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")


def show_progress(items: Iterable[Item], **options: Any) -> Iterable[Item]:
    """Iterate over `items`, showing a progress bar after 2 s. `options` are passed to tqdm."""
    if not sys.stderr.isatty():
        return items
    # Imported lazily, because it takes half as long to import as numpy.
    from tqdm import tqdm

    return tqdm(items, delay=2, leave=False, **options)
