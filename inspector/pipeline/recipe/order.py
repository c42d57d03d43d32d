"""The part of a recipe that says what an epoch holds and how it is cut into batches."""

from typing import Annotated, Literal

from msgspec import Meta

from inspector.components.component import Settings, param, quirk

MAX_BATCH = 65_536

Collation = Literal["pad", "stack", "list"]
_Weight = Annotated[float, Meta(ge=0, le=1e9)]


class Order(Settings, frozen=True, kw_only=True):
    """Which samples an epoch holds, in what order, and how ranks and batches divide them."""

    batch_size: Annotated[int, param("Unless the loader is given one.", 1, MAX_BATCH)] = 8
    shuffle: Annotated[
        bool | None, param("A fresh order in each pass. By default on, unless `evaluation`.")
    ] = None
    evaluation: Annotated[
        bool, param("Serve each sample exactly once, even if ranks then differ in length.")
    ] = False
    skip_empty: Annotated[bool, param("Leave out images and tiles without an object.")] = False
    crowds_count: Annotated[bool, param("To `skip_empty`, a crowd is an object too.")] = True
    mix: Annotated[
        bool,
        param("Draw a source, then one of its images, with replacement. `weights` implies it."),
    ] = False
    weights: Annotated[
        tuple[_Weight, ...] | dict[str, _Weight],
        param("Each source's share of the draws, in their order or by name. Equal if empty."),
    ] = ()
    repeat: Annotated[int, param("Passes over the data in one epoch.", 1, 1000)] = 1
    drop_last: Annotated[bool, param("Leave out a pass's short last batch.")] = False
    group_by_aspect: Annotated[bool, param("Batch images of like shape, to cut padding.")] = False
    sort_by_aspect: Annotated[
        bool,
        param("Serve from the widest image to the tallest, unless the steps give them one shape."),
    ] = False
    fraction: Annotated[
        float,
        Meta(gt=0, le=1e9),
        Meta(description="Use only this share of the images, the first by path. Above 1, a count."),
    ] = 1
    sharding: Annotated[
        Literal["interleaved", "runs"],
        param("Of n ranks, each takes every n-th sample, or one of n equal runs."),
    ] = "interleaved"
    lanenet_shuffle: Annotated[
        bool, param("With several ranks, shuffle exactly as PaddleSeg's trainers do.")
    ] = False
    collate: Annotated[Collation, param("What a batch does with arrays of unequal shape.")] = "pad"

    ignore_weights: Annotated[
        bool,
        quirk(
            "T4",
            "Mix sources equally, waste the draws of empty ones, and report their number as the "
            "length.",
            "tensorpack-text",
        ),
    ] = False
    omit_skipped: Annotated[
        bool,
        quirk("R5", "Leave out what an encoder skips, found ahead of each epoch.", "tensorpack"),
    ] = False
    never_shuffle: Annotated[bool, quirk("M2", "Keep the file's order.", "mx-rcnn")] = False
    drop_last_in_evaluation: Annotated[
        bool, quirk("M3", "Never evaluate a short last batch.", "mx-rcnn")
    ] = False
    fail_below_one_batch: Annotated[
        bool, quirk("M4", "Fail if there are fewer samples than one batch.", "mx-rcnn")
    ] = False
    evaluate_like_training: Annotated[
        bool, quirk("D3", "Evaluate in ten passes, each without its short batch.", "mindspore")
    ] = False
    shard_only_shuffled: Annotated[
        bool, quirk("L6", "Without shuffling, give every rank everything.", "lanenet")
    ] = False

    def __post_init__(self) -> None:
        if self.evaluation and (self.mixes or self.repeat > 1 or self.drop_last):
            raise ValueError(
                "`evaluation` serves each sample once, so it takes no `mix`, `weights`, `repeat`"
                " or `drop_last`"
            )

    @property
    def mixes(self) -> bool:
        return self.mix or bool(self.weights)

    @property
    def shuffles(self) -> bool:
        wanted = not self.evaluation if self.shuffle is None else self.shuffle
        return wanted and not self.never_shuffle

    @property
    def passes(self) -> int:
        return 10 if self.evaluation and self.evaluate_like_training else self.repeat

    @property
    def drops_last(self) -> bool:
        if self.evaluation:
            return self.drop_last_in_evaluation or self.evaluate_like_training
        return self.drop_last
