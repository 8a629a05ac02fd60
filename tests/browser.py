"""Chromium, with a record of what a page should never do."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def tab(browser, url, **options):
    """A page whose `complaints` must be empty in the end: console errors, and requests to anywhere else."""
    with browser.new_context(base_url=url, **options) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        complaints = page.complaints = []
        page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda sent: sent.url.startswith(f"{url}/") or complaints.append(sent.url))
        yield page
        assert complaints == []


def settled(page):
    """Once every panel is there, and every figure drawn."""
    expect(page.locator("#connection")).to_have_text("Live")
    return page
