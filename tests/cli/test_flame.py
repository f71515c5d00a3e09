"""The page, in a real browser."""

import os

import pytest
from harness import need, run

ROW_HEIGHT = 18
HOSTILE = "</script><img src=x onerror=alert(1)><!--&amp"


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    for flag in ["--headless", "--window-size=1000,700", *quiet, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = webdriver.Chrome(service=Service(need("chromedriver")), options=options)
    yield driver
    driver.quit()


class Page:
    def __init__(self, browser):
        self.browser = browser

    def element(self, name):
        return self.browser.find_element("id", name)

    def point(self, across, row, *kinds):
        """Real mouse events, at a share of the graph's width."""
        box = self.browser.execute_script("return graph.getBoundingClientRect()")
        place = {"x": box["left"] + across * box["width"], "y": box["top"] + (row + 0.5) * ROW_HEIGHT}
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", **place})
        for kind in kinds:
            self.browser.execute_cdp_cmd(
                "Input.dispatchMouseEvent", {"type": kind, "button": "left", "clickCount": 1, **place}
            )

    def tooltip(self, across, row):
        self.point(across, row)
        return self.element("tooltip").text.splitlines()

    def colour(self, across, row):
        script = """const pixel = new OffscreenCanvas(1, 1).getContext("2d");
                    pixel.drawImage(graph, -Math.round(graph.width * arguments[0]), -arguments[1]);
                    return [...pixel.getImageData(0, 0, 1, 1).data];"""
        return self.browser.execute_script(script, across, row * ROW_HEIGHT + 1)


@pytest.fixture
def show(browser, plateau, folder):
    def show(stacks, *options):
        run(plateau, "flame", "-o", "page.html", *options, "-", input=stacks)
        browser.get((folder / "page.html").as_uri())
        return Page(browser)

    yield show
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


STACKS = "main;parse;lex 10\nmain;parse;parse;lex 5\nmain;parse 5\nmain;render 80\n"


def test_boxes_and_tooltips(show):
    page = show(STACKS)
    assert page.element("headline").text == "100 samples"
    assert page.tooltip(0.19, 2) == ["parse", "total 20 samples (20.0%), self 5 samples (5.0%)"]
    assert page.tooltip(0.21, 2)[0] == "render"
    assert page.tooltip(0.5, 3) == []
    assert (page.colour(0.5, 2)[3], page.colour(0.5, 3)[3]) == (255, 0)


def test_zoom(show):
    page = show(STACKS)
    page.point(0.1, 2, "mousePressed", "mouseReleased")
    assert [page.tooltip(across, 3)[:1] for across in (0.4, 0.6, 0.9)] == [["lex"], ["parse"], []]
    page.element("reset").click()
    assert page.tooltip(0.6, 2)[0] == "render"


@pytest.mark.parametrize(("query", "share"), [("PARSE", "20.0%"), ("^(lex|render)$", "95.0%"), ("(", "0.0%")])
def test_search(show, query, share):
    page = show(STACKS)
    before = page.colour(0.05, 2), page.colour(0.05, 3)
    page.element("search").send_keys(query)
    assert page.element("matched").text.startswith(f"{share} matched")
    assert (page.colour(0.05, 2), page.colour(0.05, 3)) != before


def test_names_stay_text(show):
    page = show(f"{HOSTILE};{'한' * 300} 1\n", "--title", HOSTILE)
    assert page.element("title").text == page.tooltip(0.5, 1)[0] == HOSTILE
    assert page.tooltip(0.5, 2)[0] == "한" * 300
    assert page.browser.find_elements("tag name", "img") == []


def test_the_end_of_a_deep_stack_can_be_reached(show):
    page = show("recurse;" * 5000 + "leaf 1\n")
    page.browser.execute_script("scroller.scrollTop = 1e9")
    bottom_row = page.browser.execute_script("return scroller.clientHeight") / ROW_HEIGHT - 1
    assert page.tooltip(0.5, bottom_row)[0] == "leaf"
