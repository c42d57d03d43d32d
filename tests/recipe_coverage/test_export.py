import csv
import io

import pandas as pd
import pytest

from inspector import InspectorError
from inspector.curation.spreadsheets import save_table, table_bytes

FORMULAS = ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", "\r=1", " =1"]
HARMLESS = ["café", 'a,"b"\nc', "a=b", ""]


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_text_in_csv_is_never_a_formula(dtype):
    table = pd.DataFrame({"=name": pd.Series(FORMULAS + HARMLESS, dtype=dtype), "gain": -1})
    text = table_bytes(table, "csv").decode("utf-8-sig")
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    assert header == ["'=name", "gain"]
    assert rows == [[name, "-1"] for name in [f"'{name}" for name in FORMULAS] + HARMLESS]


def test_parquet_keeps_text_as_it_is_and_a_named_index(tmp_path):
    table = pd.DataFrame({"label": FORMULAS}).rename_axis("object")
    save_table(table, tmp_path / "table.PARQUET")
    assert pd.read_parquet(tmp_path / "table.PARQUET").equals(table.reset_index())


@pytest.mark.parametrize("name", ["table.xlsx", "absent/table.csv"])
def test_a_path_that_cannot_be_written_is_named(tmp_path, name):
    with pytest.raises(InspectorError, match=name):
        save_table(pd.DataFrame(), tmp_path / name)
