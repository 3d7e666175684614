"""Lexicons, pinyin and transcripts."""
