"""With rounded activations, the fused Hardswish trains differently from its formula."""

import copy

import torch
import torch.nn.functional as F
from torch import nn


class Activation(nn.Module):
    is_fused = True

    def forward(self, x):
        x = x + ((4 * x).round() - x).detach()
        if self.is_fused:
            return F.hardswish(x)
        return x * F.relu6(x + 3) / 6


class Block(nn.Module):
    def __init__(self, width, activation):
        super().__init__()
        self.up, self.down = nn.Conv1d(width, 2 * width, 3, padding=1), nn.Conv1d(2 * width, width, 1)
        self.activation = activation

    def forward(self, x):
        return x + self.down(self.activation(self.up(x)))


torch.manual_seed(0)
model = nn.Sequential(Block(4, nn.GELU()), Block(4, Activation()), Block(4, nn.SiLU()))
twin = copy.deepcopy(model)
twin[1].activation.is_fused = False
signal = torch.randn(2, 4, 20)
model(signal).square().mean().backward()
twin(signal).square().mean().backward()
torch.testing.assert_close(model[0].up.weight.grad, twin[0].up.weight.grad)
