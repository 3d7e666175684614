"""The inversion systems, one package each, and the model file that stores them."""
