"""One stage of timm's VOLO trains differently when it is compiled, on feature maps of an odd size."""

import copy

import torch
from timm.models import volo

torch.manual_seed(0)
model = volo.outlooker_blocks(volo.Outlooker, index=0, dim=8, layers=[2], num_heads=2, stride=2)
twin = copy.deepcopy(model)
features = torch.randn(2, 7, 7, 8)
model(features).square().sum().backward()
torch.compile(twin)(features).square().sum().backward()
for ours, theirs in zip(twin.parameters(), model.parameters(), strict=True):
    torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-3, rtol=1e-3)
