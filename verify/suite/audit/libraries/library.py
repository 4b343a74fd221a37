"""The cases of one library, and the classes that they leave out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hypothesis import strategies as st

from verify.suite.audit.case import Case
from verify.suite.audit.libraries.calls import ConstructorCall

DRAWS = 30_000  # the default for ten dimensions
PROOF_DRAWS = 200_000


def always(call: ConstructorCall) -> bool:
    return True


def constant_only(call: ConstructorCall) -> bool:
    """A wrong normalising constant leaves nothing out: the class is checked up to that constant."""
    return False


@dataclass(frozen=True)
class DistributionDefect:
    """A fault that the sweep has found, with a proof that does not use `verify`."""

    case: str
    region: Callable[[ConstructorCall], bool]
    """The parameters at which it may show, with a margin. The sweep leaves them out."""
    arguments: dict[str, Any]
    quantity: str
    measure: Callable[[Any], Any]
    """That quantity, from the library's distribution at those arguments."""
    exact: float
    error: float
    """The most that a correct library could miss it by: ten standard errors, or the quadrature's error."""
    cause: str

    @property
    def example(self) -> tuple[ConstructorCall]:
        return (ConstructorCall(self.case.partition(".")[2], self.arguments),)


@dataclass(frozen=True)
class Library:
    name: str
    classes: list[str]
    """The concrete ones, from the library's own list."""
    left_out: Mapping[str, str]
    """With the reason."""
    calls: Callable[[str], st.SearchStrategy[ConstructorCall]]
    constructor: Callable[[str], Any]
    as_array: Callable[[Any], Any]
    examples: int
    """For each class. It is what the time allows, most of which goes to compiling."""

    defects: Sequence[DistributionDefect]

    def build(self, call: ConstructorCall) -> Any:
        return call.build(self.constructor, self.as_array)

    def cases(self) -> list[Case]:
        # Deferred, so that a new class with unknown arguments costs only its own case.
        return [
            Case(
                f"{self.name}.{name}",
                None,
                self.build,
                st.tuples(st.just(name).flatmap(self.calls)),
                DRAWS,
                self.examples,
            )
            for name in self.classes
            if name not in self.left_out
        ]
