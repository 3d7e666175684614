"""Speech enhancement by log-MMSE and by neural networks, and inversion of enhanced speech."""
