"""The signals that can be asked for by name."""

from ..core.plugins import Catalog
from .base import Signal

SIGNALS = Catalog(
    Signal,
    method="predict",
    package=__package__,
    drop_in=True,
    built_in={
        "ar": "autoregression:AR",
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
        "sklearn": "estimator:Sklearn",
        "ridge": "ridge:Ridge",
        "gbm": "estimator:GBM",
        "ensemble": "ensemble:Ensemble",
    },
)
