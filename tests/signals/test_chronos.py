"""With the real amazon/chronos-bolt-tiny, which is downloaded on first use."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import nextbar
from nextbar import UserError
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals import chronos
from nextbar.signals.chronos import LEVELS, Chronos, from_quantiles

library, torch = pytest.importorskip("chronos"), pytest.importorskip("torch")

TINY = "amazon/chronos-bolt-tiny"
MARKET = simulate(3, 110)


def run(data=MARKET, model=TINY, **settings):
    return nextbar.backtest(Chronos, data, set={"model": model, "context": 64}, **{"jobs": 1} | settings)


@pytest.fixture(scope="module")
def pipeline():
    return library.BaseChronosPipeline.from_pretrained(TINY)


@pytest.mark.parametrize("steps", [1, 4])
def test_normal_quantiles_give_the_normal_answers(steps):
    means, sigmas = np.array([0, 0.003, -0.002, 0.02]), np.array([0.01, 0.02, 0.005, 0.01])
    quantiles = np.repeat(norm.ppf(LEVELS, means[:, None], sigmas[:, None])[:, None], steps, axis=1)
    expected = steps * means, norm.cdf(steps**0.5 * means / sigmas), sigmas
    np.testing.assert_allclose(from_quantiles(quantiles), expected, atol=1e-12)


def test_its_forecasts_are_the_librarys_for_each_series_alone(pipeline):
    forecasts = run().record.forecasts
    for bar, column in ((64, 0), (90, 1), (109, 2)):
        series = torch.tensor(MARKET.returns[bar - 63 : bar + 1, column], dtype=torch.float32)
        found = pipeline.predict_quantiles(series, 1, LEVELS)[0].numpy().ravel()
        cell = bar - 64, column
        assert forecasts.value[cell] == pytest.approx(found.mean(), abs=1e-7)
        assert forecasts.volatility[cell] == pytest.approx((found[-1] - found[0]) / 2.5631, rel=1e-4)
        assert forecasts.prob_up[cell] == pytest.approx(1 - np.interp(0, found, LEVELS), abs=0.005)


def test_it_sees_a_plain_pattern_and_each_symbols_volatility():
    noise = np.random.default_rng(0).normal(size=(100, 3)) * [0.001, 0.005, 0.03]
    noise[:, 0] += 0.01 * (-1) ** np.arange(100)
    close = pd.DataFrame(100 * np.exp(noise.cumsum(axis=0)), MARKET.dates[:100], list("ABC"))
    forecasts = run(close).record.forecasts
    assert ((forecasts.prob_up[:-1, 0] > 0.5) == (noise[65:, 0] > 0)).all()
    np.testing.assert_allclose(forecasts.volatility[:, 1:].mean(axis=0), [0.005, 0.03], rtol=0.3)


def test_batches_and_today_change_no_bit_and_the_model_is_loaded_once():
    chronos._loaded.cache_clear()
    values = run(no_cache=True).record.forecasts.value
    np.testing.assert_array_equal(run(refit=5, no_cache=True).record.forecasts.value, values)
    today = nextbar.today(Chronos(model=TINY, context=64), MARKET[:100], no_cache=True)
    np.testing.assert_array_equal(today.table["forecast"], values[99 - 64])
    assert chronos._loaded.cache_info().misses == 1


def test_a_folder_is_read_afresh_when_its_weights_change(pipeline, tmp_path):
    pipeline.model.save_pretrained(tmp_path)
    first = run(model=tmp_path)
    np.testing.assert_array_equal(first.record.forecasts.value, run().record.forecasts.value)
    assert "give --set trained_until=DATE" in first.summary["verdict"][0]
    changed = library.BaseChronosPipeline.from_pretrained(tmp_path).model
    changed.output_patch_embedding.output_layer.bias.data = (
        changed.output_patch_embedding.output_layer.bias + 1
    )
    changed.save_pretrained(tmp_path)
    assert (run(model=tmp_path).record.forecasts.value > first.record.forecasts.value).all()


def test_skill_counts_only_after_the_models_release():
    summary = run().summary
    assert (summary["trained_until"], summary["skill"]) == ("2024-11-26", "untested")
    assert Chronos().training_ends() == "2024-11-26"
    assert (
        Chronos(revision="v2").training_ends() == Chronos(model="someone/tuned").training_ends() == "unknown"
    )
    assert Chronos(model="someone/tuned", trained_until="2025-06").training_ends() == "2025-06-30"


def small_model(family):
    patches = dict.fromkeys(("input_patch_size", "input_patch_stride", "output_patch_size"), 16)
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    sizes["chronos_config"] = {"context_length": 64, "quantiles": LEVELS, "use_reg_token": True, **patches}
    if family == "2":
        config = library.chronos2.config.Chronos2CoreConfig(
            chronos_pipeline_class="Chronos2Pipeline", **sizes
        )
        return library.Chronos2Model(config)
    return library.Chronos3Model(library.Chronos3Config(**sizes))


@pytest.mark.parametrize("family", ["2", "3"])
def test_a_model_that_can_learn_across_a_batch_does_not(family, tmp_path):
    """A later bar's inputs hold an earlier bar's answer. These models are small, and have random weights."""
    small_model(family).save_pretrained(tmp_path)
    whole, early = (run(data, tmp_path).record.forecasts.value for data in (MARKET[:75], MARKET[:68]))
    assert np.isfinite(whole).all()
    np.testing.assert_array_equal(whole[:4], early)


def test_it_passes_check():
    assert len(nextbar.check_signal("chronos", set={"model": TINY, "context": 32}, horizon=2).findings) == 9


def test_mistakes_are_named(tmp_path):
    with pytest.raises(UserError, match="There is no folder"):
        run(model=tmp_path / "absent")
    with pytest.raises(UserError, match="cannot load the Chronos model"):
        run(model=tmp_path)
    with pytest.raises(UserError, match="--train"):
        run(train=30)
