"""A real browser's tab, and a real server for it."""

import csv
import io
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

PHONE = {"width": 360, "height": 640}


@contextmanager
def serving(apps):
    """The address of one server on loopback, with each of `apps` under its name, as behind a proxy."""
    mounted = Starlette(routes=[Mount(f"/{name}", app) for name, app in apps.items()])
    server = uvicorn.Server(uvicorn.Config(mounted, log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def watched_tab(browser, home, **options):
    """A phone's tab. `faults` collects errors, and requests for anything outside `home`."""
    tab = browser.new_page(viewport=PHONE, has_touch=True, **options)
    tab.set_default_timeout(60_000)  # the machine may be busy with other tests
    tab.faults = []
    tab.on("pageerror", lambda error: tab.faults.append(error))
    tab.on("console", lambda said: said.type == "error" and "status of 40" not in said.text and tab.faults.append(said))
    tab.on("request", lambda asked: asked.url.startswith((home, "data:", "blob:")) or tab.faults.append(asked.url))
    return tab


def cells(tab, within):
    """The text of each row's cells."""
    script = "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    return tab.locator(f"{within} tr.row").evaluate_all(script)


def downloaded(tab, button):
    with tab.expect_download() as download:
        tab.locator(button).click()
    content = Path(download.value.path()).read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def beyond_the_edge(tab, selector):
    """The text of the elements that are not wholly within the page's width."""
    script = """all => all.filter((each) => {
        const { left, right } = each.getBoundingClientRect();
        return left < 0 || right > document.documentElement.clientWidth + 1;
    }).map((each) => each.textContent)"""
    assert tab.locator(selector).count()
    return tab.locator(selector).evaluate_all(script)


def swipe(tab, element):
    """Move a finger up from the middle of `element`. This times out unless the page scrolls with it."""
    element.evaluate("each => each.scrollIntoView({ block: 'center' })")
    tab.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    box, before = element.bounding_box(), tab.evaluate("scrollY")
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    device = tab.context.new_cdp_session(tab)
    for kind, moved in (("touchStart", 0), ("touchMove", 40), ("touchMove", 80), ("touchMove", 120)):
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - moved}]})
    tab.wait_for_function("before => scrollY > before + 50", arg=before)
    device.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})  # with no fling after it
