"""Two-stream HMMs, multiple-regression HMMs, and generalized variable parameter (GVP) HMMs.

Equation numbers refer to Xie, Liu, Wang and Su, "Generalized Variable Parameter HMMs Based
Acoustic-to-articulatory Inversion" (Interspeech 2015). `features` are acoustic feature vectors.
`targets` are EMA positions in mm with their deltas and delta-deltas, and are NaN where missing.
"""
