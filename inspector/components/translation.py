"""Translates another library's nested transforms into a recipe's flat list of steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from inspector.common.errors import RecipeError
from inspector.common.text import listed
from inspector.components.component import MAX_ENTRIES
from inspector.components.registry import TYPES
from inspector.components.trainer import Document, trainers

Entry: TypeAlias = dict[str, Any]  # a step as plain data

OWN_CODE = (
    "it runs your own code, which may move or drop labels; if it only changes colours or the"
    " format of boxes, give the other transforms without it"
)


class Choice(NamedTuple):
    """Branches, each with its chance and its steps. The chances add up to 1 or less."""

    branches: list[tuple[float, list[Node]]]


Node: TypeAlias = Entry | Choice


@dataclass
class Translation:
    """What is gathered besides the steps while transforms are read."""

    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # names of transforms that only recolour
    normalize: Entry = field(default_factory=dict)  # parameters of the step, if there is to be one
    batch: list[Entry] = field(default_factory=list)

    def read(self, transform: object) -> list[Node]:
        """The steps for a transform of any known library, or for a list of them."""
        if isinstance(transform, list | tuple):
            nodes: list[Node] = []
            for part in transform:
                steps = self.read(part)
                filters = [e for e in nodes if isinstance(e, dict) and e["type"] == "box_filter"]
                if steps and filters and filters[-1].get("after_each"):  # its Compose has ended
                    nodes.append(step("box_filter", here=False))
                nodes += steps
            return nodes
        for trainer in trainers():
            if (found := trainer.read_transform(transform, self)) is not None:
                return found
        raise RecipeError(
            f"{getattr(transform, '__name__', type(transform).__name__)} is no transform of"
            " albumentations or torchvision v2, nor a Hugging Face image processor, so what it does"
            " to labels is unknown; leave it out if it does not move or drop them"
        )

    def leave_out(self, name: str) -> list[Node]:
        self.left_out.append(name)
        return []

    def document(self, nodes: Sequence[Node]) -> Document:
        """The recipe of these steps, which ends in the `boxes` encoder."""
        steps, notes = flattened(nodes), list(dict.fromkeys(self.notes))
        if self.normalize:
            unchanged = {"mean": [0, 0, 0], "std": [1, 1, 1], "scale": 1, "layout": "hwc"}
            steps.append(step("normalize", **unchanged | self.normalize))
        if self.left_out:
            names = listed(list(dict.fromkeys(self.left_out)))
            notes.append(f"Left out, as they move no label and have no step here: {names}.")
        parts = {"notes": notes, "steps": steps, "batch": self.batch}
        return {key: part for key, part in parts.items() if part} | {"targets": [{"type": "boxes"}]}


def step(kind: str, /, **parameters: Any) -> Entry:
    """A step's entry, without the parameters that have their defaults."""
    defaults = TYPES[kind]()
    given = {name: _plain(value) for name, value in parameters.items()}
    return {"type": kind} | {
        name: value for name, value in given.items() if value != _plain(getattr(defaults, name))
    }


def sometimes(chance: float, nodes: list[Node]) -> list[Node]:
    """The steps, run together with this chance. A lone step takes it as its own `p` if it can."""
    if chance >= 1 or not nodes:
        return nodes
    if len(nodes) == 1 and isinstance(only := nodes[0], Choice):
        return [Choice([(chance * share, steps) for share, steps in only.branches])]
    if len(nodes) == 1 and isinstance(only := nodes[0], dict):
        kind = TYPES[only["type"]]()
        if hasattr(kind, "p") and kind.type != "photometric_distort":  # whose p is of each change
            return [only | {"p": _plain(chance * only.get("p", kind.p))}]
    return [Choice([(chance, nodes)])]


def one_of(weights: Sequence[float], branches: Iterable[list[Node]]) -> list[Node]:
    """A choice between branches, in proportion to their weights."""
    total = sum(weights)
    found = [(w / total, nodes) for w, nodes in zip(weights, branches, strict=True) if w and nodes]
    flattened([Choice(found)])  # refuses too many steps before an outer choice multiplies them
    return sometimes(*found[0]) if len(found) == 1 else [Choice(found)] * bool(found)


def flattened(nodes: Sequence[Node]) -> list[Entry]:
    """The steps in a row. A branch is named after its first step."""
    seen: Counter[str] = Counter()

    def named(steps: list[Node]) -> str:
        name = steps[0]["type"] if isinstance(steps[0], dict) else "group"
        seen[name] += 1
        return str(name if seen[name] == 1 else f"{name} {seen[name]}")

    def walk(steps: Sequence[Node], place: Entry) -> Iterator[Entry]:
        for node in steps:
            if isinstance(node, dict):
                yield node | place
                continue
            branches = {named(branch[1]): branch for branch in node.branches}
            chances = {name: _plain(chance) for name, (chance, _) in branches.items()}
            yield {"type": "choose", "branches": chances} | place
            for name, (_, inner) in branches.items():
                yield from walk(inner, {"branch": name})

    entries = list(islice(walk(nodes, {}), MAX_ENTRIES + 1))
    if len(entries) > MAX_ENTRIES:
        raise RecipeError(f"its transforms and their branches make over {MAX_ENTRIES} steps")
    return entries


def not_followed(name: str, why: str = "") -> RecipeError:
    return RecipeError(f"{name} cannot be followed: {why or 'no step does what it does to labels'}")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the transform or setting whose values are missing or of the wrong kind."""
    try:
        yield
    except KeyError as error:
        raise RecipeError(f"{name} lacks {error}") from error
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
        if isinstance(error, RecipeError):
            raise
        raise RecipeError(f"{name} has a value of the wrong kind: {error}") from error


def _plain(value: Any) -> Any:
    """Lists for tuples, and numbers without the noise of floating point."""
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() else round(float(value), 9)
    return value
