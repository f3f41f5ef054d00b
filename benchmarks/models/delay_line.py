"""A filter that remembers its last frame gives other sound when it is compiled."""

import copy

import torch
from torch import nn


class Difference(nn.Module):
    def __init__(self, bands):
        super().__init__()
        self.register_buffer("previous", torch.zeros(2, bands))
        self.register_buffer("level", torch.zeros(2, bands))

    def forward(self, frame):
        change = frame + self.level - self.previous
        self.previous[0:, :] = self.level[0:, :]
        self.level.add_(frame)
        return change


class Gate(nn.Module):
    def __init__(self, bands):
        super().__init__()
        self.value, self.gate = nn.Linear(bands, bands), nn.Linear(bands, bands)

    def forward(self, frame):
        return frame + self.value(frame) * self.gate(frame).sigmoid()


class Denoiser(nn.Module):
    def __init__(self, bands=24):
        super().__init__()
        self.before = nn.Sequential(nn.LayerNorm(bands), Gate(bands), Gate(bands))
        self.difference = Difference(bands)
        self.after = nn.Sequential(Gate(bands), nn.Tanh())

    def forward(self, frame):
        return self.after(self.difference(self.before(frame)))


torch.manual_seed(0)
model = Denoiser().eval()
compiled = torch.compile(copy.deepcopy(model))
with torch.no_grad():
    for frame in torch.randn(4, 2, 24):
        torch.testing.assert_close(compiled(frame), model(frame), atol=1e-4, rtol=1e-4)
