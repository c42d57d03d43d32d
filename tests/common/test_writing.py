import pytest

from inspector import InspectorError
from inspector.common.writing import replacing


def test_a_full_disk_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("good")
    with pytest.raises(InspectorError, match="No space"), replacing(path) as draft:
        draft.write(b"ha")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("rows.csv", "good")]


def test_a_link_stays_a_link_and_a_file_keeps_its_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    with replacing(link) as draft:
        draft.write(b"new")
    assert link.is_symlink() and target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o640
