"""Import of a laboratory's own recording sessions as data directories, split by prompt."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyaai.corpora.options import SESSION_CONFIG_NAME
from pyaai.corpora.session import Session
from pyaai.data.phone_labels import LabeledUtterance, read_phones
from pyaai.data.split_writer import write_splits
from pyaai.data.splits import SplitOptions, split_prompts
from pyaai.errors import InputError, format_name_list
from pyaai.formats.audio import AUDIO_SUFFIXES
from pyaai.tables.datadir import DataDir, Utterance
from pyaai.text.repetitions import normalize_prompt
from pyaai.utils.files import list_files

log = logging.getLogger(__name__)


def find_session_directories(root: Path) -> list[Path]:
    """Return the directories under `root` with a session.conf, or else a pos/, or else `root`."""
    paths = list_files(root)
    configured = [path.parent for path in paths if path.name == SESSION_CONFIG_NAME]
    carstens = (path.parents[1] for path in paths if path.relative_to(root).match("pos/*.pos"))
    directories = configured or list(dict.fromkeys(carstens)) or [root]
    for directory in directories:
        if parents := set(directory.parents) & set(directories):
            raise InputError(f"the session {directory} is inside the session {parents.pop()}")
    recordings = (path for path in paths if path.suffix.lower() in (*AUDIO_SUFFIXES, ".mat"))
    sessions = set(directories)
    if outside := {str(path.parent) for path in recordings if sessions.isdisjoint(path.parents)}:
        log.warning(
            "excluding directories without a %s: %s", SESSION_CONFIG_NAME, format_name_list(outside)
        )
    return directories


def import_recordings(
    sessions: Sequence[Session],
    data_root: Path,
    split_options: SplitOptions,
    lexicon: Path | None,
    fix: bool,
) -> DataDir:
    """Write `sessions` as all, train, dev and test under `data_root`, and return `all`.

    No prompt is in two splits. `lexicon` is required for transcripts that are not Mandarin.
    `fix` removes the utterances that fail validation.
    """
    session_texts = [
        session.read_texts(session.transcripts) if session.transcripts else {}
        for session in sessions
    ]
    session_prompts = list(map(_get_prompts, sessions, session_texts))
    prompts_by_speaker: dict[str, set[str]] = {}
    for session, prompts in zip(sessions, session_prompts, strict=True):
        prompts_by_speaker.setdefault(_make_key(session.speaker), set()).update(prompts.values())
    splits = split_prompts(prompts_by_speaker, split_options.dev_share, split_options.test_share)
    session_counts = Counter(_make_key(session.speaker) for session in sessions)

    def iter_utterances() -> Iterator[tuple[str, Utterance]]:
        ema_paths: dict[str, Path] = {}
        for session, texts, prompts in zip(sessions, session_texts, session_prompts, strict=True):
            speaker = prefix = _make_key(session.speaker)
            if session_counts[speaker] > 1:
                prefix += f"-{_make_key(session.directory.name)}"
                if not session.bite_plane:
                    log.warning(
                        "%s has no --bite-plane, so its coordinate frame may differ from that of "
                        "%s's other sessions",
                        session.directory,
                        speaker,
                    )
            for name, audio, track in session.read_recordings():
                key, path = f"{prefix}-{_make_key(name)}", session.recordings[name][0]
                if ema_paths.setdefault(key, path) != path:
                    raise InputError(f"{path} and {ema_paths[key]} are both {key}; rename one")
                phones = read_phones(session.labels.get(name))
                yield (
                    splits[prompts[name]],
                    LabeledUtterance(
                        key, speaker, audio, track, texts.get(name), prompts[name], phones
                    ),
                )

    simulated = any((session.directory / "simulated").exists() for session in sessions)
    return write_splits(data_root, iter_utterances(), {}, lexicon, fix, simulated)


def _get_prompts(session: Session, transcripts: dict[str, str]) -> dict[str, str]:
    """Return each recording's prompt identifier, which ignores case and punctuation."""
    if session.prompt_pattern:
        return _match_prompt_pattern(session)
    if not (texts := session.read_texts(session.prompts) if session.prompts else transcripts):
        log.warning(
            "%s: each recording is treated as a different prompt; if any was repeated, give "
            "--prompts or --prompt-pattern, or the test scores will be inflated",
            session.directory,
        )
        return {name: _make_key(name) for name in session.recordings}
    return {
        name: normalize_prompt(texts[name]) or _make_key(texts[name]) for name in session.recordings
    }


def _match_prompt_pattern(session: Session) -> dict[str, str]:
    if session.prompts:
        raise InputError("--prompts conflicts with --prompt-pattern; give only one")
    option = f"--prompt-pattern={session.prompt_pattern}"
    try:
        pattern = re.compile(session.prompt_pattern)
    except re.error as error:
        raise InputError(f"{option} is not a regular expression: {error}") from None
    matches = {name: pattern.search(name) for name in session.recordings}
    if unmatched := [name for name, match in matches.items() if not (match and match[0])]:
        raise InputError(
            f"{session.directory}: {option} does not match {format_name_list(unmatched)}"
        )
    return {name: _make_key(match[0].casefold()) for name, match in matches.items() if match}


def _make_key(name: str) -> str:
    """Replace separators by `_`, so that utterances sort by speaker, as Kaldi requires."""
    return re.sub(r"\W+", "_", unicodedata.normalize("NFC", name))
