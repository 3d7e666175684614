"""Usage: nnmnkwii_mlpg.py MEANS.ark VARIANCES.ark TRACKS.ark"""

import sys

import kaldiio
import numpy as np
from nnmnkwii.paramgen import mlpg

# Kaldi's windows, which are ours.
SLOPE = np.array([-2, -1, 0, 1, 2]) / 10
WINDOWS = [(0, 0, np.ones(1)), (2, 2, SLOPE), (4, 4, np.convolve(SLOPE, SLOPE))]

if __name__ == "__main__":
    with kaldiio.WriteHelper(f"ark:{sys.argv[3]}") as write:
        tables = map(kaldiio.load_ark, sys.argv[1:3])
        for (key, means), (_, variances) in zip(*tables, strict=True):
            write(key, mlpg(means, variances, WINDOWS))
