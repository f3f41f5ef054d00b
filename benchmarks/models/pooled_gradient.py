"""Training under torch.compile gives other gradients than eager, though the loss is the same."""

import copy

import torch
import torch.nn.functional as F
from torch import nn


class Stage(nn.Module):
    def __init__(self, channels, rounds_up):
        super().__init__()
        self.conv = nn.Conv2d(channels, 2 * channels, 3, padding=1)
        self.norm = nn.GroupNorm(2, 2 * channels)
        self.rounds_up = rounds_up

    def forward(self, x):
        x = F.silu(self.norm(self.conv(x)))
        return F.avg_pool2d(x, 3, 2, 1, ceil_mode=self.rounds_up)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList([Stage(2, False), Stage(4, True), Stage(8, False)])
        self.head = nn.Linear(16, 5)

    def forward(self, image):
        for stage in self.stages:
            image = stage(image)
        return self.head(image.mean((2, 3)))


torch.manual_seed(0)
model = Classifier()
twin = copy.deepcopy(model)
images, labels = torch.randn(4, 2, 16, 16), torch.tensor([0, 3, 1, 4])
F.cross_entropy(model(images), labels).backward()
F.cross_entropy(torch.compile(twin)(images), labels).backward()
for ours, theirs in zip(twin.parameters(), model.parameters(), strict=True):
    torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-4, rtol=1e-3)
