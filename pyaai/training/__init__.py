"""The trainer that all networks share, with its checkpoints, batching and normalization."""
