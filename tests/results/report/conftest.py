from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.firefox import firefox
from tests.support.programs import program


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def firefox_window(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as window:
        yield window


@pytest.fixture(params=["chromium", "firefox"])
def visit_in_each(request):
    """As `visit`, once in each browser."""
    if request.param == "chromium":
        return request.getfixturevalue("visit")
    return request.getfixturevalue("firefox_window").visit


@pytest.fixture
def visit(browser):
    """Open a page once its charts are drawn. It may ask for nothing but itself, and log no error."""
    contexts, complaints = [], []

    def open_page(file: Path, width=1200, scripts=True, **more):
        context = browser.new_context(
            offline=True,
            timezone_id="America/Los_Angeles",
            viewport={"width": width, "height": 844},
            java_script_enabled=scripts,
            **more,
        )
        contexts.append(context)
        # On a busy machine, a new browser can take longer than the 30 seconds of the default.
        context.set_default_timeout(180_000)
        page = context.new_page()
        page.on(
            "request",
            lambda asked: asked.url.partition("#")[0] == file.as_uri() or complaints.append(asked.url),
        )
        page.on("console", lambda line: line.type != "error" or complaints.append(line.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(file.as_uri())
        if scripts:
            page.wait_for_selector("body.drawn")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []
