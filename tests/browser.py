"""Pages in headless Chromium, with no network."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def opened(browser, path, **options):
    """Fails if the page logs an error, opens a dialog or asks for anything but itself."""
    context = browser.new_context(offline=True, **options)
    page, faults, address = context.new_page(), [], path.resolve().as_uri()
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url != address and faults.append(request.url))
    page.goto(address)
    yield page
    context.close()
    assert faults == []
