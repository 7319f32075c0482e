"""Each shell's script, and the form in which it takes candidates.

A script sends the command up to the cursor as one string. So one reader splits it for all shells, and it does not
matter that bash would split it at `:`, `=` and `@` too.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from itertools import dropwhile
from typing import NamedTuple

_CURSOR = "\0"


class Candidate(NamedTuple):
    text: str
    """The whole word."""
    description: str = ""

    @property
    def is_finished(self) -> bool:
        """Whether a space should follow."""
        return not self.text.endswith(("/", ":", "="))


class TypedLine(NamedTuple):
    before: list[str]
    """The words between the program and the one at the cursor."""
    word: str
    in_quotes: bool
    kept: int
    """How many of the word's characters the shell leaves in place."""

    @classmethod
    def read(cls, text: str, replaced: str | None) -> TypedLine:
        """`replaced` is the end of the last word, if the shell replaces only that."""
        words, in_quotes = _split(text)
        _program, *before, word = dropwhile(re.compile(r"\w+=").match, words)
        if replaced is None:
            return cls(before, word, in_quotes, 0)
        return cls(before, word, in_quotes, len(word) - len(replaced if in_quotes else _split(replaced)[0][-1]))


class Shell(NamedTuple):
    script: str
    row: Callable[[Candidate, TypedLine], str]


def _split(text: str) -> tuple[list[str], bool]:
    """Returns the words, of which the last may be empty, and whether a quote is still open."""
    for closing in ("", "'", '"'):
        with suppress(ValueError):
            return [word.removesuffix(_CURSOR) for word in shlex.split(text + _CURSOR + closing)], bool(closing)
    raise ValueError(text)


def _bash_row(candidate: Candidate, line: TypedLine) -> str:
    """Bash inserts this as it stands, and closes an open quote after it."""
    text = candidate.text[line.kept :]
    if line.in_quotes:
        return text
    return re.sub(r"[^\w@%+=:,./~-]", r"\\\g<0>", text) + " " * candidate.is_finished


def _zsh_row(candidate: Candidate, line: TypedLine) -> str:
    text = re.sub(r"[:\\]", r"\\\g<0>", candidate.text)
    return f"{'.' if candidate.is_finished else '+'}{text}{candidate.description and ':'}{candidate.description}"


def _fish_row(candidate: Candidate, line: TypedLine) -> str:
    return f"{candidate.text}\t{candidate.description}"


_BASH = r"""# In ~/.bashrc: eval "$(minibuild completion bash)"
_minibuild() {
    local program=minibuild row
    [[ $1 == */* ]] && program=${1/#\~/$HOME}
    COMPREPLY=()
    while IFS= read -r row; do
        COMPREPLY+=("$row")
    done < <("$program" completion bash -- "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null </dev/null)
}
complete -o nospace -F _minibuild minibuild
"""

_ZSH = r"""#compdef minibuild
# In ~/.zshrc, after compinit: eval "$(minibuild completion zsh)"
_minibuild() {
    local program=minibuild line="${words[1,CURRENT-1]} $QIPREFIX$PREFIX"
    local -a rows finished unfinished
    [[ $words[1] == */* ]] && program=${${(Q)words[1]}/#\~/$HOME}
    rows=(${(f)"$($program completion zsh -- "$line" 2>/dev/null </dev/null)"})
    # A leading ~ stays as it was typed: zsh would quote it in a candidate.
    compset -P '\~/' && rows=(${rows/\~\//})
    finished=(${${(M)rows:#.*}#.})
    unfinished=(${${(M)rows:#+*}#+})
    _describe minibuild finished -- unfinished -S ''
}
if [[ $funcstack[1] == _minibuild ]]; then
    _minibuild "$@"
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
    compdef _minibuild minibuild
fi
"""

_FISH = r"""# In ~/.config/fish/config.fish: minibuild completion fish | source
function __minibuild_complete
    set -l program (commandline -opc)[1]
    string match -q '*/*' -- $program; or set program minibuild
    set program (string replace -r '^~' $HOME -- $program)
    command -q $program; or return
    command $program completion fish -- (commandline -cp | string collect) 2>/dev/null </dev/null
end
complete -c minibuild -e
complete -c minibuild -f -a '(__minibuild_complete)'
"""

SHELLS = {"bash": Shell(_BASH, _bash_row), "zsh": Shell(_ZSH, _zsh_row), "fish": Shell(_FISH, _fish_row)}
