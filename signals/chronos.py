"""Amazon's pretrained Chronos models, asked about the coming returns."""

import inspect
import os
import threading
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from statistics import NormalDist
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Le
lazy import torch
lazy from chronos import BaseChronosPipeline, ForecastType
lazy from scipy.special import ndtr
lazy from transformers.utils.logging import disable_progress_bar

from ..core.errors import UserError
from ..core.limits import Count
from ..feeds.bars import Bars
from ..feeds.schedule import tradable
from .base import UNKNOWN, Forecast
from .batched import FEWEST_ROWS, FLAT, Batched
from .inputs.lags import check_window, latest_returns
lazy from .networks.training import chosen_device, computing

LEVELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
DEVIATIONS = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
SERIES_PER_CALL = {"cpu": 32, "cuda": 1024}

# Their makers do not say when the training data ends. It cannot end after the day of the release.
RELEASED = {
    **{f"amazon/chronos-bolt-{size}": "2024-11-26" for size in ("tiny", "mini", "small", "base")},
    "amazon/chronos-2": "2025-10-20",
    **{f"amazon/chronos-3-{size}": "2026-12-06" for size in ("tiny", "mini", "small", "base", "large")},
}
_LOADING = threading.Lock()


class Chronos(Batched):
    """A pretrained Chronos model that reads each symbol's last returns, with nothing to fit."""

    model: str | Path = "amazon/chronos-bolt-small"
    revision: str | None = None
    trained_until: str | None = None
    context: Annotated[int, Ge(FEWEST_ROWS), Le(32_768)] = 256
    horizon: Annotated[Count, Le(64)] = 1
    device: Literal["auto", "cpu", "cuda"] = "auto"

    kind = "return"
    cacheable = True

    def validate(self) -> None:
        if find_spec("chronos") is None:
            raise UserError(
                "The signal chronos needs its library. Install it with: pip install chronos-forecasting"
            )
        folder = Path(self.model).expanduser()
        if os.path.isdir(folder) and str(self.model).strip():
            self.model = str(folder.absolute())
        elif isinstance(self.model, Path) or self.model.startswith((".", "~")) or folder.is_absolute():
            raise UserError(f"There is no folder {self.model}.")
        self.train = self.context

    def training_ends(self) -> str | None:
        published = None if self.revision else RELEASED.get(str(self.model).lower())
        return super().training_ends() or published or UNKNOWN

    def bar_inputs(self, past: Bars) -> np.ndarray:
        check_window(past, self.context)
        returns = latest_returns(past, self.context).astype(np.float32)
        returns[~tradable(past[-1:])[0]] = np.nan
        return returns

    def answer_bars(self, inputs: np.ndarray) -> Forecast:
        spread = np.fmax.reduce(inputs, axis=2) - np.fmin.reduce(inputs, axis=2)
        asked = (spread > FLAT) & ((~np.isnan(inputs)).sum(axis=2) >= FEWEST_ROWS)
        answers = np.full((3, *asked.shape), np.nan)
        if asked.any():
            answers[:, asked] = from_quantiles(self._quantiles(inputs[asked]))
        return Forecast(*answers)

    def _quantiles(self, series: np.ndarray) -> np.ndarray:
        """(series, steps, levels). Calls have one shape, so that rounding does not depend on the batch."""
        device = chosen_device(self.device)
        pipeline, size = pipeline_for(str(self.model), self.revision, device), SERIES_PER_CALL[device]
        # Later models can learn across a batch, which holds later bars.
        several = "cross_learning" in inspect.signature(pipeline.predict).parameters
        options = {"cross_learning": False, "batch_size": size} if several else {}
        parts = []
        with computing():
            for start in range(0, len(series), size):
                batch = torch.from_numpy(np.resize(series[start : start + size], (size, self.context)))
                found, _ = pipeline.predict_quantiles(
                    batch[:, None] if several else batch, self.horizon, LEVELS, **options
                )
                parts.append((torch.cat(found) if several else found).float().numpy())
        return np.concatenate(parts)[: len(series)].astype(float)


def from_quantiles(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The expected sum of the steps, the chance that it is above zero, and the first step's volatility.

    `quantiles` is (series, steps, levels). Steps are taken to be independent. Between and beyond the levels,
    the distribution is taken to be a piece of a normal one.
    """
    quantiles = np.sort(quantiles, axis=2)
    means = quantiles.mean(axis=2, keepdims=True)
    total = means.sum(axis=1) + (quantiles - means).mean(axis=1) * quantiles.shape[1] ** 0.5
    below = np.clip((total < 0).sum(axis=1) - 1, 0, len(LEVELS) - 2)
    low, high = (total[np.arange(len(total)), below + up] for up in (0, 1))
    zero = DEVIATIONS[below] - low / np.maximum(high - low, FLAT) * np.diff(DEVIATIONS)[below]
    volatility = (quantiles[:, 0, -1] - quantiles[:, 0, 0]) / (DEVIATIONS[-1] - DEVIATIONS[0])
    return means.sum(axis=(1, 2)), ndtr(-zero), volatility


def pipeline_for(model: str, revision: str | None, device: str) -> Any:
    """Loaded once in each process, or again if the files in its folder have changed."""
    files = sorted(Path(model).iterdir()) if os.path.isdir(model) else []
    with _LOADING:
        return _loaded(model, revision, device, tuple(file.stat().st_mtime_ns for file in files))


@lru_cache(4)
def _loaded(model: str, revision: str | None, device: str, stamps: tuple[int, ...]) -> Any:
    disable_progress_bar()
    try:
        pipeline = BaseChronosPipeline.from_pretrained(
            model, revision=revision, device_map=device, dtype=torch.float32, trust_remote_code=False
        )
    except Exception as error:  # the hub, the network and each format of file have errors of their own
        cause = " ".join(str(error).split())[:300]
        raise UserError(
            f"cannot load the Chronos model '{model}'. Give its Hugging Face name or its folder. {cause}"
        ) from None
    if pipeline.forecast_type != ForecastType.QUANTILES:
        raise UserError(
            f"{model} draws random paths, which do not repeat. Use Chronos-Bolt or a later model."
        )
    return pipeline
