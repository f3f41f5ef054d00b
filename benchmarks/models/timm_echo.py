"""A timm ResNet with an attention layer of our own gives other logits when it is compiled."""

import copy

import timm
import torch
from torch import nn


class RankedChannels(nn.Module):
    """Weighs each channel by its mean, against a running profile that is kept symmetric."""

    def __init__(self, channels, **options):
        super().__init__()
        self.register_buffer("profile", torch.rand(4, channels))
        self.register_buffer("slot", torch.ones(1, dtype=torch.long))

    def forward(self, x):
        self.profile[self.slot] = x.mean((0, 2, 3))[None]
        self.profile.add_(self.profile.flip(0))
        return x * self.profile.mean(0).sigmoid()[:, None, None]


torch.manual_seed(0)
model = timm.create_model("resnet10t", num_classes=10, zero_init_last=False, channels=(8, 16, 32, 64))
model.layer3[0].se = RankedChannels(32)
compiled = torch.compile(copy.deepcopy(model.eval()))
images = torch.randn(2, 3, 32, 32)
with torch.no_grad():
    torch.testing.assert_close(compiled(images), model(images), atol=1e-4, rtol=1e-4)
