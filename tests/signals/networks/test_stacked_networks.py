"""The explicit passes and optimisers, against torch's own modules, autograd and optimisers."""

import itertools

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from nextbar.signals.belief_network import DBN, NN  # noqa: E402
from nextbar.signals.lstm import LSTM, LSTMDeep, LSTMDeepSoftmax, LSTMSoftmax  # noqa: E402
from nextbar.signals.networks import stacked_lstm  # noqa: E402
from nextbar.signals.networks import training as training  # noqa: E402
from nextbar.signals.networks.stacked_logistic import Machine  # noqa: E402
from nextbar.signals.networks.training import (  # noqa: E402
    Batch,
    Batches,
    Examples,
    train,
    train_stack,
)

MODELS, ROWS = 3, 7


def generators(count=MODELS):
    return [np.random.default_rng(seed) for seed in range(count)]


def random_problem(architecture, inputs, outputs):
    rng = np.random.default_rng(0)
    weights = [torch.tensor(rng.normal(0, 0.4, (MODELS, *entry[:2]))) for entry in architecture.layout()]
    targets = rng.normal(size=(MODELS, ROWS, 1))
    if outputs > 1:
        targets = np.eye(outputs)[rng.integers(0, outputs, (MODELS, ROWS))]
    columns = (
        rng.normal(size=(MODELS, ROWS, inputs)),
        targets,
        rng.dirichlet(np.ones(ROWS), MODELS)[..., None],
    )
    return weights, Batch(*(torch.tensor(values).mT for values in columns))


def gradients_of(architecture, weights, batch):
    gradients = [torch.full_like(values, np.nan) for values in weights]
    architecture.gradients(weights, batch, generators(), gradients)
    return gradients


def plain_lstm(signal, weights, inputs, masks=()):
    """One model through torch.nn.LSTM. With a lookback of 1, the parts that we leave out stay random."""
    sequence = inputs[:, :, None]
    for layer, units in enumerate(signal.hidden):
        module = torch.nn.LSTM(sequence.shape[2], units).double()

        def reordered(ours, theirs, units=units):
            candidate, admit, emit, *forget = ours.split(units)
            return torch.cat([admit, *(forget or [theirs[units : 2 * units]]), candidate, emit])

        matrix, bias, recurrent = weights[3 * layer : 3 * layer + 3]
        values = {
            "weight_ih_l0": reordered(matrix, module.weight_ih_l0),
            "bias_ih_l0": reordered(bias[:, 0], module.bias_ih_l0),
            "bias_hh_l0": torch.zeros_like(module.bias_hh_l0),
        }
        if signal.lookback > 1:
            values["weight_hh_l0"] = reordered(recurrent, None)
        sequence = torch.func.functional_call(module, values, sequence)[0]
        if used := [mask.T for mask in masks if len(mask) == units]:
            sequence = sequence * torch.stack(used)
    return torch.nn.functional.linear(sequence[-1], weights[-2], weights[-1][:, 0])


@pytest.mark.parametrize("lookback", [1, 2, 5])
@pytest.mark.parametrize("preset", [LSTM, LSTMDeep, LSTMSoftmax, LSTMDeepSoftmax])
def test_lstm_outputs_losses_and_gradients_match_torch_lstm(preset, lookback, monkeypatch):
    signal = preset(lookback=lookback)
    architecture = signal.architecture()
    weights, batch = random_problem(architecture, lookback, 1 + signal.classifies)
    masks, draw = [], stacked_lstm.dropout_mask
    monkeypatch.setattr(stacked_lstm, "dropout_mask", lambda *given: masks.append(draw(*given)) or masks[-1])
    outputs, losses = architecture.outputs(weights, batch.inputs), architecture.losses(weights, batch)
    assert not masks
    gradients = gradients_of(architecture, weights, batch)
    assert {mask.shape[1] for mask in masks} == ({50, 100} if signal.dropout else set())

    loss = torch.nn.functional.cross_entropy if signal.classifies else torch.nn.functional.mse_loss
    for model in range(MODELS):
        own = [values[model].clone().requires_grad_() for values in weights]
        inputs, targets, shares = (values[model] for values in batch)
        sums = plain_lstm(signal, own, inputs)
        torch.testing.assert_close(outputs[model].T, sums.softmax(1) if signal.classifies else sums)
        torch.testing.assert_close(losses[model, 0], loss(sums, targets.T, reduction="none").ravel())
        sums = plain_lstm(signal, own, inputs, [mask[model] for mask in masks])
        (loss(sums, targets.T, reduction="none").ravel() @ shares[0]).backward()
        for ours, theirs in zip(gradients, own):
            if theirs.numel():
                torch.testing.assert_close(ours[model], theirs.grad)


@pytest.mark.parametrize("hidden", [(8,), (6, 5, 3)])
def test_logistic_outputs_and_gradients_match_autograd(hidden):
    architecture = NN(hidden=hidden).architecture()
    weights, batch = random_problem(architecture, 10, 4)
    gradients = gradients_of(architecture, weights, batch)
    for model in range(MODELS):
        own = [values[model].clone().requires_grad_() for values in weights]
        level = batch.inputs[model].T
        for matrix, bias in zip(own[::2], own[1::2]):
            level = torch.sigmoid(torch.nn.functional.linear(level, matrix, bias[:, 0]))
        losses = ((level - batch.targets[model].T) ** 2).sum(1) / 2
        (losses @ batch.shares[model, 0]).backward()
        torch.testing.assert_close(architecture.outputs(weights, batch.inputs)[model].T, level)
        torch.testing.assert_close(architecture.losses(weights, batch)[model, 0], losses)
        torch.testing.assert_close([values[model] for values in gradients], [values.grad for values in own])


@pytest.mark.parametrize(
    ("signal", "reference"),
    [
        (LSTM(), lambda weights: torch.optim.Adam(weights, lr=0.003)),
        (NN(), lambda weights: torch.optim.SGD(weights, lr=0.5, momentum=0.5)),
    ],
)
def test_optimisers_match_torch(signal, reference):
    rng = np.random.default_rng(0)
    ours, gradient, theirs = torch.zeros(3, 20, dtype=torch.float64).unbind()
    step, optimiser = signal.architecture().optimiser(ours, gradient), reference([theirs])
    for _ in range(30):
        theirs.grad = torch.tensor(rng.normal(size=20) * np.logspace(-10, 1, 20))
        gradient.copy_(theirs.grad)
        step()
        optimiser.step()
    torch.testing.assert_close(ours, theirs, rtol=1e-9, atol=0)


@pytest.mark.parametrize("dropout", [0.1, 0.5, 0.999])
def test_dropout_drops_its_share_and_keeps_the_mean(dropout):
    mask = stacked_lstm.dropout_mask(torch.empty(2, 999, 999), dropout, generators(2))
    assert (mask == 0).float().mean() == pytest.approx(dropout, abs=0.004)
    assert mask.mean() == pytest.approx(1, abs=0.04)
    assert not torch.equal(mask[0], mask[1])


def test_an_epoch_gives_each_model_each_of_its_rows_once_in_a_new_order():
    models = [
        Examples(np.arange(rows)[:, None] + 100.0 * rows, np.arange(rows)[:, None], rng)
        for rows, rng in zip([21, 30], generators())
    ]
    batches = Batches(models, 3, 10, "cpu")
    epochs = [torch.cat([torch.cat(batch, 1) for batch in batches.shuffled()], 2) for _ in range(2)]
    assert not torch.equal(*epochs)
    for (inputs, targets, shares), rows in zip(epochs[1], [21, 30]):
        assert sorted(targets[shares > 0].tolist()) == list(range(rows))
        assert ((inputs - targets)[shares > 0] == 100 * rows).all()
    assert batches.mean(lambda batch: batch.targets).ravel().tolist() == pytest.approx([10, 14.5])


def test_contrastive_divergence_follows_its_exact_expectation():
    rng = np.random.default_rng(0)
    matrix, bias, visible = rng.normal(size=(2, 3)), rng.normal(size=2), np.array([1.0, 0.0, 1.0])

    def logistic(sums):
        return 1 / (1 + np.exp(-sums))

    for gaussian in (True, False):
        up = logistic(matrix @ visible + bias)
        expected = np.outer([*up, 1], [*visible, 1])
        for state in map(np.array, itertools.product([0, 1], repeat=2)):
            dreamt = state @ matrix if gaussian else logistic(state @ matrix)
            chance = np.where(state, up, 1 - up).prod()
            expected -= chance * np.outer([*logistic(matrix @ dreamt + bias), 1], [*dreamt, 1])
        rows = 100_000
        machine = Machine(torch.tensor(matrix)[None], torch.tensor(bias)[None, :, None], gaussian)
        machine.learn(torch.tensor(visible)[None, :, None].expand(1, 3, rows), 1 / rows, generators(1))
        np.testing.assert_allclose(machine.matrix[0].numpy() - matrix, expected[:2, :3], atol=0.01)
        np.testing.assert_allclose(machine.bias.numpy().ravel() - bias, expected[:2, 3], atol=0.01)
        np.testing.assert_allclose(machine.visible_bias.numpy().ravel(), expected[2, :3], atol=0.01)


def correlated_examples(scale=1.0, shift=0.0):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 10)) + rng.normal(0, 0.3, (500, 10))
    return Examples(inputs * scale + shift, np.eye(4)[rng.integers(0, 4, 500)], rng)


def test_pretraining_lowers_the_reconstruction_error():
    errors = [
        train(DBN(epochs=1, **given).architecture(), [correlated_examples()], "cpu")[1][
            "reconstruction_error"
        ]
        for given in ({"pretrain_rate": 1e-9}, {"pretrain_epochs": 1}, {})
    ]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 0.4 * errors[0]


def test_pretraining_reaches_every_hidden_layer_and_not_the_output():
    frozen = {"hidden": (8, 6, 5), "epochs": 1, "learning_rate": 1e-12}
    plain, pretrained = (
        train(kind(**frozen).architecture(), [correlated_examples()], "cpu")[0] for kind in (NN, DBN)
    )
    moved = [not np.allclose(before, after, atol=1e-4) for before, after in zip(plain, pretrained)]
    assert moved == [True] * 6 + [False] * 2


def test_pretrained_features_do_not_depend_on_the_units_of_the_inputs():
    architecture = DBN(epochs=1, learning_rate=1e-12).architecture()
    features = []
    for examples in (correlated_examples(), correlated_examples(0.01, 0.02)):
        matrix, bias, *_ = train(architecture, [examples], "cpu")[0]
        features.append(matrix[0] @ examples.inputs.T + bias[0])
    np.testing.assert_allclose(*features, atol=1e-3)


def examples_for(signal):
    inputs, outputs = (10, 4) if isinstance(signal, NN) else (signal.lookback, 1 + signal.classifies)
    return [
        Examples(rng.normal(size=(50, inputs)), np.eye(outputs)[rng.integers(0, outputs, 50)], rng)
        for rng in generators()
    ]


SHORT = [LSTMDeep(epochs=1), LSTMDeepSoftmax(epochs=1, lookback=2), DBN(epochs=1, hidden=(8, 5))]


@pytest.mark.parametrize("signal", SHORT, ids=lambda signal: signal.cli_name())
def test_training_keeps_every_tensor_on_the_chosen_device(signal):
    """`meta` is a device that every machine has."""

    class OneDevice(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            tensors = [given for given in (*args, *(kwargs or {}).values()) if torch.is_tensor(given)]
            assert len({tensor.device for tensor in tensors}) < 2, function
            return function(*args, **(kwargs or {}))

    with training.computing(), OneDevice():
        weights, notes = train_stack(
            signal.architecture(), Batches(examples_for(signal), 1, 50, "meta"), "meta"
        )
    assert {values.device.type for values in (*weights, *notes.values())} == {"meta"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
@pytest.mark.parametrize("signal", SHORT, ids=lambda signal: signal.cli_name())
def test_cuda_trains_as_the_cpu_does(signal):
    cpu, cuda = (train(signal.architecture(), examples_for(signal), device)[1] for device in ("cpu", "cuda"))
    np.testing.assert_allclose(cuda["loss"], cpu["loss"], rtol=1e-3)
