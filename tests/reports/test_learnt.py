import pandas as pd

import nextbar
from nextbar import Signal
from nextbar.feeds.sources.simulated import simulate

MARKET = simulate(6, 200)


class Noting(Signal):
    size: float = 1.0
    word: str = "a"

    def fit(self, past):
        sizes = pd.Series({f"<b>input {number}</b>": number + past.returns[-1, 0] for number in range(10)})
        return {"importances": sizes, "text": "<img src=x>"}

    def predict(self, past):
        return self.size * past.returns[-1]


def test_the_page_shows_choices_importances_and_texts(open_page, tmp_path):
    nextbar.backtest(Noting, MARKET, tune=["size=-1,1", "word=a,b"], train=80, refit=30, out=tmp_path / "run")
    page = open_page(tmp_path / "run/report.html", 400)
    text = page.locator("section", has_text="What was learnt").text_content()
    for shown in ("Tuned parameters", "a (100%)", "Chosen: size", "<b>input 9</b>", "of 10.", "<img src=x>"):
        assert shown in text
    assert "input 1<" not in text


def test_one_fit_gets_bars_and_a_run_without_notes_no_section(open_page, tmp_path):
    nextbar.backtest(Noting, MARKET, train=80, refit="never", out=tmp_path / "once")
    assert "<b>input 9</b>" in open_page(tmp_path / "once/report.html").locator("body").text_content()
    nextbar.backtest("ar", MARKET, train=80, out=tmp_path / "plain")
    assert "What was learnt" not in (tmp_path / "plain/report.html").read_text("utf-8")
