"""The signals that can be asked for by name."""

from ..core.plugins.catalog import Catalog
from .base import Signal

SIGNALS = Catalog(
    Signal,
    method="predict",
    package=__package__,
    contract=("__init__", "base", "batched", "catalog", "lagged", "learner", "per_symbol"),
    built_in={
        "ar": "linear:AR",
        "haken-pca": "haken:HakenPCA",
        "haken-ica": "haken:HakenICA",
        "lm": "levenberg_marquardt:LM",
        "garch": "garch:GARCH",
        "lstm": "lstm:LSTM",
        "lstm-deep": "lstm:LSTMDeep",
        "lstm-softmax": "lstm:LSTMSoftmax",
        "lstm-deep-softmax": "lstm:LSTMDeepSoftmax",
        "dbn": "belief_network:DBN",
        "nn": "belief_network:NN",
        "mean": "baselines:Mean",
        "momentum": "baselines:Momentum",
        "reversal": "baselines:Reversal",
        "random": "baselines:Random",
        "formula": "formula:Formula",
        "sklearn": "estimator:Sklearn",
        "ridge": "linear:Ridge",
        "gbm": "estimator:GBM",
        "lightgbm": "boosting:Lightgbm",
        "chronos": "chronos:Chronos",
        "ensemble": "ensemble:Ensemble",
    },
)
