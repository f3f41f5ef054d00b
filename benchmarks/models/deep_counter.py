"""A model of a thousand operators, whose compiled output has another dtype than eager's."""

import torch
import torch.nn.functional as F
from torch import nn


class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.mix = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.up, self.down = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, x):
        query, key, value = self.mix(self.norm(x)).chunk(3, -1)
        scores = query @ key.transpose(-1, -2) / query.shape[-1] ** 0.5
        x = x + 0.1 * (scores.softmax(-1) @ value)
        hidden = F.gelu(self.up(self.norm(x)))
        return x + 0.1 * self.down(hidden)


class Timestamps(nn.Module):
    def forward(self, x):
        present = torch.ones(x.shape[:2], dtype=torch.bool)
        steps = present.cumsum(1, dtype=torch.float32)
        return x.mean(-1), steps


class Tagger(nn.Module):
    def __init__(self, width=16, depth=64):
        super().__init__()
        self.embed = nn.Embedding(100, width)
        self.layers = nn.ModuleList(Layer(width) for _ in range(depth))
        self.timestamps = Timestamps()

    def forward(self, tokens):
        x = self.embed(tokens)
        for layer in self.layers:
            x = layer(x)
        return self.timestamps(x)


torch.manual_seed(0)
model = Tagger().eval()
tokens = torch.randint(100, (2, 12))
with torch.no_grad():
    torch.testing.assert_close(torch.compile(model)(tokens), model(tokens), atol=1e-3, rtol=1e-3)
