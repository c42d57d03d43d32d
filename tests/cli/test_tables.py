import pandas as pd

from inspector.cli.tables import print_values


def test_a_large_row_number_keeps_its_digits(capsys):
    print_values(pd.DataFrame({"max": [118_286.0, 0.123456, 3e38]}))
    assert capsys.readouterr().out.split() == ["max", "118286", "0.1235", "3e+38"]
