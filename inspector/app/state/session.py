"""What one browser tab is looking at. All pages share it, and the tab's address mirrors it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

import streamlit as st
from msgspec.structs import replace

from inspector.app import launch
from inspector.app.state import caches, opened
from inspector.app.state.drafts import Draft
from inspector.app.state.history import History, Revision
from inspector.app.state.work import forget_work_on
from inspector.common.errors import DatasetError, InspectorError, RecipeError
from inspector.components.trainer import load_model
from inspector.datasets import Dataset
from inspector.datasets.dataset import unedited
from inspector.datasets.files import Files, Stamp
from inspector.links import Address, DatasetArguments, Place, Query, preset, spelling
from inspector.pipeline import Pipeline, Recipe, Trace
from inspector.pipeline.recipe.runs import run_recipe
from inspector.pipeline.recipe.suited import USUAL_PRESET, suited_preset
from inspector.pipeline.task_aligned import Model, can_choose

_SOURCE_KEYS = *DatasetArguments.__struct_encode_fields__, "class_file"


@dataclass
class Session:
    """The state of one browser tab.

    Change it in a widget's callback, so that the whole page is drawn from the new value. The recipe
    changes only through `revise`, and `extras` only through a page's `View`.
    """

    source: DatasetArguments = field(default_factory=DatasetArguments)
    place: Place = field(default_factory=Place)
    extras: dict[str, list[str]] = field(default_factory=dict)
    history: History = field(default_factory=History)
    default_epoch: int | None = 0  # None once the user or a link has named an epoch
    # True if the tab was opened by a link without `label_edits`, although the dataset has saved
    # edits.
    shows_unedited: bool = False
    _data: Dataset | None = None
    _is_place_from_link: bool = False  # if so, `place` still holds rows of the unedited dataset
    _published: dict[str, list[str]] | None = None

    @property
    def data(self) -> Dataset:
        if self._data is None:
            raise DatasetError("no dataset is open; open one on the Overview page")
        return self._data

    @property
    def has_data(self) -> bool:
        return self._data is not None

    @property
    def draft(self) -> Draft:
        return self.history.present.draft or self.suited_draft

    @property
    def suited_draft(self) -> Draft:
        """The recipe in use until one is chosen: the run's, or a preset that suits the dataset."""
        return Draft(_suited_recipe(self._data)[0])

    @property
    def recipe(self) -> Recipe:
        return self.draft.recipe

    @property
    def is_recipe_meant(self) -> bool:
        """Whether the recipe is the run's or the user's choice, and not a guessed preset."""
        return self.history.present.draft is not None or _is_of_a_run(self.recipe)

    def revise(self, title: str, draft: Draft, gesture: object = None) -> None:
        """Put a new draft in use. `title` completes "Undo: …".

        Changes with the same `gesture` are undone together.
        """
        if draft != self.draft or spelling(draft.recipe) != spelling(self.recipe):
            with self._changing_recipe():
                self.history.record(Revision(title, draft, gesture=gesture))

    def undo(self) -> None:
        with self._changing_recipe():
            self.history.move(-1)

    def redo(self) -> None:
        with self._changing_recipe():
            self.history.move(1)

    def restore(self, history: History) -> None:
        """Take over the history that the browser has kept over a reload."""
        history.visit(self.address.recipe)
        self.history = history

    @contextmanager
    def _changing_recipe(self) -> Iterator[None]:
        """Wrap a change of recipe, to keep the Loader page's batch size and shuffling in step.

        If the new recipe batches differently, they become what they last were under that recipe.
        """
        place, before = self.place, self.recipe.order
        self.history.present.batching = place.batch_size, place.shuffle
        yield
        after = self.recipe.order
        if (before.batch_size, before.shuffles) != (after.batch_size, after.shuffles):
            place.batch_size, place.shuffle = self.history.present.batching

    def batch_as_recipe(self) -> None:
        """Reset the batch size and shuffling to the recipe's, as `Loader(pipeline)` has them."""
        self.place.batch_size = self.place.shuffle = None

    @property
    def loading(self) -> dict[str, Any]:
        """The keywords for `Loader` that give the Loader page's batches."""
        place, order = self.place, self.recipe.order
        return {
            "batch_size": place.batch_size or order.batch_size,
            "shuffle": order.shuffles if place.shuffle is None else place.shuffle,
            "rank": place.rank,
            "world_size": place.world_size,
        } | ({"unreadable": place.unreadable} if place.unreadable != "raise" else {})

    @property
    def pipeline(self) -> Pipeline:
        """The tab's pipeline.

        It stays the same object until a part changes, so it can key a cache.
        """
        return self.pipeline_with(self.recipe)

    def pipeline_with(self, recipe: Recipe) -> Pipeline:
        try:
            place = self.place
            model = _model(place.model) if any(map(can_choose, recipe.targets)) else None
            return _pipeline(self.data, recipe, spelling(recipe), place.seed, place.splits, model)
        except RecipeError as error:
            raise RecipeError(f"{recipe.name} does not suit this dataset: {error}") from error

    def trace(self, recipe: Recipe | None = None) -> Trace:
        """The trace of the current image, epoch and copy."""
        pipeline, place = self.pipeline_with(recipe or self.recipe), self.place
        return _trace(pipeline, place.image, place.epoch, place.copy)

    @property
    def address(self) -> Address:
        draft, place = self.history.present.draft, replace(self.place)
        if self._data is not None and not self._is_place_from_link:
            place.leave_edits(self._data)
        return Address(self.source, draft.recipe if draft else None, place, self.extras)

    @property
    def query(self) -> dict[str, list[str]]:
        named = {"epoch": [str(self.place.epoch)]} if self.default_epoch is None else {}
        return self.address.query() | named

    def show_image(self, index: int, copy: int = 0) -> None:
        self.place.image, self.place.copy, self.place.object = int(index), int(copy), None

    def show_object(self, row: int) -> None:
        self.show_image(self.data.image_of[row])
        self.place.object = int(row)

    def step_image(self, steps: int) -> None:
        self.show_image((self.place.image + steps) % len(self.data))

    def open(self, source: DatasetArguments) -> None:
        """Read a dataset from its files and switch to it. If that fails, nothing changes."""
        if is_same_project := source.path == self.source.path:
            source = replace(source, edits=self.source.edits)
        opened.forget(source)
        source = _with_saved_edits(source)
        data = opened.dataset(source)
        if replace(source, edits=None) != replace(self.source, edits=None):
            self.place = Place(seed=self.place.seed, epoch=self.place.epoch)
            self.extras.clear()
        self.source, self.shows_unedited = source, False
        self._turn_to(data)
        if not is_same_project:
            self._take_the_projects_recipe()

    def _take_the_projects_recipe(self) -> None:
        """Switch to the newly opened dataset's recipe if either recipe belongs to a run."""
        suited, problem = _suited_recipe(self.data)
        if self.history.present.draft and (
            problem or _is_of_a_run(suited) or _is_of_a_run(self.recipe)
        ):
            with self._changing_recipe():
                self.history.record(Revision(f"take the recipe {suited.name}"))

    def follow_address(self) -> None:
        """Update the session from the address, which a link or Back may have changed."""
        query = {name: st.query_params.get_all(name) for name in st.query_params}
        if self._published is None:
            self._published = {}
            self._adopt(launch.start_address())
            self.shows_unedited = False
            try:
                if query:
                    self._follow(query)
            finally:
                self.history = History([self.history.present])  # there is nothing to undo yet
        # Ignore an empty query, which a change of page causes, and one older than a callback's
        # change.
        elif query and query != self._published and self.query == self._published:
            self._follow(query)

    def load(self) -> None:
        try:
            if self.source.path:
                if self._data is None:
                    opened.forget_if_changed(self.source)
                # Another tab may have made the first edit since this one opened the dataset.
                edited = _with_saved_edits(self.source)
                self.shows_unedited &= edited != self.source
                self.source = self.source if self.shows_unedited else edited
                self._turn_to(opened.dataset(self.source))
        except DatasetError:
            self._data = None
            raise
        if self.history.present.draft is None and (problem := _suited_recipe(self._data)[1]):
            raise RecipeError(f"{problem}. A preset is shown in place of the run's own recipe")

    def publish(self) -> None:
        """Write the session to the address.

        The shell does so on each full run; a fragment must ask.
        """
        self._published = self.query
        if self._published != {name: st.query_params.get_all(name) for name in st.query_params}:
            st.query_params.from_dict(self._published)

    def _follow(self, query: Query) -> None:
        """Adopt a link.

        A damaged one still opens its dataset, so that no other is mistaken for it.
        """
        self.default_epoch = None if "epoch" in query else 0
        try:
            self._adopt(Address.parse(query))
        except InspectorError as error:
            if "data" not in query:
                raise
            self._adopt(Address.parse({name: query.get(name, []) for name in _SOURCE_KEYS}))
            raise InspectorError(f"{error}. Only its dataset was taken from it") from error

    def _adopt(self, address: Address) -> None:
        first_sample = [str(path) for path in launch.samples().values()][:1]
        fallback = self.source if self.source.path else DatasetArguments(tuple(first_sample))
        source = address.source if address.source.path else fallback
        # Back may lead to an address from before the first edit. The edits must stay applied then.
        is_back = self._data is not None and replace(self.source, edits=None) == source
        if source != self.source and not is_back:
            self.source, self._data = source, None
        if self._data is None and address.source.path:
            self.shows_unedited = not source.edits
        if address.recipe is not None or address.source.path:
            self.history.visit(address.recipe)
        self.place, self._is_place_from_link = address.place, True
        self.extras.clear()
        self.extras.update(address.extras)

    def _turn_to(self, data: Dataset) -> None:
        old = self._data if self._data is not data else None
        is_new_version = old is not None and unedited(old) is unedited(data)
        if old is not None and is_new_version and not self._is_place_from_link:
            self.place.leave_edits(old)
        if is_new_version or self._is_place_from_link:
            self.place.enter_edits(data)
        self._is_place_from_link = False
        if old is not None and not is_new_version:
            self.history.undone_edits.clear()
        if old is not None and old.edited:
            caches.clear()
            if is_new_version:
                forget_work_on(old)
        self._data = data
        if self.place.image >= len(data):
            self.show_image(0)
        if self.place.object is not None and self.place.object >= len(data.boxes):
            self.place.object = None


def current() -> Session:
    session: Session = st.session_state.setdefault("session", Session())
    return session


def _with_saved_edits(source: DatasetArguments) -> DatasetArguments:
    saved = None if source.edits else opened.saved_edits(source)
    return replace(source, edits=str(saved)) if saved else source


def _is_of_a_run(recipe: Recipe) -> bool:
    """Whether a recipe holds a trainer's arguments that are not those of a preset."""
    return bool(recipe.trainer) and preset(recipe.name) is None


@caches.until_edited(4)
def _suited_recipe(data: Dataset | None) -> tuple[Recipe, str]:
    """The run's recipe or a preset that suits the dataset, and why the run's was refused, or ""."""
    name, problem = USUAL_PRESET, ""
    if data is not None:
        try:
            if recipe := run_recipe(data):
                return Recipe(recipe.to_dict(), f"run {PurePath(recipe.name).name}"), ""
        except RecipeError as error:
            problem = str(error)
        name = suited_preset(data)
    suited = preset(name)
    assert suited is not None
    return suited, problem


@caches.until_edited(16)
def _pipeline(
    data: Dataset,
    recipe: Recipe,
    _spelling: str,
    seed: int,
    splits: tuple[str, ...],
    model: Model | None,
) -> Pipeline:
    pipeline = Pipeline(data, recipe, seed, splits or None)
    return pipeline.with_model(model) if model else pipeline


def _model(typed: str) -> Model | None:
    if not typed:
        return None
    path = launch.allowed_path(typed)
    return _loaded_model(path, Files(launch.root()).stamp(path))


@lru_cache(maxsize=2)
def _loaded_model(path: Path, _stamp: Stamp) -> Model:
    return load_model(path, Files(launch.root()))


@caches.until_edited(6)
def _trace(pipeline: Pipeline, index: int, epoch: int, copy: int) -> Trace:
    return pipeline.trace(index, epoch, copy)
