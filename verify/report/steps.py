"""Sets each formula of a proof beside the details that are about it."""

from dataclasses import dataclass

from pytest_sampler_verify.run import Record


@dataclass(frozen=True)
class Step:
    caption: str
    mathml: str
    notes: list[str]

    @property
    def is_refuted(self) -> bool:
        return self.caption == "As printed" or any(note.startswith("refuted") for note in self.notes)


def split(result: Record) -> tuple[list[Step], list[str]]:
    """The steps, and the details that belong to none. A step's details start with its caption."""
    steps, rest = [], list(result["details"])
    for caption, mathml in result["formulas"].items():
        prefix = f"{caption}: "
        steps.append(Step(caption, mathml, [line[len(prefix) :] for line in rest if line.startswith(prefix)]))
        rest = [line for line in rest if not line.startswith(prefix)]
    return steps, rest
