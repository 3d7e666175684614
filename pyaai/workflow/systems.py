"""The dependency graph of a recipe's systems."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pyaai.errors import InputError


@dataclass(frozen=True)
class SystemGraph:
    """The direct dependencies of each system, in the order of the results table."""

    dependencies: Mapping[str, Sequence[str]]

    def resolve_dependencies(self, names: Iterable[str]) -> list[str]:
        """Return the systems `names` and all that they depend on, in declaration order."""
        resolved: set[str] = set()
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in self.dependencies:
                raise InputError(
                    f"unknown system '{name}'; this recipe has: {' '.join(self.dependencies)}"
                )
            if name not in resolved:
                resolved.add(name)
                pending += self.dependencies[name]
        return [name for name in self.dependencies if name in resolved]


def parse_declarations(declarations: Iterable[str]) -> dict[str, list[str]]:
    """Group `NAME WORD...` texts by name, joining the words of a repeated name."""
    groups: dict[str, list[str]] = {}
    for name, *words in map(str.split, declarations):
        groups.setdefault(name, []).extend(words)
    return groups


def matches_any(systems: Iterable[str], patterns: Sequence[str]) -> bool:
    """Return whether one of `systems` matches one of the shell `patterns`, such as `gvp-*`."""
    return any(fnmatchcase(system, pattern) for system in systems for pattern in patterns)
