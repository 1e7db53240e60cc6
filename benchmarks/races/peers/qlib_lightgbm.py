"""Qlib's standard job on one core: Alpha158, LightGBM, and the top 50 dropping 5 a day.

The arguments are an .npz file of prices, and the job as JSON. It prints its figures as JSON. Making Qlib's
store is not timed.
"""

import json
import logging
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import lightgbm
import numpy as np
import qlib
from qlib.contrib.data.handler import Alpha158
from qlib.contrib.eva.alpha import calc_ic
from qlib.contrib.evaluate import backtest_daily, risk_analysis
from qlib.contrib.model.gbdt import LGBModel
from qlib.contrib.strategy import TopkDropoutStrategy
from qlib.data.dataset import DatasetH
from qlib_alpha158 import write_store

figures = {}


def timed_train(parameters, rows, *arguments, train=lightgbm.train, **settings):
    settings["callbacks"].append(lambda state: figures.update(rounds=state.iteration + 1))
    settings["callbacks"][-1].order = -1  # before early stopping ends the last round
    began = time.process_time()
    model = train(parameters, rows, *arguments, **settings)
    figures["training"] = time.process_time() - began
    figures["rows"] = sum(each.num_data() for each in settings["valid_sets"])
    return model


def run(job, first_symbol):
    segments = {name: tuple(dates) for name, dates in job["segments"].items()}
    first, last = segments["train"][0], segments["test"][1]
    dataset = DatasetH(Alpha158("all", first, last, "day", fit_start_time=first, fit_end_time=last), segments)
    model = LGBModel(loss="mse", num_threads=1, seed=0, **job["lightgbm"])
    model.fit(dataset, verbose_eval=0)
    score = model.predict(dataset)
    figures["rank_ic"] = float(calc_ic(score, dataset.prepare("test", col_set="label").iloc[:, 0])[1].mean())
    strategy = TopkDropoutStrategy(signal=score, topk=job["k"], n_drop=max(job["k"] // 10, 1))
    costs = {"deal_price": "close", "limit_threshold": None, "open_cost": 0.0005, "close_cost": 0.0015}
    # It needs a benchmark, and any symbol will do for the clock.
    report, _ = backtest_daily(
        *segments["test"], strategy, account=1e8, benchmark=first_symbol, exchange_kwargs=costs
    )
    risk_analysis(report["return"] - report["cost"])


if __name__ == "__main__":
    lightgbm.train = timed_train
    with tempfile.TemporaryDirectory() as store:
        began = time.process_time()
        prices = dict(np.load(sys.argv[1]))
        write_store(prices, Path(store))
        symbol, storing = str(prices["symbols"][0]), time.process_time() - began
        del prices
        os.chdir(store)
        qlib.init(provider_uri=store, region="us", kernels=1, logging_level=logging.WARNING)
        run(json.loads(sys.argv[2]), symbol)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps(figures | {"whole": time.process_time() - storing, "gigabytes": peak}))
