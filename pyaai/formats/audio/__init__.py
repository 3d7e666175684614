"""Reading and writing audio.

Formats are detected from the content. 16-bit WAV is read directly. libsndfile decodes the other
formats that store an exact length, such as FLAC and SPHERE, and PyAV decodes compressed and
container formats. Each library is imported only when a file needs it.
"""

from pyaai.formats.audio.base import Audio, Recording, get_sample_range
from pyaai.formats.audio.channels import select_channel
from pyaai.formats.audio.reader import AudioStream, measure_audio, open_audio_stream, read_audio
from pyaai.formats.audio.wav import encode_wav, write_audio

__all__ = [
    "AUDIO_SUFFIXES",
    "Audio",
    "AudioStream",
    "Recording",
    "encode_wav",
    "get_sample_range",
    "measure_audio",
    "open_audio_stream",
    "read_audio",
    "select_channel",
    "write_audio",
]

AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".bwf", ".w64", ".rf64", ".flac", ".sph", ".nist", ".aif", ".aiff", ".aifc"),
    *(".au", ".snd", ".caf", ".mp3", ".mp2", ".ogg", ".oga", ".opus", ".m4a", ".m4b", ".aac"),
    *(".mp4", ".mov", ".3gp", ".amr", ".webm", ".weba", ".mka", ".mkv", ".wma", ".wv", ".avi"),
)
"""The lower-case suffixes by which audio files are found in a directory."""
