"""An articulatory synthesizer of Mandarin, which generates audio with matching EMA."""
