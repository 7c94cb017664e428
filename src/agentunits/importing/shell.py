"""Enough of the shell's grammar to read a launcher: words, quotes, variables and operators."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

SUBSTITUTION = r"\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`"
PIECE = rf"""'[^']*'|"(?:\\.|{SUBSTITUTION}|[^"\\])*+"|\\.|{SUBSTITUTION}|\$\{{[^}}]*\}}|[^\s'"\\;&|<>()`]"""
TOKEN = re.compile(
    rf"""(?P<blank>[^\S\n]+|\\\n|\#[^\n]*)
      | (?P<heredoc><<-?\s*['"]?(?P<end>\w+)['"]?.*?\n\s*(?P=end)$)
      | (?P<redirect>[\d&]?(?:>>|>&|>|<)[^\S\n]*(?:{PIECE})++)
      | (?P<operator>&&|\|\||[;&|()\n])
      | (?P<word>(?:{PIECE})++)""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
EXPANSION = re.compile(rf"\\(.)|\$(\w+)|\$\{{(\w+)\}}|{SUBSTITUTION}|\$\{{[^}}]*\}}|\$[@*?$!#]", re.DOTALL)
QUOTED = re.compile(rf"""'([^']*)'|"((?:\\.|{SUBSTITUTION}|[^"\\])*+)"|((?:\\.|{SUBSTITUTION}|[^'"\\])++)""", re.DOTALL)
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL | re.ASCII)
UNKNOWN = "\ue000"  # marks a word whose value only running the script would tell


@dataclass
class Command:
    line: int
    raw: list[str] = field(default_factory=list)
    redirects: list[str] = field(default_factory=list)
    piped: bool = False
    subshell: int = 0  # 0 outside parentheses, and else a number for each pair

    def words(self, variables: dict[str, str]) -> list[str]:
        """Quotes removed and variables filled in. A variable that stands alone and unquoted is split."""
        words: list[str] = []
        for raw in self.raw:
            raw = re.sub(r"(?<=[=:])~(?=/|$)", "${HOME}", raw) if re.fullmatch(r"\w+=[^'\"]*", raw) else raw
            word = "".join(_piece(found, variables) for found in QUOTED.finditer(raw))
            words += word.split() if re.fullmatch(r"\$\w+|\$\{\w+\}", raw) else [word]
        return words


def _piece(found: re.Match[str], variables: dict[str, str]) -> str:
    single, double, bare = found.groups()

    def expand(part: re.Match[str]) -> str:
        if escaped := part[1]:
            return "" if escaped == "\n" else escaped if bare or escaped in '$`"\\' else part[0]
        return variables.get(part[2] or part[3] or "", UNKNOWN + part[0])

    return single if single is not None else EXPANSION.sub(expand, bare or double)


def commands(text: str) -> Iterator[Command]:
    """Each simple command, in order. Raises ValueError at a quote that is never closed."""
    position, line, current, subshells = 0, 1, Command(1), [0]
    while position < len(text):
        if not (token := TOKEN.match(text, position)):
            raise ValueError(f"line {line}: cannot read this as shell; is a quote left open?")
        if token["word"]:
            current.line = current.line if current.raw else line
            current.raw.append(token[0])
        elif token["redirect"] or token["heredoc"]:
            current.redirects.append(token[0])
        elif token["operator"]:
            current.piped |= token[0] == "|"
            if current.raw:
                yield current
            if token[0] == "(":
                subshells.append(token.end())
            elif token[0] == ")" and len(subshells) > 1:
                subshells.pop()
            current = Command(line, piped=token[0] == "|", subshell=subshells[-1])
        position, line = token.end(), line + token[0].count("\n")
    if current.raw:
        yield current
