"""The option parsing and error handling that all tools share."""

import atexit
import gc

# Garbage collection during imports and at interpreter shutdown frees nothing, and would take a
# fifth of a short tool's run time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
