"""What Inspector asks of a trainer, such as Ultralytics, and the registry in which it finds them.

Each trainer is one folder of `inspector/trainers/`. It overrides the methods that apply to it, and
no other code names it. The methods of the base class answer for a recipe that has no trainer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np

from inspector.common.errors import ModelError
from inspector.components.registry import load_plugins
from inspector.structures.arrays import Array, Bools, Ints

if TYPE_CHECKING:
    import pandas as pd

    from inspector.checks.finding import Finding
    from inspector.common.parallel import Progress
    from inspector.components.translation import Node, Translation
    from inspector.datasets import Dataset
    from inspector.datasets.files import AnyPath, Files
    from inspector.evaluation.metrics import KeypointRule
    from inspector.evaluation.predictions import Origin
    from inspector.evaluation.validator import Validator
    from inspector.pipeline import Recipe
    from inspector.pipeline.splits import Splits
    from inspector.pipeline.task_aligned import Model

Settings: TypeAlias = Mapping[str, Any]  # in the trainer's own terms, such as {"imgsz": 1280}
Document: TypeAlias = dict[str, Any]  # a recipe as plain data
Change: TypeAlias = tuple[str, Callable[[], "Recipe"]]  # a title, and what makes the new recipe


class RunData(NamedTuple):
    path: Path
    moved: bool = False  # it is not where the run says, but has that name and lies near the run


class RunLog(NamedTuple):
    """How a run's training went."""

    metric: str  # the name of its score, such as "mAP50-95"
    scores: list[float]  # on validation, after each epoch that was run
    epochs: int  # that were planned
    mosaic_closes: int | None = None  # after so many epochs, if it has one that does
    ran_out_of_patience: bool = False  # it was stopped because the score no longer rose


class RunPart(NamedTuple):
    """One split of a run's dataset."""

    path: Path  # its label file
    images: Path | None
    split: str


class LabelRules(NamedTuple):
    """What a trainer decides about a whole dataset before its first sample."""

    recipe: Recipe  # as the trainer runs it on this dataset
    left_out: Ints  # rows of the images that it never serves
    reasons: Array | None = None  # (N,) str objects: why it drops each object, or ""
    notes: tuple[str, ...] = ()


class Trainer:
    """A program that trains detectors. Subclass it, and decorate it with `register_trainer`."""

    name: ClassVar[str] = ""  # as messages have it
    key: ClassVar[str] = ""  # of the recipe's entry that keeps the settings which no step holds
    presets: ClassVar[tuple[str, ...]] = ()
    prediction_files: ClassVar[tuple[str, ...]] = ()  # in a run's folder, the best source first
    model_files: ClassVar[tuple[str, ...]] = ()  # there too, for `model`
    only_class: ClassVar[str] = ""  # what its models call the class into which all were merged
    tried_changes: ClassVar[str] = ""  # the `changes` that it offers, in words
    writes_code: ClassVar[bool] = False  # it is a library that `Recipe.to_code` takes, by its key

    def __bool__(self) -> bool:
        return bool(self.key)

    # Runs and recipes

    def run_file(self, path: Path, files: Files) -> Path | None:
        """The settings file of the run at `path`, or None if that is not this trainer's run."""
        return None

    def run_settings(self, file: Path, files: Files) -> Settings:
        """What a `run_file` says. Raises `DatasetError` if another program wrote it."""
        raise NotImplementedError

    def run_data(self, file: Path, files: Files) -> RunData:
        """The dataset that a run was trained on. Raises `DatasetError` if it cannot be found."""
        raise NotImplementedError

    def run_parts(self, file: Path, files: Files) -> list[RunPart]:
        """The splits to open in place of `run_data`'s path, if the run names files for each."""
        return []

    def run_name(self, file: Path) -> str:
        """What a run's recipe is called."""
        return str(file.parent if file.parent.name else file)

    def run_document(self, file: Path, files: Files, changes: Settings) -> Document:
        """A run's recipe, with `changes` to its settings. Raises `RecipeError`."""
        raise NotImplementedError

    def run_log(self, file: Path, files: Files) -> RunLog | None:
        """A run's scores by epoch, if it has logged any."""
        return None

    def preset_document(self, name: str, changes: Settings) -> Document:
        """The recipe of one of its `presets`."""
        raise NotImplementedError

    def settings_document(self, settings: Settings, changes: Settings) -> Document | None:
        """The recipe for settings that come without their run, or None if they are not its own."""
        return None

    def validation_steps(self, recipe: Recipe) -> list[Document] | None:
        """The steps that size a validation image, if they are not those that it trains with."""
        return None

    def earlier_recipe(self, recipe: Recipe) -> Recipe | None:
        """The form that a preset had in an earlier release, in which a saved loader goes on."""
        return None

    def follows(self, recipe: Recipe) -> bool:
        """Whether a recipe stands for a training by this trainer."""
        return bool(recipe.settings_of(self.key))

    # A library's transforms

    def read_transform(self, transform: object, into: Translation) -> list[Node] | None:
        """The steps that do what a live transform does, or None if it is another library's."""
        return None

    def write_code(self, recipe: Recipe) -> str:
        """Python that defines a recipe's `transform`. A step it lacks raises `RecipeError`."""
        raise NotImplementedError

    # Labels

    def label_rules(self, data: Dataset, recipe: Recipe, images: Ints) -> LabelRules:
        """What the trainer makes of the labels of `images`, the rows that it trains on."""
        return LabelRules(recipe, images[:0])

    def unwanted_objects(self, data: Dataset, recipe: Recipe) -> Bools:
        """(N,) the objects that its settings leave out on purpose, and that so count as no loss."""
        return np.zeros(len(data.classes), bool)

    def findings(
        self, data: Dataset, recipe: Recipe | None, images: Ints | None = None
    ) -> Iterable[Finding]:
        """What it would refuse or discard. Every trainer is asked, whatever the recipe.

        Args:
            recipe: The run's or the one that the user named, if there is either.
            images: The only rows for which findings with the scope "image" are wanted.
        """
        return ()

    # Predictions

    def validator(self, recipe: Recipe) -> Validator | None:
        """The trainer's way to score the predictions of a model that was trained by this recipe."""
        return None

    def run_validator(self, file: Path, files: Files) -> Validator | None:
        """Like `validator`, but from a run's files, since some runs have no recipe."""
        return None

    def first_class_numbers(self, predictions: pd.DataFrame) -> tuple[int, ...]:
        """The `category_id` that it may have given the first class, if it wrote this table."""
        return ()

    def keypoint_rule(self, data: Dataset) -> KeypointRule | None:
        """The constants of OKS, if the dataset is in its own format and so lacks COCO's."""
        return None

    def model(self, path: AnyPath, files: Files) -> Model | None:
        """An exported model that chooses positives among candidates, if it exports such files."""
        return None

    def predict(
        self, path: Path, files: Files, data: Dataset, origin: Origin, progress: Progress | None
    ) -> tuple[pd.DataFrame, Ints] | None:
        """An exported model's predictions and the images that it saw, if `path` is its export."""
        return None

    # What to train with next

    def can_train(self, recipe: Recipe) -> bool:
        """Whether the trainer's settings can express all that this recipe does."""
        return False

    def settings_for(self, recipe: Recipe) -> dict[str, Any]:
        """The trainer's settings for a recipe. Raises `RecipeError` if they cannot express it."""
        raise NotImplementedError

    def changes(self, recipe: Recipe) -> Iterable[Change]:
        """The changes to its settings that are worth trying on a recipe that it `can_train`."""
        return ()

    def can_tile(self, recipe: Recipe) -> bool:
        """Whether training on an export of tiles would give what a `tile` step gives."""
        return True

    def commands(
        self, recipe: Recipe, data: Dataset, splits: Splits, epochs: int | None, absolute: bool
    ) -> list[str]:
        """The shell lines that train by a recipe on these splits, if there are any.

        Args:
            epochs: The length of the schedule, if it is not the recipe's.
            absolute: Write whole paths, for a shell that may be in another folder.
        """
        return []

    def command_notes(self, recipe: Recipe) -> list[str]:
        """Sentences on what the user has to do before those lines can work."""
        return []


class Run(NamedTuple):
    trainer: Trainer
    file: Path  # its settings

    def first_existing(self, names: Iterable[str], files: Files) -> Path | None:
        """The first of these files or folders that the run's folder has."""
        return first_existing(self.file.parent, names, files)


T = TypeVar("T", bound=type[Trainer])

TRAINERS: dict[str, Trainer] = {}
NO_TRAINER = Trainer()


def register_trainer(trainer: T) -> T:
    """Class decorator: have the app, the commands and the library follow this trainer."""
    TRAINERS[trainer.key] = trainer()
    return trainer


def trainers() -> list[Trainer]:
    load_plugins()
    return list(TRAINERS.values())


def find_run(path: AnyPath, files: Files) -> Run | None:
    """The run whose folder or file of settings `path` is, if it is one."""
    found = ((trainer, trainer.run_file(Path(path), files)) for trainer in trainers())
    return next((Run(trainer, file) for trainer, file in found if file), None)


def first_existing(folder: Path, names: Iterable[str], files: Files) -> Path | None:
    paths = (folder / name for name in names)
    return next((path for path in paths if files.is_file(path) or files.is_folder(path)), None)


def load_model(path: AnyPath, files: Files) -> Model:
    for trainer in trainers():
        if model := trainer.model(path, files):
            return model
    raise ModelError(f"{path} is no model that a known trainer has exported")
