"""The formats that hold one outline a line."""

import pytest

from tests.datasets.trees import PICTURE, TREES, codes, messages

QUAD = "4,6,24,6,24,30,4,30"
HEXAGON = "4,6,14,6,24,6,24,30,14,30,4,30"
CURVE = ",".join(
    [f"{x},6" for x in (4, 7, 10, 14, 17, 20, 24)] + [f"{x},30" for x in (24, 20, 17, 14, 10, 7, 4)]
)
OFFSETS = ",".join(str(int(value) - (4, 6)[at % 2]) for at, value in enumerate(CURVE.split(",")))
WRAPPED = "x: [[ 4 24\n 24]], y: [[6 6\n 30]], ornt: [u'c'],\n transcriptions: [u\"it's\"]"
CURVE_XML = (
    f"<Annotations><image><box><label>A</label><segs>{CURVE}</segs></box></image></Annotations>"
)


@pytest.mark.parametrize(
    ("name", "line", "format", "text"),
    [
        ("gt_a.txt", f"{QUAD},1,000", "icdar", "1,000"),
        ("gt_a.txt", f"{QUAD},Latin,Exit, left", "icdar", "Exit, left"),
        ("gt_a.txt", QUAD, "icdar", ""),
        ("gt_a.txt", f'{QUAD},"OPEN"', "icdar", '"OPEN"'),
        ("gt_a.txt", f'{QUAD},"""OPEN"" 24h"', "icdar", '"OPEN" 24h'),
        ("gt_a.txt", QUAD.replace(",", "\t") + "\tOne, two", "icdar", "One, two"),
        ("gt_a.txt", '4, 6, 24, 30, "say \\"hi\\""', "icdar", 'say "hi"'),
        ("gt_a.txt", '4 6 24 30 "Exit"', "icdar", "Exit"),
        ("a.png.txt", f"{HEXAGON},1984", "totaltext", "1984"),
        ("a.txt", f"{HEXAGON},1,000", "totaltext", "1,000"),
        ("a.txt", f"{HEXAGON},12,500,000", "totaltext", "12,500,000"),
        ("a.txt", f"{HEXAGON},007", "totaltext", "007"),
        ("gt_a.txt", f"{QUAD},1 013", "icdar", "1 013"),
        ("gt_a.txt", "4,6 24,6 24,30 4,30 1 013", "icdar", "1 013"),
        ("a.txt", f"{HEXAGON},a,b", "totaltext", "a,b"),
        ("poly_gt_a.txt", WRAPPED, "totaltext", "it's"),
        ("a.txt", f"{CURVE},####OPEN, 24h", "ctw1500", "OPEN, 24h"),
        ("a.txt", f"{CURVE},#######", "ctw1500", "###"),
        ("a.txt", f"{CURVE},####OPEN".replace(",", ";") + ", 24h", "ctw1500", "OPEN, 24h"),
        ("a.txt", f"4,6,24,30,{OFFSETS}".replace(",", ";"), "ctw1500", ""),
        ("a.txt", f"0,{CURVE},4,18,1984".replace(",", ";"), "textlist", "1984"),
        ("a.txt", f"{HEXAGON},OPEN".replace(",", ";") + ", 24h", "totaltext", "OPEN, 24h"),
        ("a.txt", f"{HEXAGON},###".replace(",", "\t"), "totaltext", "###"),
        ("a.txt", f"{HEXAGON},OPEN,,,,".replace(",", ";"), "totaltext", "OPEN"),
        ("a.txt", f"{HEXAGON},1984,,", "totaltext", "1984"),
        ("a.txt", f"{HEXAGON},,", "totaltext", ","),
        ("a.txt", f"{QUAD},OPEN".replace(",", ";"), "icdar", "OPEN"),
        ("a.txt", f"0,{HEXAGON},OPEN".replace(",", ";"), "textlist", "OPEN"),
        ("a.xml", CURVE_XML, "ctw1500", "A"),
        ("a.txt", "7;4;6;24.0;6;24;30;4;30;2024", "textlist", "2024"),
        ("a.txt", "x1;4;6;24;6;24;30;4;30;a;b@en", "textlist", "a;b@en"),
    ],
)
def test_transcriptions(opened, name, line, format, text):
    data = opened({name: line, "a.png": PICTURE})
    assert (data.format, data.boxes.tolist(), codes(data)) == (format, [[4, 6, 24, 30]], [])
    assert (data.objects["text"][0], data.crowd[0]) == (text, text == "###")


@pytest.mark.parametrize("format", ["icdar", "totaltext", "textlist"])
def test_unreadable_text_is_a_crowd(opened, format):
    data = opened(TREES[format])
    assert (data.crowd.tolist(), data.ignore.any(), data.class_names) == (
        [False, True],
        False,
        ["text"],
    )


def test_a_separator_after_the_mark_does_not_hide_it(opened):
    assert opened({"gt_a.txt": f"{QUAD},###,"}).crowd.tolist() == [True]


def test_negative_coordinates_do_not_shift_a_textlist_line(opened):
    data = opened({"a.txt": "0;-4;6;24;6;24;30;-4;30;###@x", "a.png": PICTURE})
    assert (data.boxes.tolist(), data.crowd[0]) == ([[-4, 6, 24, 30]], True)


def test_one_polygon_among_quadrilaterals_makes_the_folder_total_text(opened):
    tree = {f"{name}.txt": f"{QUAD},x" for name in "ab"} | {"c.txt": f"{HEXAGON},x"}
    data = opened(tree)
    assert (data.format, data.objects["text"].tolist()) == ("totaltext", ["x"] * 3)


@pytest.mark.parametrize(
    ("format", "line", "cause"),
    [
        ("textlist", f"{HEXAGON},word".replace(",", ";"), "11 coordinates"),
        ("totaltext", f"{HEXAGON},7,word", "13 coordinates"),
        ("dota", f"{HEXAGON},ship".replace(",", " "), "12 numbers"),
    ],
)
def test_a_number_too_many_does_not_pass_for_text(opened, format, line, cause):
    data = opened({"a.txt": line}, format=format)
    assert (len(data.boxes), cause in messages(data)[0]) == (0, True)


def test_dota_names_and_difficulty(opened):
    corners = QUAD.replace(",", " ")
    data = opened({"a.txt": f"{corners} storage tank 2\n{corners} ship\n", "a.png": PICTURE})
    assert (data.format, data.objects["label"].tolist()) == ("dota", ["storage tank", "ship"])
    assert data.difficult.tolist() == [True, False]


def test_boxlist_keeps_each_lines_own_boxes(opened):
    text = "a.png  1,2,3,4,1   5, 6, 7, 8, 10 9,9\na.png\t1,1,2,2,2\n"
    data = opened({"list.txt": text, "a.png": PICTURE})
    assert (data.image_of.tolist(), data.classes.tolist()) == ([0, 0, 1], [1, 10, 2])
    assert codes(data) == ["bad-record"]


def test_a_bad_first_box_does_not_hide_a_boxlist(opened):
    data = opened({"list.txt": "a.png 4,n/a,24,30,0 1,2,3,4,1", "a.png": PICTURE})
    assert (data.boxes.tolist(), codes(data)) == ([[1, 2, 3, 4]], ["bad-record"])


def test_a_textlist_pair_may_end_in_a_separator(opened):
    data = opened(TREES["textlist"] | {"train.txt": "images/a.png,labels/a.txt,"})
    assert (len(data.boxes), data.images["split"][0]) == (2, "train")


@pytest.mark.parametrize("space", " \xa0\u202f")
def test_a_coordinate_may_group_its_thousands(opened, space):
    data = opened({"gt_a.txt": f"990,6,1{space}013,6,1{space}013,30,990,30,Exit"})
    assert (data.boxes.tolist(), data.objects["text"][0]) == ([[990, 6, 1013, 30]], "Exit")


def test_any_other_space_in_a_coordinate_is_reported(opened):
    data = opened({"gt_a.txt": f"{QUAD},a\n4,6,2 4,6,24,30,4,30,Exit"})
    assert (len(data.boxes), "line 2: a coordinate has a space" in messages(data)[0]) == (1, True)


def test_a_price_is_no_vertex_where_the_other_lines_have_words(opened):
    data = opened({"a.txt": f"{HEXAGON},sale\n{HEXAGON},9,25"})
    assert (data.objects["text"].tolist(), data.area.tolist()) == (["sale", "9,25"], [480, 480])
    assert opened({"a.txt": f"{HEXAGON},9,25"}).objects["text"].tolist() == [""]
