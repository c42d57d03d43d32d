"""The embeddings of the open dataset, which Health and Browse share."""

from __future__ import annotations

from functools import lru_cache
from weakref import WeakKeyDictionary

import pandas as pd
import streamlit as st

from inspector.app import launch
from inspector.app.state import caches, scans
from inspector.app.state.session import Session
from inspector.app.state.work import Task, finished, long_work
from inspector.common.text import counted
from inspector.datasets import Dataset
from inspector.datasets.dataset import unedited
from inspector.embeddings import backbone
from inspector.embeddings.findings import content_findings, shown_suspects, with_content
from inspector.embeddings.result import Embeddings
from inspector.embeddings.run import embed, sample_embeddings

_LOOKING = "Looking at the content"
_SECONDS_A_PICTURE, _SECONDS_A_CROP = 0.4, 0.02  # on one core of a recent CPU

_notices = WeakKeyDictionary[Dataset, str]()  # the latest that the work on a dataset has given
_of_sample = lru_cache(maxsize=4)(sample_embeddings)


def known(session: Session) -> Embeddings | None:
    """The embeddings of the unedited dataset, if they are at hand. This starts no work.

    An edit leaves them as they are, so that no decision waits for a new analysis.
    """
    source = unedited(session.data)
    is_sample = all(map(launch.is_sample, session.source.path))
    found: Embeddings | None = _of_sample(source) if is_sample else None
    return found or finished(_LOOKING, source)


def offered(session: Session) -> Embeddings | None:
    """The same, or else a button that makes them, since that may download a model."""
    if found := known(session):
        return found
    source = unedited(session.data)
    if not backbone.is_installed():
        st.caption(
            "To find wrong and missing labels and similar objects, run"
            f" `{backbone.INSTALL_COMMAND}`."
        )
        return None

    def work(task: Task[Embeddings]) -> Embeddings:
        return embed(
            source, progress=task.progress, notify=lambda said: _notices.update({source: said})
        )

    task = long_work(_LOOKING, source, work, button="Look at the content")
    if task.waiting and task.running:
        _latest_notice(source)
    elif task.result is None:
        seconds = len(source) * _SECONDS_A_PICTURE + len(source.boxes) * _SECONDS_A_CROP
        st.caption(
            "This finds wrong and missing labels, and similar objects. At first it takes about"
            f" {counted(max(round(seconds / 60), 1), 'minute')} on one CPU core, and far less on a"
            f" GPU. {backbone.Backbone().download_notice()}"
        )
    return task.result


def findings(session: Session, pixels: bool) -> Task[pd.DataFrame]:
    """Check the dataset. With `pixels`, the findings on the content join in once they are known.

    A suspect's finding has its row of `Embeddings.all_suspects` in the column `suspect`.
    """
    checked, found = scans.findings(session.data, pixels), known(session) if pixels else None
    return (
        _joined(checked, found, session.data) if found and checked.result is not None else checked
    )


@caches.until_edited(2)
def _joined(checked: Task[pd.DataFrame], found: Embeddings, data: Dataset) -> Task[pd.DataFrame]:
    assert checked.result is not None
    rows = shown_suspects(found, data)["suspect"].astype("Int64")
    return Task(with_content(checked.result, content_findings(found, data).assign(suspect=rows)))


@st.fragment(run_every=2)
def _latest_notice(source: Dataset) -> None:
    st.text(_notices.get(source, ""))
