"""The page as a reader meets it, in headless Chromium."""

import shutil
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from sensitune.report.page import render_page
from tests.report.summaries import HOSTILE, MANY, SHAPES, classification, draws, estimate, search

PHONE, DESKTOP, PAPER = 390, 1280, 672
# The words that lie on more than one line.
BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const range = new Range(), broken = [];
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (text.parentElement.closest("svg") || !text.parentElement.checkVisibility()) continue;
    for (const word of text.data.matchAll(/[a-z]{2,}/gi)) {
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def tab():
    """One for all the tests, since opening a window takes as long as drawing a report."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page(offline=True)


@contextmanager
def opened(page, folder, summary, width, color_scheme="light"):
    """Fails if the page complains, opens a dialog or asks for anything but itself."""
    path = folder / "report.html"
    path.write_text(render_page(summary), encoding="utf-8")
    complaints, requests = [], []
    listeners = {
        "console": lambda message: message.type == "error" and complaints.append(message.text),
        "pageerror": lambda error: complaints.append(error),
        "dialog": lambda dialog: (complaints.append(dialog.message), dialog.dismiss()),
        "request": lambda request: requests.append(request.url),
    }
    page.goto("about:blank")
    page.mouse.move(0, 0)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media="screen", color_scheme=color_scheme)
    with ExitStack() as listening:
        for event, listener in listeners.items():
            page.on(event, listener)
            listening.callback(page.remove_listener, event, listener)
        page.goto(path.as_uri(), timeout=120_000)
        yield page
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def names(page):
    return page.locator("#labels tr[id]:visible").evaluate_all("rows => rows.map(row => row.dataset.name)")


def panel(page, name):
    return page.locator(f'tr[data-name="{name}"] + tr .panel')


def assert_nothing_is_clipped(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(BROKEN_WORDS) == []


def assert_charts_are_drawn(page):
    charts = page.locator(".chart:not(.panel *)").all()
    assert charts
    for chart in charts:
        assert chart.locator(".cartesianlayer :is(.point, .js-line, image)").count() > 0


def test_a_manager_reads_the_first_screen_and_then_looks_into_any_of_77_classes(tab, tmp_path):
    summary = SHAPES["many classes"]()
    warning = {"severity": "warning", "message": "Some of the labels are doubtful. " * 5, "remedy": ""}
    summary["findings"] += [warning | {"code": f"doubt_{n}"} for n in range(9)]
    summary["dataset"]["today"]["score"] = estimate(0.86)
    with opened(tab, tmp_path, summary, DESKTOP) as page:
        first = page.locator("#recommendation")
        assert first.evaluate("part => part.getBoundingClientRect().bottom") <= 800
        for expected in (
            "Label 8,000 more documents.",
            "€2,000",
            "Confident",
            "12 texts overlap.",
            "doubt 8",
        ):
            assert expected in first.inner_text()
        assert "L2R" not in first.inner_text() and "cost=" not in first.inner_text()
        assert_charts_are_drawn(page)

        assert names(page) == MANY[:10]
        page.get_by_label("Find classes").fill("CLASS 76")
        assert names(page) == [MANY[76]]
        page.locator("#label-77 button").press("Enter")
        assert "no errors" in panel(page, MANY[76]).inner_text()

        page.get_by_label("Find classes").fill("class_40")
        page.locator("#label-41 button").press("Space")
        opened_class = panel(page, MANY[40])
        opened_class.scroll_into_view_if_needed()
        expect(opened_class.locator(".legendtext")).to_have_text(["Measured", "Forecast"], timeout=60_000)
        for expected in (
            f"Taken for {MANY[41]}",
            f"Should be {MANY[39]}",
            f"a text about {MANY[39]}",
            "0.7500",
        ):
            assert expected in opened_class.inner_text()
        opened_class.get_by_role("link").first.press("Enter")
        expect(page.locator("#label-42 button")).to_be_focused()
        expect(panel(page, MANY[41])).to_be_in_viewport()

        page.locator("#labels").get_by_role("button", name="Test F1").click()
        scores = {one["label"]: one["f1"]["value"] for one in summary["classes"]}
        assert [scores[name] for name in names(page)] == sorted(scores.values())
        assert MANY[41] in panel(page, MANY[40]).inner_text()
        page.locator("#labels").get_by_role("button", name="Errors").click()
        assert names(page)[0] == MANY[76]

        fewer = page.locator("#labels .more")
        fewer.scroll_into_view_if_needed()
        before = fewer.bounding_box()["y"]
        fewer.click()
        assert len(names(page)) == 10 and fewer.bounding_box()["y"] == pytest.approx(before, abs=2)

        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        page.set_viewport_size({"width": PAPER, "height": 800})
        assert len(names(page)) == 77
        assert page.get_by_role("cell", name="0.1.0").is_visible()
        assert page.locator(".chart .main-svg").first.get_attribute("width") == "660"
        assert_nothing_is_clipped(page)


def test_every_one_of_14_fields_is_within_reach_on_a_dark_phone_and_on_paper(tab, tmp_path):
    summary = SHAPES["many fields"]()
    first, second, *_, last = summary["fields"]
    with opened(tab, tmp_path, summary, PHONE, color_scheme="dark") as page:
        assert_charts_are_drawn(page)
        assert sorted(names(page)) == sorted(summary["fields"])
        assert page.locator('[data-figure="fields"] .annotation').count() == 14
        assert page.locator('[data-figure="automation"] .trace').count() == 14 + 2
        paper = "getComputedStyle(document.body).backgroundColor"
        chart = "getComputedStyle(document.querySelector('.main-svg')).backgroundColor"
        assert page.evaluate(paper) == page.evaluate(chart) == "rgb(20, 24, 29)"

        page.locator("#labels").get_by_role("button", name="Open all").click()
        assert "no errors" in panel(page, last).inner_text()
        assert f"Taken for {second}" in panel(page, first).inner_text()
        assert f"Should be {first}" in panel(page, second).inner_text()
        assert panel(page, first).locator("mark").first.inner_text() == first
        assert_nothing_is_clipped(page)

        table = page.get_by_role("region", name="Every field")
        table.press("ArrowRight")
        expect(page.locator("#labels .listing").first).not_to_have_js_property("scrollLeft", 0)
        table.evaluate("table => table.scrollLeft = table.scrollWidth")
        for part in (page.locator("#label-1 th"), page.locator("#label-1 td").last, panel(page, last)):
            box = part.bounding_box()
            assert 0 <= box["x"] < box["x"] + box["width"] <= PHONE

        page.locator("#labels").get_by_role("button", name="Close all").click()
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        page.set_viewport_size({"width": PAPER, "height": 800})
        assert page.evaluate(paper) == page.evaluate(chart) == "rgb(255, 255, 255)"
        assert page.locator(".panel .chart:visible:has(.js-line)").count() == 2 * 14
        assert_nothing_is_clipped(page)


@pytest.mark.parametrize(("shape", "chart"), [("hostile", "classes"), ("hostile fields", "fields")])
def test_users_text_stays_text_in_every_part(tab, tmp_path, shape, chart):
    shown = [label.replace("\x1b", r"\x1b") for label in HOSTILE]
    summary = SHAPES[shape]()
    summary["dataset"]["classes"][0]["gain"] = estimate(0, 0)
    with opened(tab, tmp_path, summary, DESKTOP) as page:
        assert sorted(page.locator("#labels tr[id] th").all_text_contents()) == sorted(shown)
        page.get_by_role("searchbox").fill(HOSTILE[0])
        assert names(page) == [HOSTILE[0]]
        page.locator("#labels").get_by_role("button", name="Open all").click()
        details = page.locator(".panel:visible")
        details.scroll_into_view_if_needed()
        expect(details.locator(".js-line").first).to_be_attached(timeout=60_000)
        assert f"Taken for {HOSTILE[1]}" in details.inner_text()
        assert HOSTILE[0] in details.locator("blockquote").first.inner_text()

        # The first class's bar has no length, and answers the pointer all the same.
        bars = page.locator(f'[data-figure="{chart}"]')
        assert sorted(bars.locator(".ytick").all_text_contents()) == sorted(shown)
        bars.scroll_into_view_if_needed()
        tick = bars.locator(".ytick", has_text=HOSTILE[0]).bounding_box()
        page.mouse.move(DESKTOP - 200, tick["y"] + tick["height"] / 2)
        expect(bars.locator(".hovertext")).to_contain_text(HOSTILE[0], timeout=60_000)
        if shape == "hostile":
            assert page.locator('[data-figure="settings"] .ytitle').text_content() == HOSTILE[3]
            assert all(HOSTILE[n] in page.locator("#recommendation").inner_text() for n in (0, 3))
        assert page.locator("body :is(b, img)").count() == 0


def test_a_link_opens_one_of_very_many_classes_beside_a_random_search_on_a_phone(tab, tmp_path):
    summary = classification([f"class {n}" for n in range(150)], hyperparameters=search(draws(), failed=[4]))
    with opened(tab, tmp_path, summary, PHONE) as page:
        assert_charts_are_drawn(page)
        page.evaluate("location.hash = 'label-120'")
        expect(panel(page, "class 119").locator(".js-line").first).to_be_attached(timeout=60_000)
        assert "Taken for class 120" in panel(page, "class 119").inner_text()
        assert_nothing_is_clipped(page)
