"""The size of a run's page, the CPU time to write it, and the wall time until Chromium has drawn it all."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import cpu_seconds, duration, print_header, print_row
from playwright.sync_api import sync_playwright

import nextbar
from nextbar.reports.run.page import render


def seconds_to_open(browser, file):
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        began = time.perf_counter()
        page.goto(file.as_uri())
        page.wait_for_function("() => document.body.dataset.drawn", timeout=120_000)
        return time.perf_counter() - began


def measure(name, result, browser, file):
    writing, html = cpu_seconds(lambda: render(result.record, result.analysis))
    size = file.write_bytes(html.encode())
    opening = median(seconds_to_open(browser, file) for _ in range(3))
    print_row(name, f"{size / 1e6:.2f} MB", duration(writing), duration(opening), "7 MB, 3 s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices", help="ten years of 500 stocks")
    prices = parser.parse_args().prices
    runs = {
        "The main job": nextbar.backtest("haken-pca", rule="B", k=1),
        "500 stocks, top 50": nextbar.backtest("momentum", prices, rule="A", k=50),
        "500 stocks, long-short": nextbar.backtest("momentum", prices, rule="long-short", set={"days": 1}),
    }
    print_header("Page", "Size", "Writing", "Opening", "Target")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        for name, result in runs.items():
            measure(name, result, chromium, Path(folder) / "report.html")
