"""From the Overview page's problems to their pictures, a preview and a fixed dataset."""

import shutil

from inspector import diagnose, open_dataset


def test_each_problem_leads_on_and_one_button_fixes(tab, samples, tmp_path):
    tab.open(data=shutil.copytree(samples / "run", tmp_path / "run"))
    assert "Found 3 problems" in tab.text
    tab.click("Pictures")
    assert "/browse" in tab.page.url and "33 objects are under 4 px" in tab.text
    tab.back().click("Suggestions")
    assert "more grow to 4 px" in tab.text
    tab.go("Overview")
    tab.click("Show")
    assert "/health" in tab.page.url and "kind=skipped-by-ultralytics" in tab.page.url
    tab.back().click("Preview the fixes")
    assert "/diff" in tab.page.url and "removed" in tab.text.lower()
    with tab.rerun():
        tab.page.get_by_role("button", name="Fix", exact=True).click()
    assert "Delete 1 stray click." in tab.text and "yolo train model=yolo11n.pt" in tab.text
    assert diagnose(open_dataset(tmp_path / "run-fixed")).problems.empty
