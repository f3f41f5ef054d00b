"""One silent frame turns the gradients of a phase loss into NaN."""

import torch
import torch.nn.functional as F
from torch import nn


class Polar(nn.Module):
    def forward(self, pair):
        real, imaginary = pair.chunk(2, -1)
        power = real.square() + imaginary.square()
        phase = torch.atan2(imaginary, real)
        return torch.cat([power.log1p(), phase.cos(), phase.sin()], -1)


class Vocoder(nn.Module):
    def __init__(self, bins=8):
        super().__init__()
        self.analyse = nn.Linear(16, 2 * bins, bias=False)
        self.polar = Polar()
        self.mix = nn.Sequential(nn.Linear(3 * bins, 32), nn.GELU(), nn.LayerNorm(32), nn.Linear(32, 16))

    def forward(self, frames):
        return self.mix(self.polar(self.analyse(frames)))


torch.manual_seed(0)
model = Vocoder()
frames = torch.randn(6, 16)
frames[3] = 0
F.mse_loss(model(frames), frames).backward()
assert not model.analyse.weight.grad.isnan().any()
