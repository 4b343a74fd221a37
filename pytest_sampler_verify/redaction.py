"""Keeps the values of other plugins' options, which may be passwords, out of what is stored."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from pytest_sampler_verify.replay import Replay, kept_options

HIDDEN = "..."
# Options of pytest and of the command that a replay may need and that hold no secret.
_HARMLESS = (
    *("-c", "-m", "-p", "-W", "--assert", "--capture", "--confcutdir", "--config-file"),
    *("--deselect", "--ignore", "--ignore-glob", "--import-mode", "--rootdir"),
    *("--digits", "--draws", "--law"),
)
_SHORTEST = 5  # a shorter value could match by chance, so it is hidden only in the replay command
_WORDS = ("check", "kind", "outcome", "verdict")  # fields whose text is ours


class Redaction:
    def __init__(self, config: pytest.Config, replay: Replay | None = None) -> None:
        words = [
            *config.getini("addopts"),
            *shlex.split(os.environ.get("PYTEST_ADDOPTS", "")),
            *map(str, config.invocation_params.args),
        ]
        values = {
            value for _, value in _split(kept_options(words, config.getoption("file_or_dir", None) or ()))
        }
        # What follows "=" in an override or ":" in a URL's credentials may also turn up alone.
        values |= {part for value in values for part in re.findall(r"(?<==).+|(?<=:)[^:/]+(?=@)", value)}
        private = [value for value in values if not (os.path.exists(value) or value in sys.modules)]
        self._replacements = {
            form: HIDDEN
            for value in private
            if len(value) >= _SHORTEST
            for form in (value, repr(value)[1:-1])
        }
        self._values = list(self._replacements)
        if replay and replay.options:
            shown = [start + HIDDEN * bool(value) for start, value in _split(shlex.split(replay.options))]
            self._replacements[f" {replay.options}--verify-seed"] = f" {shlex.join(shown)} --verify-seed"
        longest_first = sorted(self._replacements, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def __call__(self, data: Any) -> Any:
        """JSON data without those values."""
        if isinstance(data, str):
            return self._without_cut_values(
                self._pattern.sub(lambda found: self._replacements[found[0]], data)
            )
        if isinstance(data, dict) and self._replacements:
            return {key: value if key in _WORDS else self(value) for key, value in data.items()}
        return list(map(self, data)) if isinstance(data, list) else data

    def _without_cut_values(self, text: str) -> str:
        """pytest shortens a long value to its two ends, with three dots between them."""
        parts = text.split("...")
        for cut in range(1, len(parts)):
            for value in self._values:
                for size in range(len(value), _SHORTEST - 1, -1):
                    parts[cut - 1] = parts[cut - 1].removesuffix(value[:size])
                    parts[cut] = parts[cut].removeprefix(value[-size:])
        return "...".join(parts)


def _split(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word of some options, as the part that may be shown and the value that may not."""
    option = ""
    for word in words:
        start = re.match(r"--[^=]*=?|-[A-Za-z]|", word)[0]  # type: ignore[index]
        option = start.rstrip("=") or option
        yield (word, "") if option in _HARMLESS else (start, word[len(start) :])
