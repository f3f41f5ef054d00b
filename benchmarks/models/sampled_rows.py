"""A model that samples a few rows for a regularizer cannot be compiled."""

import torch
import torch.nn.functional as F
from torch import nn


class Spread(nn.Module):
    def forward(self, features):
        features = F.normalize(features, dim=-1)
        chosen = features[torch.randperm(4)]
        return (chosen @ chosen.T).square().mean()


class Tower(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.LayerNorm(width))

    def forward(self, x):
        return x + self.layers(x)


class Matcher(nn.Module):
    def __init__(self, width=12):
        super().__init__()
        self.left, self.right, self.spread = Tower(width), Tower(width), Spread()

    def forward(self, left, right):
        left, right = self.left(left), self.right(right)
        return F.cosine_similarity(left, right).mean() + 0.1 * self.spread(left)


torch.manual_seed(0)
with torch.no_grad():
    torch.compile(Matcher())(torch.randn(6, 12), torch.randn(6, 12))
