"""What a header's words say beyond the name of a column: whom it counts, ranks, and limits."""

import re
import unicodedata
from typing import Any

from emlrp.instance.cells import flags, texts

HOUSEHOLDS = r"household|\bhhs?\b|famil|m[eé]nage|hogar|户|戶"
_PERSONS = (
    r"people|persons?|pers|pax|ind|individuals?|total|all|number|num|no|n|count|of|in|at|the|site"
    r"|need|pin|affected|displaced|idps?|refugees|evacuees|beneficiaries|population|est|estimated?"
    r"|approx|current|census|(19|20)\d\d|人|人数|人數|名"
)
_IN_NEED = r"\bneed|\bpin\b|affected|\bidps?\b|displaced|refugee|evacu|beneficiar|target|受[灾災]"

# Words that state a limit, whatever the cells hold.
_LIMIT = re.compile(
    r"^min(imum)?\b.|\bmax(?!speed$)|minimum|\blimit|capacit|\bcap\b|restrict|constraint|curfew"
    r"|deadline|\bdue\b|\buntil\b|\brange\b|endurance|autonomy|clearance|payload|\bbudget|\bquota\b"
    r"|\b(opens|closes|earliest|latest)\b|\b(opening|closing|working|open) (hours|times?)\b"
    r"|time window|\b(available|open|closed) (from|after|to|at)\b|\bnot (before|after)\b"
    r"|限|最大|最多|截止"
)
# Words for a state, which is a limit only where some cell says so.
_USABLE = re.compile(
    r"\b(passab|accessib|access\b|open\b|usable|operational|functional|active|available|allowed"
    r"|permitted|reachable|drivable|motorable|trafficab|navigab|practicab|praticab|transitab"
    r"|enabled|in service|safe\b)|通行|可用|开放|開放"
)
_UNUSABLE = re.compile(
    r"\b(closed|closure|block|impassab|inaccessib|unavailab|unusable|unreachable|damage|destroy"
    r"|collapse|flooded|washed out|cut off|forbid|prohibit|ban(ned)?\b|barred|exclude|disabled"
    r"|broken|out of (service|order)|no (go|access|entry)|not (passable|accessible|open|available)"
    r"|ferm[eé]|cerrad|bloqu)|关闭|關閉|中断|中斷|封|禁"
)
_STATE = re.compile(r"\b(status|state|condition|situation)\b|状态|狀態")


def words_of(header: str) -> str:
    """Return a header as lower-case words with one space between them, so MaxWeight is two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", header))
    return " ".join(re.findall(r"[^\W_]+|%", spaced.casefold()))


def counts_people(qualifier: str) -> bool:
    """Tell whether the words in brackets after `People` leave it a plain count of persons."""
    return all(re.fullmatch(_PERSONS, word) for word in words_of(qualifier).split())


def counts_those_in_need(header: str) -> bool:
    words = words_of(header)
    return bool(re.search(_IN_NEED, words)) and not re.search(f"{HOUSEHOLDS}|%", words)


def is_rank(qualifier: str) -> bool:
    """Tell whether the words in brackets after `Priority` may mean that 1 comes first."""
    words = words_of(qualifier)
    high, low = r"(high|most|top|first|urgent|critical|最?高|最?紧急)", r"(low|least|normal|最?低)"
    means = r" ?(is |the |means |为|為)*"
    if re.search(rf"rank|order|排名|\b[01]{means}{high}|\b(low|small)\w* (\w+ )*{high}", words):
        ends = re.fullmatch(rf"\D*\b[01] (\w+ )?{low}.*|{low} to {high}", words)
        return not ends
    ascending = rf"\b[01]{means}{low}|\b([2-9]|\d\d+){means}{high}|weight|higher|larger"
    return bool(re.search(r"\d", words)) and not re.search(ascending, words)


def suggests_limit(header: str, cells: Any = None) -> bool:
    """Tell whether a column that is not used, or a file if no cells are given, may hold a rule."""
    words = words_of(header)
    if re.match(r"(notes?|remarks?|comments?)\b|备注|備註", words):
        return False
    if cells is None:
        return bool(re.search(r"closure|closed|restrict|constraint|\blimits?\b|curfew", words))
    if _LIMIT.search(words):
        return True
    return suggests_closure(header, cells)


def suggests_closure(header: str, cells: Any) -> bool:
    """Tell whether the cells of a column that is not used may say that something is closed."""
    words = words_of(header)
    stated = sorted({words_of(text) for text in texts(cells)} - {""})
    answers = flags(stated)[0]
    if _UNUSABLE.search(words):
        return any(
            flag != 0 and word not in ("none", "open") for word, flag in zip(stated, answers)
        )
    says_closed = any(_UNUSABLE.search(word) for word in stated)
    if _USABLE.search(words):
        fine = ("open", "all", "any", "ok", "good", "passable", "accessible", "available")
        others = any(flag != 1 and word not in fine for word, flag in zip(stated, answers))
        return others if re.search("pass|access|通行", words) else says_closed or 0 in answers
    return says_closed and bool(_STATE.search(words))
