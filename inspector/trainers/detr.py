"""What the trainers of the DETR family share: their reading of labels, and what they lose."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

import msgspec
import numpy as np

from inspector.checks.codes import Code, add_codes
from inspector.checks.finding import Finding
from inspector.common.errors import InspectorError, RecipeError
from inspector.common.text import counted
from inspector.components.trainer import RunData, Trainer
from inspector.components.translation import Entry
from inspector.datasets import Dataset
from inspector.datasets.documents import whole_number
from inspector.datasets.files import Files
from inspector.diagnosis.problem import Harm
from inspector.diagnosis.rules import RULES, Rule
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.recipe.parsing import nearest
from inspector.pipeline.splits import Splits, Subset
from inspector.structures.arrays import Ints
from inspector.structures.images import read_header
from inspector.structures.scenes import Scenes
from inspector.targets.detectors.queries import ENLARGED, SLIVER, Queries

S = TypeVar("S", bound=msgspec.Struct)

READ_LABELS: tuple[Entry, ...] = {"type": "drop_flagged"}, {"type": "clip"}, {"type": "box_filter"}

_MOST_PARTS = 64  # of a path that is searched for
_SAMPLES = 1000  # enough to tell a share to about a percent
_MOST_OBJECTS = 100_000  # in those samples, before any mosaic
_NOTABLE = 0.02  # of appearances; a rarer loss is not worth a change of settings
_PLAINLY_VISIBLE = 0.3  # of a box; anyone would label this much of an object
_SQUASHED = 2  # an aspect ratio; the models are pretrained on COCO, whose photos are mostly 4:3
_SMALL = 4  # px; half the stride of the finest features in the family

add_codes(
    {
        "more-objects-than-queries": Code(
            "warning",
            "More objects than queries",
            "Raise num_queries, or train on tiles.",
            scope="trainer",
        ),
        "class-id-out-of-range": Code(
            "error",
            "Class that the model cannot number",
            "Set num_classes as the message says, and turn remap_mscoco_category off unless"
            " the classes are COCO's.",
            scope="trainer",
        ),
        "exif-ignored": Code(
            "error",
            "EXIF turn that the trainer ignores",
            "Write a copy with upright pictures with `inspector convert`, and train on that.",
        ),
        "unfinished-schedule": Code(
            "warning",
            "Schedule longer than the run",
            "Scale policy.epoch, stop_epoch and mixup_epochs to the length of the run.",
            scope="trainer",
        ),
        "sliver-labels": Code(
            "info",
            "Crops that keep a sliver",
            "If a class shows in only part of its box, as a defect does, turn the random crop off.",
            scope="statistics",
        ),
        "visible-as-background": Code(
            "info",
            "Visible objects taught as background",
            "If objects that an edge cuts must be found, lower the chance of the random crop.",
            scope="statistics",
        ),
        "squashed-pictures": Code(
            "warning",
            "Pictures squashed to a square",
            "Train on square tiles, or at the pictures' own aspect ratio.",
            scope="statistics",
        ),
        "lost-detail": Code(
            "warning",
            "Detail lost before the input",
            "Turn off the step that shrinks the picture, or raise its size.",
            scope="statistics",
        ),
    }
)

RULES.update(
    {
        "more-objects-than-queries": Rule(
            "Samples have more objects than the model has queries",
            "The objects that are left over get no target, and no trainer warns of it.",
            remedy="recipe",
        ),
        "class-id-out-of-range": Rule(
            "A class has a number that the model does not have",
            "Training stops at the first batch that holds it.",
            Harm.STOPS_TRAINING,
            remedy="recipe",
        ),
        "exif-ignored": Rule(
            "The trainer ignores the EXIF turn of # [picture|pictures]",
            "The labels then lie beside their objects.",
        ),
        "unfinished-schedule": Rule(
            "The run ends before its augmentation does",
            "The last epochs, which are meant to show plain pictures, never come.",
            remedy="recipe",
        ),
        "squashed-pictures": Rule(
            "Long pictures are squashed to the input's shape",
            "Objects lose most of their pixels along one side.",
            remedy="recipe",
        ),
        "lost-detail": Rule(
            "Small objects are shrunk and then enlarged again",
            "A larger input does not bring back what the smaller picture has lost.",
            remedy="recipe",
        ),
    }
)


class DetrTrainer(Trainer):
    """A trainer that reads pictures with Pillow and matches objects with queries."""

    def config_findings(self, data: Dataset, recipe: Recipe) -> Iterable[Finding]:
        """What is wrong with its own settings, for this dataset."""
        return ()

    def findings(
        self, data: Dataset, recipe: Recipe | None, images: Ints | None = None
    ) -> Iterator[Finding]:
        if recipe is None or not self.follows(recipe):
            return
        yield from self.config_findings(data, recipe)
        yield from _ignored_turns(
            data, np.arange(len(data)) if images is None else images, self.name
        )
        trained = Subset.of(data, recipe.order, None).served
        if queries := queries_of(recipe):
            counts = np.bincount(data.image_of[~data.crowd], minlength=len(data))
            for index in trained[counts[trained] > queries].tolist():
                message = (
                    f"{data.path(index)} has {counts[index]:,} objects for {queries:,} queries, so"
                    f" {counts[index] - queries:,} get no target when all are in view; the"
                    " model chooses which"
                )
                yield Finding.on_image("more-objects-than-queries", index, message)
        if images is None and len(trained):
            yield from _squash(data, recipe, trained)
            with suppress(RecipeError):  # whatever runs the recipe says why it does not suit
                yield from _losses(Pipeline(data, recipe), queries)

    def can_train(self, recipe: Recipe) -> bool:
        try:
            self.settings_for(recipe)
        except RecipeError:
            return False
        return True

    def can_tile(self, recipe: Recipe) -> bool:
        return False

    def command(self, recipe: Recipe, data: Dataset) -> str:
        """The shell line that trains by a recipe that it `can_train`."""
        raise NotImplementedError

    def commands(
        self, recipe: Recipe, data: Dataset, splits: Splits, epochs: int | None, absolute: bool
    ) -> list[str]:
        recipe = recipe.replace(epochs=epochs or recipe.epochs)
        return [self.command(recipe, data)] if self.can_train(recipe) else []

    def require_same(self, recipe: Recipe, document: Mapping[str, Any]) -> None:
        """Raise unless the `document` that its settings give does what the recipe does."""
        rebuilt = Recipe(document)
        ours, theirs = (
            [_meaning(part) for part in (*r.steps, *r.batch, *r.targets) if _counts(part)]
            for r in (recipe, rebuilt)
        )
        for mine, other in zip([*ours, None], [*theirs, None], strict=False):
            if mine != other:
                kind = (mine or other or ("",))[0]
                raise RecipeError(f"{self.name} has no settings for the recipe's {kind} as it is")


def queries_of(recipe: Recipe) -> int | None:
    return next((each.queries for each in recipe.targets if isinstance(each, Queries)), None)


def parsed(kind: type[S], given: Mapping[str, Any], changes: Mapping[str, Any]) -> S:
    """A trainer's settings. Unknown keys are passed over in `given`, and refused in `changes`."""
    for key in changes.keys() - kind.__struct_fields__:
        raise RecipeError(f"there is no setting {key!r}; {nearest(key, kind.__struct_fields__)}")
    try:
        return msgspec.convert({**given, **changes}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise RecipeError(f"a setting is wrong: {error}".replace("$.", "")) from error


def located(written: str, file: Path, files: Files) -> RunData | None:
    """A path that the settings in `file` name: as written, or else by its last parts nearby."""
    path = PureWindowsPath(written)
    parts = path.parts[bool(path.anchor) :][-_MOST_PARTS:]
    homes = [*file.absolute().parents, Path.cwd()]
    places = (
        [RunData(Path(written))]
        if path.anchor
        else [RunData(home.joinpath(*parts)) for home in homes]
    )
    # The last part alone, such as `train`, could be any project's, so it must lie close by.
    for start in range(len(parts)):
        near = homes if start < len(parts) - 1 else homes[:2]
        places += [RunData(home.joinpath(*parts[start:]), True) for home in near]
    found = (place for place in places if files.is_file(place.path) or files.is_folder(place.path))
    return next((RunData(Path(os.path.normpath(place.path)), place.moved) for place in found), None)


def category_ids(data: Dataset) -> list[int | None]:
    """Each class's id in its label file, if it has one."""
    return [
        whole_number(data.tables.class_ids.get(name))
        for name in data.class_names[: data.num_classes]
    ]


def beyond_the_head(data: Dataset, numbers: list[int | None], count: int) -> Iterator[Finding]:
    """A finding if a class in use has one of `numbers` that a head of `count` classes lacks."""
    used = [(numbers[at] or 0, at) for at in np.unique(data.classes[~data.stray]).tolist()]
    if used and max(used)[0] >= count:
        number, at = max(used)
        message = (
            f"{data.class_names[at]!r} is trained as class {number}, and num_classes is {count}, so"
            f" training fails; it must be {number + 1} or more"
        )
        yield Finding.on_dataset("class-id-out-of-range", message)


def _counts(part: Any) -> bool:
    return bool(getattr(part, "enabled", True) and getattr(part, "p", 1))


def _meaning(part: Any) -> tuple[str, dict[str, Any]]:
    """A step's type and parameters, without the names of branches."""
    values = msgspec.structs.asdict(part)
    values |= {
        "branch": bool(values.get("branch")),
        "branches": [*values.get("branches", {}).values()],
    }
    return part.type, values


def _ignored_turns(data: Dataset, images: Ints, trainer: str) -> Iterator[Finding]:
    roots = data.tables.images["root"].take(images).to_pylist()
    files = {root: Files(root) for root in set(roots)}
    for index, root in zip(images.tolist(), roots, strict=True):
        with suppress(InspectorError), files[root].open(path := data.path(index)) as stream:
            header = read_header(stream, path)
            # Labels that were drawn on the unturned picture have a finding of their own.
            if header.orientation != 1 and data.sizes[index].tolist() == [*header[:2]]:
                message = (
                    f"{path} has an EXIF turn that {trainer} ignores, so its labels miss"
                    " their objects"
                )
                yield Finding.on_image("exif-ignored", index, message)


def _squash(data: Dataset, recipe: Recipe, images: Ints) -> Iterator[Finding]:
    sizes = data.sizes[images]
    for step in recipe.steps:
        if step.type == "resize" and step.enabled and not step.branch:
            width, height = step.size_after(None) or (1, 1)
            stretch = sizes[:, 0] / sizes[:, 1] * height / width
            stretch = np.maximum(stretch, 1 / stretch)
            if 2 * (count := int((stretch >= _SQUASHED).sum())) >= len(images):
                message = (
                    f"The resize squashes {counted(count, 'training image')} of"
                    f" {len(images):,}, the"
                    f" median one to 1/{np.median(stretch):.1f} of its length"
                )
                yield Finding.on_dataset("squashed-pictures", message)
            return


def _sampled(pipeline: Pipeline) -> Scenes:
    """Random samples of the epoch in which the most steps run."""
    steps, served = pipeline.recipe.steps, pipeline.subset.served
    starts = {0, *(step.epochs[0] for step in steps if step.epochs)}
    epochs = sorted(start for start in starts if start < pipeline.recipe.epochs)
    epoch = max(epochs, key=lambda number: sum(step.runs_in(number) for step in steps))
    images = np.random.default_rng(0).choice(served, _SAMPLES)
    images = images[: np.searchsorted(pipeline.data.rows_of(images)[1].cumsum(), _MOST_OBJECTS) + 1]
    return pipeline.chunk(images, epoch, np.arange(len(images)), batched=False).scenes


def _losses(pipeline: Pipeline, queries: int | None) -> Iterator[Finding]:
    scenes = _sampled(pipeline)
    objects, kept = scenes.objects, scenes.objects.kept
    if not (total := int(kept.sum())):
        return
    counts = np.bincount(objects.scene[kept])
    if queries and pipeline.recipe.borrows and (over := np.maximum(counts - queries, 0)).any():
        message = (
            f"After mosaic and mixup, {(over > 0).sum():,} of {len(scenes):,} samples have"
            " more objects"
            f" than the {queries:,} queries, up to {counts.max():,}. {over.sum():,} of their"
            " objects get no target; the model chooses which"
        )
        yield Finding.on_dataset("more-objects-than-queries", message)
    side, least = objects.sides.min(axis=1), objects.least_sides
    shown = ~kept & objects.cropped & (objects.visible >= _PLAINLY_VISIBLE) & scenes.in_view
    for code, marked, what in (
        (
            "sliver-labels",
            kept & (objects.visible <= SLIVER),
            f"are of objects of which a crop leaves {SLIVER:.0%} or less",
        ),
        (
            "visible-as-background",
            shown,
            f"more are dropped by a crop that shows {_PLAINLY_VISIBLE:.0%} or more of the object",
        ),
        (
            "lost-detail",
            kept & (least < _SMALL) & (side >= ENLARGED * least),
            f"are of objects that a step shrinks to under {_SMALL} px and a later one"
            " enlarges again",
        ),
    ):
        if (share := marked.sum() / total) >= _NOTABLE:
            yield Finding.on_dataset(code, f"For every 100 targets, about {100 * share:.0f} {what}")
