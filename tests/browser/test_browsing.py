"""What is in this dataset, and is anything in it broken?"""

import inspector


def test_from_the_histogram_to_one_objects_place_in_its_file(tab, samples):
    data = inspector.open_dataset(samples / "scenes")
    objects = data.objects[~data.crowd]
    name, count = next(iter(objects["label"].value_counts().items()))
    tab.open()
    assert f"{len(objects)}\nobjects" in tab.text

    tab.click_bar("classes", 0)
    assert f"{count} objects on" in tab.text
    assert set(tab.captions) == {name}
    assert tab.fits

    tab.click_tile(1)
    rows = objects.index[objects["label"] == name]
    assert data.place(rows[1]).removeprefix(f"{samples}/") in tab.text
    assert tab.fits
    tab.press("ArrowRight")
    assert tab.query["object"] == str(rows[2])


def test_from_a_typed_path_to_a_broken_label_and_out_to_a_new_dataset(tab, samples, tmp_path):
    tab.open()
    tab.enter("Dataset", samples / "defects")
    tab.go("Browse")
    tab.click("Filters")
    tab.choose("Finding", inspector.checks.CODES["out-of-bounds"].title)
    assert tab.captions == ["out-of-bounds.jpg"]

    tab.reload().click("Export")
    tab.retype(tab.page.get_by_label("New folder"), str(tmp_path / "part"))
    tab.click("Export 1 image")
    assert "Wrote 1 image" in tab.text
    (path,) = inspector.open_dataset(tmp_path / "part").images["path"]
    assert path.endswith("out-of-bounds.jpg")

    tab.click_tile(0)
    assert "1 finding" in tab.text
