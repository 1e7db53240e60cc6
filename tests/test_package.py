import subprocess
import sys
import tomllib

from nextbar.core.folders import PACKAGE


def test_every_folder_of_source_goes_into_a_wheel():
    listed = tomllib.loads((PACKAGE / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    tops = [file.parent for file in PACKAGE.glob("*/__init__.py")]
    folders = {file.parent.relative_to(PACKAGE).parts for top in tops for file in top.rglob("*.py")}
    assert sorted(listed) == sorted(".".join(("nextbar", *parts)) for parts in {(), *folders})


def test_backtraders_downloads_still_work_after_a_run(tmp_path):
    code = """
import gc, sys, nextbar
nextbar.today, nextbar.screen, nextbar.load
assert "backtrader" not in sys.modules
nextbar.backtest
assert "urllib.request" not in sys.modules and gc.isenabled()
from backtrader.feeds import quandl
assert quandl.urlopen("data:,prices").read() == b"prices"
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
