"""Stacked networks against a loop over plain torch modules, on one thread. Times are per network.

Both sides get the same rows, batch size, optimiser and number of steps, and the script stops if nextbar's
training loss is the worse by more than 2%. nextbar trains the whole stack. A loop's time per network does
not depend on its length, so it runs over the first few only. Each side's time is its best of three.
"""

import time
from itertools import pairwise

import numpy as np
import torch
from measure import print_race
from torch import nn
from torch.nn.functional import mse_loss

from nextbar.feeds.load import load_data
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.belief_network import DBN, NN
from nextbar.signals.lstm import LSTM, LSTMDeep

REPEATS = 3


class PlainLSTM(nn.Module):
    def __init__(self, signal):
        super().__init__()
        self.layers = nn.ModuleList(nn.LSTM(*sizes) for sizes in pairwise((1, *signal.hidden)))
        self.dropout = nn.Dropout(signal.dropout)
        self.output = nn.Linear(signal.hidden[-1], 1)

    def forward(self, inputs):
        sequence = inputs.T[:, :, None]
        for number, layer in enumerate(self.layers):
            sequence = layer(sequence)[0]
            if number:
                sequence = self.dropout(sequence)
        return self.output(sequence[-1])


@torch.no_grad()
def pretrain(layer, inputs, signal):
    mean, deviation = inputs.mean(0), inputs.std(0)
    standard, visible_bias = (inputs - mean) / deviation, torch.zeros_like(mean)
    for _ in range(signal.pretrain_epochs):
        for visible in standard[torch.randperm(len(inputs))].split(signal.batch_size):
            hidden = layer(visible).sigmoid()
            dreamt = torch.bernoulli(hidden) @ layer.weight + visible_bias
            hidden_dreamt = layer(dreamt).sigmoid()
            rate = signal.pretrain_rate / len(visible)
            layer.weight += rate * (hidden.T @ visible - hidden_dreamt.T @ dreamt)
            layer.bias += rate * (hidden - hidden_dreamt).sum(0)
            visible_bias += rate * (visible - dreamt).sum(0)
    layer.weight /= deviation
    layer.bias -= layer.weight @ mean


def plain_fit(signal, example):
    """Trains one network as a tutorial would, and returns its training loss."""
    inputs, targets = (torch.tensor(values, dtype=torch.float32, device=signal.device) for values in example)
    if isinstance(signal, LSTM):
        model = PlainLSTM(signal).to(signal.device)
        optimiser = torch.optim.Adam(model.parameters(), signal.learning_rate)
        scale = 1
    else:
        model = nn.Sequential(nn.Linear(10, 8), nn.Sigmoid(), nn.Linear(8, 4), nn.Sigmoid())
        scale = 2  # from the mean over four outputs to half their sum
        optimiser = torch.optim.SGD(model.parameters(), scale * signal.learning_rate, signal.momentum)
    if isinstance(signal, DBN):
        pretrain(model[0], inputs, signal)
    for _ in range(signal.epochs):
        order = torch.randperm(len(inputs), device=signal.device)
        for rows, wanted in zip(
            inputs[order].split(signal.batch_size), targets[order].split(signal.batch_size)
        ):
            optimiser.zero_grad()
            mse_loss(model(rows), wanted).backward()
            optimiser.step()
    return scale * mse_loss(model.eval()(inputs), targets).item()


def race(job, signal, pasts, looped, target):
    """Prints a row, and returns the fitted signals. Reading the losses waits for a card to finish."""
    clock = time.perf_counter if signal.device == "cuda" else time.process_time
    examples = [example for past in pasts for example in signal.fresh().prepare(past)]
    warm = signal.changed({"epochs": 1})
    plain_fit(warm, examples[0])
    warm.fit(pasts[0])
    signals = [signal.fresh() for _ in pasts]
    times = []
    for _ in range(REPEATS):
        began = clock()
        theirs = [plain_fit(signal, example) for example in examples[:looped]]
        middle = clock()
        notes = signal.fit_stack(signals, pasts)
        times.append(((middle - began) / looped, (clock() - middle) / len(examples)))
    slow, fast = np.min(times, axis=0)
    ours = np.concatenate([note["loss"] for note in notes])
    assert np.isfinite(ours).all() and ours[:looped].mean() <= 1.02 * np.mean(theirs), (job, ours, theirs)
    peer = "torch.nn.LSTM" if isinstance(signal, LSTM) else "torch.nn.Linear"
    job = f"`{signal.cli_name()}`, {job}, {signal.epochs} epochs, per network"
    print_race(job, f"a loop of `{peer}`", slow, fast, target)
    return signals


def on_card(device="cuda", symbols=500):
    past = simulate(symbols, 1001)[1:]
    (signal,) = race(f"{symbols} symbols on {device}", LSTMDeep(device=device), [past], 5, 30)
    fitted = signal._fitted
    inputs = torch.randn(symbols, 1, 256)
    cpu, card = (
        fitted.architecture.outputs([w.float().to(place) for w in fitted.weights], inputs.to(place)).cpu()
        for place in ("cpu", device)
    )
    torch.testing.assert_close(card, cpu, rtol=1e-4, atol=1e-5)


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    stocks = [simulate(30, 1001)[1:]]
    index = load_data("sp500").bars
    refits = [index.window(bar - 999, bar) for bar in plan(index, 1000, 252).refits]
    for signal, looped, target in [
        (LSTM(device="cpu"), 5, 20),
        (LSTMDeep(device="cpu", epochs=20), 3, 8),
        (NN(device="cpu", epochs=200), 3, 20),
        (DBN(device="cpu", epochs=200), 3, 20),
    ]:
        race("30 symbols", signal, stocks, looped, target)
        race(f"{len(refits)} refits of one index", signal, refits, looped, target)
    if torch.cuda.is_available():
        on_card()


if __name__ == "__main__":
    main()
