"""A step shows the neighbour at once, before the server has heard of it."""

import pytest

HOLD = """() => {
  const send = WebSocket.prototype.send, held = [];
  WebSocket.prototype.send = function (message) { held.push([this, message]) };
  window.release = () => {
    WebSocket.prototype.send = send;
    for (const [socket, message] of held) socket.send(message);
  };
}"""
SENT_AHEAD = "window.inspectorNeighbours?.size"


def test_the_next_image_needs_no_answer_and_a_key_waits_for_it(tab):
    tab.open("browse", view="image", image=3).page.wait_for_function(SENT_AHEAD)
    frame = tab.page.locator(".viewer")
    before = frame.get_attribute("data-view")
    tab.page.evaluate(HOLD)
    tab.page.keyboard.press("ArrowRight")
    tab.page.wait_for_function(
        "([e, v]) => e.dataset.view !== v", arg=[frame.element_handle(), before]
    )
    shown = frame.get_attribute("data-view")
    tab.page.keyboard.press("n")
    with tab.rerun():
        tab.page.evaluate("release()")
    assert frame.get_attribute("data-view") == shown
    assert tab.query["image"] == "4" and "object" in tab.query
    assert "coast_04" in tab.page.locator(".heading").inner_text()


@pytest.mark.parametrize("by_key", [True, False])
def test_the_next_page_of_the_gallery_needs_no_answer(tab, by_key):
    tab.open("browse").page.wait_for_function(SENT_AHEAD)
    tab.page.evaluate(HOLD)
    if by_key:
        tab.page.keyboard.press("ArrowRight")
    else:
        tab.page.get_by_test_id("stPaginationNext").click()
    tab.page.locator(".gallery .caption").first.get_by_text("coast_24").wait_for()
    with tab.rerun():
        tab.page.evaluate("release()")
    assert "page=2" in tab.page.url
