"""The keys of a written COCO file beside its images and annotations, gathered from its sources."""

from __future__ import annotations

from typing import Any

import numpy as np

from inspector.datasets.documents import records_in, whole_number
from inspector.datasets.formats.coco.ids import id_text
from inspector.datasets.keypoints import category_keys, skeleton_of
from inspector.datasets.read.numbering import numbered_name
from inspector.datasets.read.reading import quoted
from inspector.datasets.schema import NO_ROW, column
from inspector.datasets.tables import canonical
from inspector.datasets.write.writing import Writing
from inspector.structures.arrays import Ints


class CocoHeader:
    """Lists are joined and records merged. Where two files disagree, the first prevails."""

    def __init__(self, writing: Writing, images: Ints, category_ids: list[int]) -> None:
        self._writing = writing
        self.keys: dict[str, Any] = {}
        self.moved_licences: dict[tuple[int, int | None], int] = {}  # by document and old id
        data, categories = writing.data, []
        documents = np.unique(column(data.tables.images, "document")[images])
        for document in documents[documents != NO_ROW].tolist():
            keys = data.documents.header(document)
            format = data.tables.documents["format"][document].as_py()
            if not format.startswith("coco"):
                writing.note_lost_keys("COCO", f"the {format} dataset", keys)
                continue
            categories += records_in(keys.pop("categories", None))
            self._renumber_licences(document, records_in(keys.get("licenses")))
            self._merge(self.keys, keys, "the file")
        self.keys = {"info": {}, "licenses": []} | self.keys  # loadRes needs `info`
        self.keys["categories"] = self._categories(categories, category_ids)

    def _merge(self, kept: dict[str, Any], other: dict[str, Any], what: str) -> None:
        for key, value in other.items():
            earlier_value = kept.setdefault(key, value)
            if earlier_value is value or earlier_value == value:
                continue
            if isinstance(earlier_value, dict) and isinstance(value, dict):
                self._merge(earlier_value, value, key)
            elif what == "the file" and isinstance(earlier_value, list) and isinstance(value, list):
                seen = set(map(repr, earlier_value))
                earlier_value += [item for item in value if repr(item) not in seen]
            else:
                cause = (
                    f"{quoted(earlier_value)} is kept, and another source's {quoted(value)} is not"
                )
                self._writing.note("lost", f"{what} has one {key}: {cause}")

    def _renumber_licences(self, document: int, licences: list[dict[str, Any]]) -> None:
        """Give a file's licences new ids where they clash with those of an earlier file."""
        earlier = {
            whole_number(one.get("id")): one for one in records_in(self.keys.get("licenses"))
        }
        highest = max(
            filter(None, [*earlier, *(whole_number(one.get("id")) for one in licences)]), default=0
        )
        for licence in licences:
            if earlier.get(old := whole_number(licence.get("id")), licence) != licence:
                licence["id"] = self.moved_licences[document, old] = highest = highest + 1

    def _categories(self, written: list[dict[str, Any]], ids: list[int]) -> list[dict[str, Any]]:
        data = self._writing.data
        names = data.class_names[: data.num_classes]
        records: dict[str, dict[str, Any]] = {
            name: {"id": class_id, "name": name} for name, class_id in zip(names, ids, strict=False)
        }
        renamed = {class_id: name for name, class_id in data.tables.class_ids.items()}
        unused: dict[int, dict[str, Any]] = {}  # such as the parent that Roboflow adds
        spellings: dict[str, Any] = {}
        for record in written:
            key = id_text(record.get("id"))
            name = canonical(id_text(record.get("name")) or str(key))
            fitting = (numbered_name(name, key), name, renamed.get(key or ""))
            written_category = next((records[one] for one in fitting if one in records), None)
            if (
                written_category is None
                and name in data.tables.class_ids
                and name not in data.class_names
            ):
                continue  # an edit has merged it into another
            number = whole_number(key)
            is_other = written_category is None or data.tables.class_ids.get(
                written_category["name"]
            ) not in (key, "", None)
            if is_other and number is not None and number not in ids:
                unused.setdefault(number, record)
            elif written_category is None:
                self._writing.note("lost", f"the category {quoted(name)} has the id of another")
            else:
                self._merge(
                    written_category,
                    {k: v for k, v in record.items() if k not in ("id", "name")},
                    f"the category {quoted(name)}",
                )
                spellings[written_category["name"]] = (
                    record.get("name") if written_category["name"] in fitting[:2] else None
                )
        for name, skeleton in data.skeletons.items():
            is_news = name in data.tables.skeletons or name not in spellings
            if is_news and name in records and skeleton_of(records[name]) != skeleton:
                records[name] |= category_keys(skeleton)
        kept = [
            category | {"name": spellings.get(name) or name} for name, category in records.items()
        ]
        return sorted([*kept, *unused.values()], key=lambda record: whole_number(record["id"]) or 0)
