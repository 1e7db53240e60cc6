import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real prices, which cannot ship with the project."""
    folder = os.environ.get("NEXTBAR_TEST_DATA")
    if not folder:
        pytest.skip("set NEXTBAR_TEST_DATA to a folder of real prices")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("NEXTBAR_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("no Chromium on PATH")
    quiet = ["background-networking", "component-update", "sync", "quic"]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = [*(f"--disable-{name}" for name in quiet), "--no-first-run"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def open_page(browser, tmp_path):
    """`open_page(html, width, dark)` checks a page in Chromium and returns it, as a playwright `Page`.

    It must draw every chart, log no error, request nothing, fit the width of the window, and name no folder
    of this machine. `html` may be the path of a saved page.
    """
    # West of Greenwich, a date that is read as local time becomes the day before.
    context, problems = browser.new_context(offline=True, timezone_id="America/Los_Angeles"), []

    def own(request):
        return request.url.startswith("data:") or (
            request.url.startswith("file:") and request.is_navigation_request()
        )

    def check(html, width=1280, dark=False):
        file = html if isinstance(html, Path) else tmp_path / f"page-{len(context.pages)}.html"
        if file is not html:
            file.write_text(html, encoding="utf-8")
        source = file.read_text(encoding="utf-8")
        assert not [folder for folder in (tmp_path.parent, Path.home()) if f"{folder}/" in source]
        page = context.new_page()
        page.emulate_media(color_scheme="dark" if dark else "light")
        page.on("console", lambda line: line.type in ("error", "warning") and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: own(request) or problems.append(request.url))
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert problems == []
        for chart in page.locator(".chart").all():
            marks = chart.locator(".js-line, .point, .hm image").count()
            assert marks, f"nothing drawn in {chart.get_attribute('aria-label')}"
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield check
    context.close()
    assert problems == []
