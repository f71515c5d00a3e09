"""Driving the page in a browser, with real pointer and key events."""

from urllib.parse import parse_qsl

from harness import wait_until

ROW_HEIGHT = 20
AXIS_HEIGHT = 18
TRACK_HEIGHT = 22
NAMES_WIDTH = 168


class Page:
    def __init__(self, browser, path, fragment=""):
        self.browser = browser
        browser.get("about:blank")  # Or else an address that differs only in its fragment wouldn't be loaded.
        browser.get(f"{path.as_uri()}#{fragment}")
        wait_until(lambda: self.script("return performance.getEntriesByName('drawn').length"), "the page is drawn")

    def script(self, source, *arguments):
        return self.browser.execute_script(source, *arguments)

    def texts(self, selector):
        """Of those that can be seen, with white space collapsed."""
        source = """return [...document.querySelectorAll(arguments[0])].filter((each) => each.checkVisibility())
                                                                     .map((each) => each.textContent)"""
        return [" ".join(text.split()) for text in self.script(source, selector)]

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def rows(self, selector):
        source = """return [...document.querySelectorAll(arguments[0] + " tbody tr")]
                           .map((row) => [...row.cells].map((cell) => cell.textContent.trim()))"""
        return self.script(source, selector)

    @property
    def address(self):
        return dict(parse_qsl(self.script("return location.hash.slice(1)")))

    @property
    def crumbs(self):
        return self.texts("#crumbs .crumb")

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()

    def choose(self, field, value):
        self.click(f"button[data-field={field}][value='{value}']")

    def press(self, *keys):
        for key in keys:
            text = {"text": key} if len(key) == 1 else {}
            self.browser.execute_cdp_cmd("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, **text})

    def search(self, query):
        self.press("/")
        self.browser.execute_cdp_cmd("Input.insertText", {"text": query})

    def back(self):
        self.script("window.wentBack = false; addEventListener('popstate', () => wentBack = true); history.back()")
        wait_until(lambda: self.script("return wentBack"), "the browser has gone back")

    def mouse(self, x, y, *kinds):
        for kind in ["mouseMoved", *kinds]:
            button = {} if kind == "mouseMoved" else {"button": "left", "clickCount": 1}
            self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": kind, "x": x, "y": y, **button})

    def sheet(self, name):
        source = """const sheet = document.querySelector(`#${arguments[0]} .sheet`);
                    const { left, top } = sheet.getBoundingClientRect();
                    return [left, top, sheet.clientWidth, sheet.clientHeight, sheet.matches(".grows-up")]"""
        return self.script(source, name)

    def point(self, across, row, *kinds, graph="graph"):
        """At a share of the graph's width, and so many rows from the edge that it grows from."""
        left, top, width, height, grows_up = self.sheet(graph)
        down = (row + 0.5) * ROW_HEIGHT
        self.mouse(left + across * width, top + (height - down if grows_up else down), *kinds)

    def zoom(self, across, row):
        self.point(across, row, "mousePressed", "mouseReleased")

    def tooltip(self, across, row, graph="graph"):
        self.point(across, row, graph=graph)
        return self.texts("#tooltip > :not(table), #tooltip tr")

    def names(self, row, *places, graph="graph"):
        return ["".join(self.tooltip(across, row, graph)[:1]) for across in places]

    def colour(self, across, row):
        """The key of the legend's colour that the box has; "faded" if it is see-through; None if there is no box."""
        source = """const canvas = document.querySelector("#graph canvas");
                    const pixel = new OffscreenCanvas(1, 1).getContext("2d");
                    pixel.drawImage(canvas, -Math.round(canvas.width * arguments[0]), -arguments[1]);
                    const [red, green, blue, alpha] = pixel.getImageData(0, 0, 1, 1).data;
                    const fill = "#" + (1 << 24 | red << 16 | green << 8 | blue).toString(16).slice(1);
                    const { legend } = JSON.parse(document.getElementById("data").textContent);
                    const theme = Number(document.documentElement.dataset.theme === "dark");
                    if (alpha < 255) return alpha ? "faded" : null;
                    return legend.find((each) => each.fill[theme] === fill)?.key ?? fill;"""
        return self.script(source, across, row * ROW_HEIGHT + 2)

    def drag(self, timeline, start, end):
        """Between two shares of the time shown."""
        left, top, width, _, _ = self.sheet(timeline)
        for share, kind in [(start, "mousePressed"), (end, "mouseReleased")]:
            self.mouse(left + NAMES_WIDTH + share * (width - NAMES_WIDTH), top + AXIS_HEIGHT + 5, kind)

    def point_at_track(self, index, *kinds):
        """At its name."""
        left, top, *_ = self.sheet("tracks")
        self.mouse(left + 10, top + AXIS_HEIGHT + (index + 0.5) * TRACK_HEIGHT, *kinds)
