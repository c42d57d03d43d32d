"""A recipe: steps, encoders and order, as validated data."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
import yaml

from inspector.common.arguments import require
from inspector.common.errors import RecipeError
from inspector.common.writing import replacing
from inspector.common.yamltext import MAX_BYTES, parse_yaml
from inspector.components.component import MAX_ENTRIES, Component, Origin, Settings, param
from inspector.components.encoder import Encoder
from inspector.components.step import Step
from inspector.components.trainer import NO_TRAINER, TRAINERS, Run, Trainer, find_run, trainers
from inspector.components.translation import Translation
from inspector.datasets.files import Files
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.recipe.parsing import nearest, parse_component, parse_settings
from inspector.steps.batch import Pad
from inspector.steps.branching import Choose
from inspector.steps.normalize import Normalize
from inspector.targets.plain import BoxEncoder, RowEncoder

VERSION = 1
MAX_EPOCHS = 10_000
MAX_PICTURES = 32  # in one sample; mosaics and mixups multiply
IDENTITY_KEYS = ("index", "copy", "epoch")

_PRESETS = Path(__file__).with_name("presets")
_NOT_A_MAPPING = "a recipe is a mapping with keys such as `steps`"
_Entries = Annotated[tuple[dict[Any, Any], ...], msgspec.Meta(max_length=MAX_ENTRIES)] | None

Section = Literal["steps", "batch", "targets"]
SECTIONS: tuple[Section, ...] = get_args(Section)


class Document(Settings, frozen=True, kw_only=True):
    """The top level of a recipe."""

    version: Annotated[int, param("Of this file format.")] = VERSION
    description: Annotated[str, param("A line for people.")] = ""
    notes: Annotated[
        tuple[str, ...], param("What was assumed in making it. They are shown with its results.")
    ] = ()
    epochs: Annotated[
        int, param("The length of the schedule, over which outcomes are counted.", 1, MAX_EPOCHS)
    ] = 100
    faithful: Annotated[bool, param("Give the origin's arrays, mistakes included.")] = False
    origin: Annotated[
        Origin | None, param("Whose mistakes `faithful` brings to types that origins share.")
    ] = None
    fuse: Annotated[
        bool | None, param("Fold geometry into one warp. By default on, unless `faithful`.")
    ] = None
    channels: Annotated[Literal["rgb", "rgba"], param("What images are decoded to.")] = "rgb"
    steps: Annotated[_Entries, param("What happens to each image, in order.")] = None
    batch: Annotated[_Entries, param("What then happens to each batch as a whole.")] = None
    targets: Annotated[_Entries, param("The encoders.")] = None
    order: Annotated[dict[Any, Any] | None, param("What an epoch holds.")] = None
    ultralytics: Annotated[
        dict[str, Any] | None,
        param("The arguments of an [Ultralytics run](ultralytics.md) that no step holds."),
    ] = None


class Recipe:
    """What is done to a dataset to train on it. It never changes: edits give a new one.

    >>> recipe = Recipe.load("tensorpack-fpn")
    >>> recipe.replace(faithful=True).targets[0].type
    'rpn_fpn'
    """

    def __init__(self, document: Mapping[str, Any] | None = None, name: str = "recipe") -> None:
        """Make a recipe of the plain data that a YAML file holds. `name` stands in messages."""
        self.name = name
        with _named_in_errors(name):
            if not isinstance(document, Mapping | None):
                raise RecipeError(f"{_NOT_A_MAPPING}; `Recipe.load` takes a name or a path")
            self._document = _plain(document or {})
            self._resolve()
            self._check_steps()
            self._check_keys()

    @classmethod
    def load(cls, source: str | os.PathLike[str], /, **arguments: Any) -> Recipe:
        """Load a preset by its name, or a YAML file or a training run's folder by its path.

        Args:
            source: One of `presets()`, or a path.
            arguments: Settings that replace those of a run, or of a trainer's preset.

        Example:
            recipe = inspector.Recipe.load("yolo11", imgsz=1280)
        """
        if not isinstance(source, str | os.PathLike) or "\0" in (name := os.fspath(source)):
            raise RecipeError(
                f"a recipe is loaded by a preset's name or a path, not {source!r:.60}"
            )
        for trainer in trainers():
            if name in trainer.presets:
                return cls._translated(name, partial(trainer.preset_document, name, arguments))
        path = _PRESETS / f"{name}.yaml" if name in presets() else _expanded(name)
        if run := find_run(path, Files()):
            return cls.of_run(run, Files(), arguments)
        try:
            with path.open("rb") as file:
                text = file.read(MAX_BYTES + 1)
        except FileNotFoundError as error:
            hint = "" if path.suffix else f", nor a preset; {nearest(name, presets())}"
            raise RecipeError(f"{name}: there is no such file{hint}") from error
        except OSError as error:
            cause = "it is a folder, and no training run's" if path.is_dir() else error.strerror
            raise RecipeError(f"{name}: {cause}") from error
        return cls.from_yaml(text, name, **arguments)

    @classmethod
    def of_run(cls, run: Run, files: Files, changes: Mapping[str, Any]) -> Recipe:
        """A run's recipe, from as much of its folder as `files` may read."""
        name = run.trainer.run_name(run.file)
        return cls._translated(name, lambda: run.trainer.run_document(run.file, files, changes))

    @classmethod
    def from_transforms(cls, transform: object, name: str = "transforms") -> Recipe:
        """The recipe that does what your own transform does. It ends in the `boxes` encoder.

        A transform that moves or drops labels in a way that no step follows raises `RecipeError`.
        One that only changes colours and has no step is named in the recipe's `notes`.

        Args:
            transform: An albumentations or torchvision v2 transform, a Hugging Face image
                processor, or a list of them in the order in which they run.
            name: What the recipe is called in messages.
        """
        translation = Translation()
        return cls._translated(name, lambda: translation.document(translation.read(transform)))

    @classmethod
    def _translated(cls, name: str, translate: Callable[[], dict[str, Any]]) -> Recipe:
        with _named_in_errors(name):
            document = translate()
        return cls(document, name)

    @classmethod
    def from_yaml(cls, text: str | bytes, /, name: str = "recipe", **arguments: Any) -> Recipe:
        """Parse the text of a recipe, or of a trainer's settings, such as a run's arguments."""
        try:
            document = parse_yaml(text)
        except ValueError as error:
            raise RecipeError(f"{name}: {error}") from error
        if not isinstance(document, dict):
            raise RecipeError(f"{name}: {_NOT_A_MAPPING}")
        for trainer in trainers():
            with _named_in_errors(name):
                translated = trainer.settings_document(document, arguments)
            if translated is not None:
                return cls(translated, name)
        if arguments:
            raise RecipeError(f"{name}: it is no trainer's run, so it has no `{min(arguments)}`")
        return cls(document, name)

    def to_dict(self) -> dict[str, Any]:
        """A copy of the data as it was given, without defaults filled in."""
        return {"version": VERSION} | _plain(self._document)

    def to_yaml(self) -> str:
        lines = []
        for key, value in self.to_dict().items():
            if isinstance(value, list) and value:
                lines += [f"{key}:", *(f"  - {_in_one_line([entry])[1:-1]}" for entry in value)]
            else:
                lines.append(f"{key}: {_in_one_line([value])[1:-1]}")
        return "\n".join(lines) + "\n"

    def to_code(self, library: str) -> str:
        """Python source that defines `transform`, for boxes as x1, y1, x2, y2 in pixels.

        Args:
            library: "albumentations" or "torchvision". A step that it cannot do raises
                `RecipeError`, which names the step.
        """
        if library not in (known := code_libraries()):
            raise RecipeError(
                f"there is no library {library!r:.60}; {nearest(str(library), known)}"
            )
        with _named_in_errors(self.name):
            return TRAINERS[library].write_code(self)

    def to_ultralytics(self) -> dict[str, Any]:
        """The Ultralytics arguments for this recipe. Raises RecipeError if there are none."""
        return TRAINERS["ultralytics"].settings_for(self)

    @cached_property
    def trainer(self) -> Trainer:
        """The trainer that this recipe describes, or else a base `Trainer`, which is falsy."""
        return next((trainer for trainer in trainers() if trainer.follows(self)), NO_TRAINER)

    def settings_of(self, key: str) -> Mapping[str, Any]:
        """What the recipe keeps under a trainer's key: the settings that no step holds."""
        return self._document.get(key) or {}

    def save(self, path: str | os.PathLike[str]) -> None:
        require(path, str | os.PathLike, "a path")
        with replacing(_expanded(path), RecipeError) as file:
            file.write(self.to_yaml().encode())

    def replace(self, **keys: Any) -> Recipe:
        """A recipe with other top-level values, as in `recipe.replace(faithful=True)`."""
        return Recipe(self.to_dict() | keys, self.name)

    def edit(self, section: Section, position: int, **parameters: Any) -> Recipe:
        """A recipe with other `parameters` for the step or encoder at `position` in a `section`."""
        require(position, Integral, "the position of a step or an encoder")
        entries = (self.to_dict().get(section) or []) if section in SECTIONS else []
        if not -len(entries) <= position < len(entries):
            raise RecipeError(f"{self.name}: there is no {section}[{position}]")
        entries[position] |= parameters
        return self.replace(**{section: entries})

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what the recipe does in each epoch, however it was written."""
        parts = [
            (name, _changed(part)) for name, part in (*self.named_steps, *self.encoders.items())
        ]
        meaning = self.fuse, self.channels, parts, _changed(self.order)
        return hashlib.sha256(msgspec.json.encode(meaning, order="sorted")).hexdigest()[:32]

    @property
    def borrows(self) -> bool:
        """Whether a sample may hold other images, as under a mosaic."""
        return any(step.enabled and step.pictures > 1 for step in self.steps)

    @property
    def image_keys(self) -> tuple[str, ...]:
        """`image`, and any other key under which an encoder serves the same array."""
        return "image", *(
            encoder.prefix + encoder.image_key for encoder in self.targets if encoder.image_key
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Recipe):
            return False
        return (self.fingerprint, self.epochs) == (other.fingerprint, other.epochs)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        types = [component.type for component in (*self.steps, *self.batch, *self.targets)]
        return f"<Recipe {self.name}: {', '.join(types)}>"

    def __reduce__(self) -> tuple[type[Recipe], tuple[Any, ...]]:
        return Recipe, (self._document, self.name)

    def _resolve(self) -> None:
        version = self._document.get("version", VERSION)
        if str(version) not in (str(VERSION), f"{VERSION}.0"):
            found = "an empty `version`" if version is None else f"version {version!r:.60}"
            raise RecipeError(f"it has {found}, and this Inspector reads {VERSION}")
        keys = {trainer.key for trainer in trainers()}
        for key in keys & self._document.keys():
            if not isinstance(self._document[key], dict | None):
                raise RecipeError(f"`{key}` holds a trainer's settings, so it must be a mapping")
        others = {key: value for key, value in self._document.items() if key not in keys}
        top = parse_settings(Document, others, "top level")
        self.description, self.faithful, self.origin = top.description, top.faithful, top.origin
        self.epochs, self.notes = top.epochs, top.notes
        self.fuse = not top.faithful if top.fuse is None else top.fuse
        self.channels = len(top.channels)

        def section(kind: Any, name: Section) -> tuple[Any, ...]:
            return tuple(
                parse_component(kind, entry, f"{name}[{position}]", top.faithful, top.origin)
                for position, entry in enumerate(getattr(top, name) or ())
            )

        self.steps: tuple[Step, ...] = section(Step, "steps")
        self.batch: tuple[Step, ...] = section(Step, "batch")
        self.targets: tuple[Encoder, ...] = _aligned(section(Encoder, "targets"), top.targets or ())
        self.order = parse_settings(Order, top.order or {}, "order", top.faithful, top.origin)

        # A step's draws hang on this name, so moving it or adding another leaves them alone.
        steps = (*self.steps, *self.batch)
        self.named_steps = tuple(zip(_numbered([step.type for step in steps]), steps, strict=True))
        names = _numbered([encoder.prefix + encoder.type for encoder in self.targets])
        self.encoders = dict(zip(names, self.targets, strict=True))

    def _check_steps(self) -> None:
        moved = padded = normalized = False
        pictures = 1
        branches: set[str] = set()
        for position, step in enumerate((*self.steps, *self.batch)):
            in_batch = position >= len(self.steps)
            place = f"batch[{position - len(self.steps)}]" if in_batch else f"steps[{position}]"
            problem = None
            if step.per_batch != in_batch:
                problem = f"it belongs under `{'batch' if step.per_batch else 'steps'}:`"
            elif step.epochs and step.epochs[0] > step.epochs[1]:
                problem = "`epochs` must give the first epoch first"
            elif step.branch and step.branch not in branches:
                problem = f"no `choose` step before it has the branch {step.branch!r:.60}"
            elif step.branch and (
                in_batch or isinstance(step, Normalize) or type(step).variants is not Step.variants
            ):
                problem = "it has to run for every sample, so it takes no `branch`"
            elif isinstance(step, Choose):
                branches.update(step.branches)
            elif not step.enabled:
                continue
            elif step.needs_original_size and moved:
                problem = "it must come before every step that moves the picture"
            elif (pictures := pictures * step.pictures) > MAX_PICTURES:
                problem = f"one sample would hold {pictures} images; the limit is {MAX_PICTURES}"
            elif step.moves_picture and padded:
                problem = "it must come before `pad`"
            elif isinstance(step, Normalize) and (normalized or step.epochs):
                problem = "a recipe normalises once, and in every epoch"
            elif isinstance(step, Normalize) and len(step.mean) != self.channels:
                problem = f"`mean` and `std` need {self.channels} values, one a channel"
            if problem:
                raise RecipeError(f"{place} ({step.type}): {problem}")
            moved |= step.moves_picture
            padded |= isinstance(step, Pad)
            normalized |= isinstance(step, Normalize)

    def _check_keys(self) -> None:
        taken = {"image", *IDENTITY_KEYS}
        for position, encoder in enumerate(self.targets):
            keys = {encoder.prefix + key for key in encoder.outputs(num_classes=1)}
            keys |= {encoder.prefix + encoder.image_key} if encoder.image_key else set()
            if shared := sorted(keys & taken):
                raise RecipeError(
                    f"targets[{position}] ({encoder.type}): the key {shared[0]!r} is taken;"
                    " give one of the encoders a `prefix`"
                )
            taken |= keys


def presets() -> list[str]:
    """List the names of the built-in recipes, each of which `Recipe.load` takes."""
    of_trainers = (name for trainer in trainers() for name in trainer.presets)
    return sorted([*(path.stem for path in _PRESETS.glob("*.yaml")), *of_trainers])


def code_libraries() -> list[str]:
    """The names that `Recipe.to_code` knows."""
    return [trainer.key for trainer in trainers() if trainer.writes_code]


@contextmanager
def _named_in_errors(name: str) -> Iterator[None]:
    try:
        yield
    except RecipeError as error:
        raise RecipeError(f"{name}: {error}") from error.__cause__
    except RecursionError as error:
        raise RecipeError(f"{name}: its values are nested too deeply") from error


def _expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own raises for an unknown user)


def _aligned(encoders: Sequence[Encoder], entries: Sequence[dict[Any, Any]]) -> tuple[Encoder, ...]:
    """The encoders, with those of rows set to list the same objects as `boxes` by default."""
    leaders = {encoder.prefix: encoder for encoder in encoders if isinstance(encoder, BoxEncoder)}

    def aligned(encoder: Encoder, entry: dict[Any, Any]) -> Encoder:
        leader = leaders.get(encoder.prefix) or next(iter(leaders.values()), None)
        if leader is None or not isinstance(encoder, RowEncoder) or isinstance(encoder, BoxEncoder):
            return encoder
        shared = {key: getattr(leader, key) for key in {"crowds", "first_class"} - {*entry}}
        return msgspec.structs.replace(encoder, **shared)

    return tuple(map(aligned, encoders, entries))


def _numbered(names: Sequence[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} {seen[name]}"


def _changed(settings: Settings | Component) -> dict[str, Any]:
    """The parameters that differ from their defaults, so that a later parameter changes no hash."""
    values = {p.name: (getattr(settings, p.name), p.default) for p in settings.parameters()}
    return {name: value for name, (value, default) in values.items() if value != default}


def _plain(document: Mapping[str, Any]) -> dict[str, Any]:
    """A deep copy in lists, dicts and Python scalars."""

    def copy(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: copy(item) for key, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [copy(item) for item in value]
        return value.tolist() if hasattr(value, "tolist") else value  # NumPy, pandas or torch

    return {key: copy(value) for key, value in document.items()}


def _in_one_line(value: Any) -> str:
    options: Any = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True}
    return str(yaml.safe_dump(value, width=MAX_BYTES, **options)).strip()
