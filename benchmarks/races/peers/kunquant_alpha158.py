"""Alpha158 through KunQuant in float64 on one thread. Prints its CPU seconds; saves the last bar's values.

The arguments are an .npz file of prices and the file to write. Compiling, which needs g++, is not timed, nor
is arranging the prices in blocks of four symbols, which is KunQuant's fast way.
"""

import sys
import time

import numpy as np
from KunQuant.Driver import KunCompilerConfig
from KunQuant.jit import cfake
from KunQuant.Op import Builder, Input, Output
from KunQuant.predefined.Alpha158 import AllData
from KunQuant.runner import KunRunner
from KunQuant.Stage import Function

BLOCK = 4


def blocked(values):
    padded = np.pad(values, [(0, 0), (0, -values.shape[1] % BLOCK)], "edge")
    return np.stack(np.hsplit(padded, padded.shape[1] // BLOCK))


prices = dict(np.load(sys.argv[1]))
prices["amount"] = prices["vwap"] * prices["volume"]
inputs = {name: blocked(prices[name]) for name in ("open", "high", "low", "close", "volume", "amount")}
with (builder := Builder()):
    fields = AllData(**{name: Input(name) for name in inputs})
    ratios = [(name.upper(), getattr(fields, name)) for name in ("open", "high", "low", "vwap")]
    wanted = {"kbar": {}, "price": {"windows": [0], "feature": ratios}, "rolling": {}}
    for formula, name in zip(*fields.build(wanted)):
        Output(formula, name)
layout = KunCompilerConfig(dtype="double", partition_factor=4, input_layout="STs", output_layout="STs")
library = cfake.compileit([("all", Function(builder.ops), layout)], "alpha158", cfake.CppCompilerConfig())

began, bars = time.process_time(), len(prices["dates"])
values = KunRunner.runGraph(KunRunner.createSingleThreadExecutor(), library.getModule("all"), inputs, 0, bars)
print(time.process_time() - began)
np.savez(
    sys.argv[2], **{name: each[:, -1].ravel()[: len(prices["symbols"])] for name, each in values.items()}
)
