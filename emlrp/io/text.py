"""Files as text, JSON and TOML."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import chardet

from emlrp.errors import InputError

MOST_BYTES = 500_000_000
_MOST_OBJECTS = 2_000_000
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16"]
_LATIN = ["cp1252", "cp1254"]
_OTHER_SCRIPTS = [
    *("gb18030", "big5", "cp932", "cp949"),
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp874"),
]
# Latin accents stand among ASCII letters, while other scripts fill whole words with high bytes. In
# a short table this is more reliable than chardet's letter frequencies.
_OTHER_SCRIPT = re.compile(
    rb"(?=[\x80-\xff])(?:[\x80-\xff]{4}|[\xc0-\xff]{3}|(?<![A-Za-z0-9\x80-\xff])"
    rb"(?:[\xa4-\xff]{2}(?![A-Za-z])|[\xa4-\xbf][\x40-\xfe][\xa4-\xfe]"
    rb"|[\xa4-\xc6][\x40-\xfe][\xa4-\xbf]))"
)
_CLOSE = 0.75  # the encoding is ambiguous if a second one scores this share of the best


def check_size(path: Path) -> None:
    """Raise `InputError` unless the path is a file that is neither empty nor too large."""
    if not path.is_file():
        raise InputError(
            f"{path}: {'is not a file' if path.exists() else 'no such file or folder'}"
        )
    size = path.stat().st_size
    if size > MOST_BYTES:
        raise InputError(f"{path}: is too large, at {size // 10**6:,} MB; the limit is 500 MB")
    if size == 0:
        raise InputError(f"{path}: the file is empty")


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a file's text. Unless an encoding is given, it is detected.

    Raises:
        InputError: The file is missing, empty, too large or not text.
    """
    check_size(path)
    try:
        raw = path.read_bytes()
        text = raw.decode(encoding or _encoding(path, raw)).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path}: is not text in a known encoding; save it as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{path}: is not a text file")
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    return text


def _encoding(path: Path, raw: bytes) -> str:
    """Return the encoding that chardet finds, unless another is about as likely."""
    legacy = _OTHER_SCRIPTS if not raw.isascii() and _OTHER_SCRIPT.search(raw) else _LATIN
    best, *others = chardet.detect_all(
        raw, ignore_threshold=True, include_encodings=_UNICODE + legacy, max_bytes=len(raw)
    )
    if best["encoding"] is None:
        raise InputError(f"{path}: is not a text file")
    for other in others[:1]:
        names = best["encoding"], other["encoding"] or best["encoding"]
        close = other["confidence"] > _CLOSE * best["confidence"]
        if close and raw.decode(names[0], "replace") != raw.decode(names[1], "replace"):
            raise InputError(
                f"{path}: its encoding could be {names[0]} or {names[1]}. Save it as CSV UTF-8, or"
                " name its encoding in a case file"
            )
    return best["encoding"]


def read_toml(path: Path) -> dict[str, Any]:
    """Return the tables of a TOML file. Raises `InputError` if it is not valid."""
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML: {error}") from error


def parse_json(path: Path, text: str) -> Any:
    """Return the value of a JSON text. `path` names it in messages.

    Raises:
        InputError: It is not valid, is too large, or repeats a key in one object.
    """
    if (count := text.count("{")) > _MOST_OBJECTS:
        raise InputError(f"{path}: has {count:,} objects; the limit is {_MOST_OBJECTS:,}")

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs):
            keys = [key for key, _ in pairs]
            repeated = next(key for key in record if keys.count(key) > 1)
            raise InputError(f"{path}: the key {repeated!r} is given twice in one object")
        return record

    try:
        return json.loads(text, object_pairs_hook=once_each)
    except json.JSONDecodeError as error:
        cut = "; is the file cut off?" if not text.rstrip().endswith(("}", "]")) else ""
        where = f"{path}, line {error.lineno}, column {error.colno}"
        raise InputError(f"{where}: is not valid JSON: {error.msg}{cut}") from error
    except InputError:
        raise
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"{path}: is nested too deeply, or has a number too long to read"
        ) from error
